package cloud

import (
	"cmp"
	"context"
	"fmt"
	"slices"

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
type Alarm struct {
	State, Reason string
	// Err is why it could not be read. Expect ErrNotFound and ErrDenied.
	Err error
}

// Alarms reads some alarms together, because CloudWatch answers an account only a few times a second.
//
// Composite alarms are shown only to an identity that may describe every alarm. The other
// kinds are asked for second, so that a permission on its metric alarms is enough to read those.
func (a *Account) Alarms(ctx context.Context, region string, names []string) map[string]Alarm {
	client, alarms := cloudwatch.NewFromConfig(a.in(region, "cloudwatch")), map[string]Alarm{}
	note := func(name *string, state cwtypes.StateValue, reason *string) {
		alarms[aws.ToString(name)] = Alarm{State: string(state), Reason: aws.ToString(reason)}
		names = slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == aws.ToString(name) })
	}
	var err error
	for _, kinds := range [][]cwtypes.AlarmType{{cwtypes.AlarmTypeMetricAlarm}, {cwtypes.AlarmTypeCompositeAlarm, cwtypes.AlarmTypeLogAlarm}} {
		pages := cloudwatch.NewDescribeAlarmsPaginator(client, &cloudwatch.DescribeAlarmsInput{AlarmNames: names, AlarmTypes: kinds})
		for err == nil && len(names) > 0 && pages.HasMorePages() {
			var page *cloudwatch.DescribeAlarmsOutput
			page, err = pages.NextPage(ctx)
			if err != nil {
				break
			}
			for _, found := range page.MetricAlarms {
				note(found.AlarmName, found.StateValue, found.StateReason)
			}
			for _, found := range page.CompositeAlarms {
				note(found.AlarmName, found.StateValue, found.StateReason)
			}
			for _, found := range page.LogAlarms {
				note(found.AlarmName, found.StateValue, found.StateReason)
			}
		}
	}
	for _, name := range names {
		alarms[name] = Alarm{Err: cmp.Or(explain(err, "cloudwatch:DescribeAlarms", "the alarm"), fmt.Errorf("the alarm: %w", ErrNotFound))}
	}
	return alarms
}
