package gate

import (
	"context"
	"errors"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// readAlarms asks for those of all the gates at once.
func readAlarms(ctx context.Context, gates []*Gate) map[string]cloud.Alarm {
	var names []string
	for _, g := range gates {
		if g.spec.Alarm != "" && !slices.Contains(names, g.spec.Alarm) {
			names = append(names, g.spec.Alarm)
		}
	}
	return gates[0].reach.Alarms(ctx, names)
}

// judgeAlarm fails while a CloudWatch alarm is in ALARM.
func judgeAlarm(alarm cloud.Alarm) finding {
	switch err := alarm.Err; {
	case errors.Is(err, cloud.ErrNotFound):
		return finding{verdict: Unknown, broken: true, says: "no alarm of that name exists in the cluster's region"}
	case errors.Is(err, cloud.ErrDenied):
		return finding{verdict: Unknown, broken: true,
			says: "it may not be read: the AWS identity needs the IAM permission cloudwatch:DescribeAlarms, on * for a composite or a log alarm"}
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
