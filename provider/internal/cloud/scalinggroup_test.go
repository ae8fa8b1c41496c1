package cloud

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/stretchr/testify/assert"
)

func TestASelfManagedARNNamesItsCluster(t *testing.T) {
	const arn = "arn:aws:autoscaling:eu-west-1:123456789012:autoScalingGroup:uuid:autoScalingGroupName/team/workers"
	standIn := SelfManagedARN(arn, "prod")
	assert.Equal(t, "asg:eu-west-1:123456789012:prod:uuid:team/workers", standIn, "this is part of the state format")

	ref, account, ok := ParseGroupARN(standIn)
	assert.True(t, ok)
	assert.Equal(t, GroupRef{ClusterRef{"eu-west-1", "prod"}, "team/workers", SelfManaged}, ref)
	assert.Equal(t, "123456789012", account)
	assert.True(t, Relabelled(standIn, SelfManagedARN(arn, "other")))
	assert.False(t, Relabelled(standIn, "asg:eu-west-1:123456789012:other:another-uuid:team/workers"))
}

func TestWeightsAreCountedInNodes(t *testing.T) {
	nodes := func(desired int32, instances ...types.Instance) int {
		return scalingOf(types.AutoScalingGroup{DesiredCapacity: &desired, Instances: instances}).Nodes.Desired
	}
	of := func(weight string, state types.LifecycleState) types.Instance {
		return types.Instance{WeightedCapacity: &weight, LifecycleState: state}
	}
	assert.Equal(t, 3, nodes(3, of("", "InService")))
	assert.Equal(t, 2, nodes(5, of("4", "InService"), of("2", "Pending:Wait")))
	assert.Equal(t, 5, nodes(11, of("4", "InService"), of("2", "InService")), "5 units are missing")
	assert.Equal(t, 2, nodes(8, of("4", "InService"), of("4", "Terminating"), of("4", "Standby")))
}
