package cloud

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	cwtypes "github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
)

// The states of an alarm that say something. The third is INSUFFICIENT_DATA.
const (
	AlarmOK     = string(cwtypes.StateValueOk)
	AlarmFiring = string(cwtypes.StateValueAlarm)
)

// Alarm is the state of a CloudWatch alarm, and CloudWatch's reason for it.
type Alarm struct{ State, Reason string }

// Alarm reads a metric or a composite alarm. Expect ErrNotFound and ErrDenied.
//
// Composite alarms are shown only to an identity that may describe every alarm. They are asked
// for second, so that a permission on one metric alarm is enough to read it.
func (a *Account) Alarm(ctx context.Context, region, name string) (Alarm, error) {
	client := cloudwatch.NewFromConfig(a.in(region, "cloudwatch"))
	for _, kind := range []cwtypes.AlarmType{cwtypes.AlarmTypeMetricAlarm, cwtypes.AlarmTypeCompositeAlarm} {
		out, err := client.DescribeAlarms(ctx, &cloudwatch.DescribeAlarmsInput{AlarmNames: []string{name}, AlarmTypes: []cwtypes.AlarmType{kind}})
		switch {
		case err != nil:
			return Alarm{}, explain(err, "cloudwatch:DescribeAlarms", "the alarm")
		case len(out.MetricAlarms) > 0:
			return Alarm{string(out.MetricAlarms[0].StateValue), aws.ToString(out.MetricAlarms[0].StateReason)}, nil
		case len(out.CompositeAlarms) > 0:
			return Alarm{string(out.CompositeAlarms[0].StateValue), aws.ToString(out.CompositeAlarms[0].StateReason)}, nil
		}
	}
	return Alarm{}, fmt.Errorf("the alarm: %w", ErrNotFound)
}
