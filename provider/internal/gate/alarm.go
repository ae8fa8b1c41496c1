package gate

import (
	"context"
	"errors"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// askAlarm fails while a CloudWatch alarm is in ALARM.
func askAlarm(ctx context.Context, spec Spec, reach Reach) finding {
	if reach.Alarms == nil {
		return finding{verdict: Unknown, says: "AWS cannot be reached"}
	}
	switch alarm, err := reach.Alarms(ctx, spec.Alarm); {
	case errors.Is(err, cloud.ErrNotFound):
		return finding{verdict: Unknown, broken: true, says: "no metric or composite alarm of that name exists in the cluster's region"}
	case errors.Is(err, cloud.ErrDenied):
		return finding{verdict: Unknown, broken: true,
			says: "it may not be read: the AWS identity needs the IAM permission cloudwatch:DescribeAlarms, on * for a composite alarm"}
	case err != nil:
		return noAnswer("CloudWatch", err)
	case alarm.State == cloud.AlarmOK:
		return finding{verdict: Pass, says: "it is OK"}
	case alarm.State == cloud.AlarmFiring:
		return finding{verdict: Fail, says: "it is in ALARM", quote: alarm.Reason}
	default:
		return finding{verdict: Unknown, says: "it is in " + plain(alarm.State, maxName), quote: alarm.Reason}
	}
}
