package lab_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

// startAWS is the simulator alone, for what needs no cluster.
func startAWS(t *testing.T) *awssim.AWS {
	t.Helper()
	endpoint := awssim.NewEndpoint()
	t.Cleanup(endpoint.Close)
	sim := awssim.Start(t.Context(), endpoint, t.TempDir()+"/config", func(err error) { t.Error(err) })
	t.Cleanup(sim.Stop)
	return sim
}

func TestAlarms(t *testing.T) {
	t.Parallel()
	sim := startAWS(t)
	client := cloudwatch.NewFromConfig(awsConfig(sim.URL, awssim.Admin))
	in := &cloudwatch.DescribeAlarmsInput{AlarmNames: []string{"errors", "shop", "missing"}}
	sim.SetAlarm("errors", awssim.Alarm, "Threshold Crossed")
	sim.SetAlarm("unasked", awssim.OK, "")
	sim.SetCompositeAlarm("shop", awssim.InsufficientData, "")

	out, err := client.DescribeAlarms(t.Context(), in)
	require.NoError(t, err)
	require.Len(t, out.MetricAlarms, 1)
	require.Equal(t, types.StateValueAlarm, out.MetricAlarms[0].StateValue)
	require.Equal(t, "Threshold Crossed", *out.MetricAlarms[0].StateReason)
	require.Empty(t, out.CompositeAlarms)

	in.AlarmTypes = []types.AlarmType{types.AlarmTypeCompositeAlarm}
	out, err = client.DescribeAlarms(t.Context(), in)
	require.NoError(t, err)
	require.Empty(t, out.MetricAlarms)
	require.Equal(t, types.StateValueInsufficientData, out.CompositeAlarms[0].StateValue)

	sim.Deny("cloudwatch:DescribeAlarms")
	_, err = client.DescribeAlarms(t.Context(), in)
	var refused smithy.APIError
	require.ErrorAs(t, err, &refused)
	require.Equal(t, "AccessDenied", refused.ErrorCode())
	require.Contains(t, refused.ErrorMessage(), "not authorized")
}
