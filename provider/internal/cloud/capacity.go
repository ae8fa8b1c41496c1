package cloud

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// Capacity is what the Auto Scaling groups behind a node group say.
type Capacity struct {
	Desired int
	// Instances holds the id of every instance, whatever its lifecycle state.
	Instances []string
	// Ending holds those that are being terminated.
	Ending []string
}

// Capacity reads a node group's Auto Scaling groups. The permission is optional, so expect ErrDenied.
func (a *Account) Capacity(ctx context.Context, g Group) (capacity Capacity, err error) {
	groups, err := a.scalingGroups(ctx, g)
	for _, asg := range groups {
		capacity.Desired += int(aws.ToInt32(asg.DesiredCapacity))
		for _, instance := range asg.Instances {
			capacity.Instances = append(capacity.Instances, aws.ToString(instance.InstanceId))
			if isEnding(instance) {
				capacity.Ending = append(capacity.Ending, aws.ToString(instance.InstanceId))
			}
		}
	}
	return capacity, err
}

func isEnding(instance asgtypes.Instance) bool {
	return strings.HasPrefix(string(instance.LifecycleState), "Terminat") // Terminating, with or without a hook's step, and Terminated
}

func (a *Account) scaling(g Group) *autoscaling.Client {
	return autoscaling.NewFromConfig(a.in(g.Cluster.Region, "autoscaling"))
}

func (a *Account) scalingGroups(ctx context.Context, g Group) ([]asgtypes.AutoScalingGroup, error) {
	if len(g.AutoScalingGroups) == 0 {
		return nil, nil // to ask with no name is to ask for every group in the region
	}
	out, err := a.scaling(g).DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: g.AutoScalingGroups})
	if err != nil {
		return nil, explainScaling(err, "DescribeAutoScalingGroups", g)
	}
	return out.AutoScalingGroups, nil
}

func explainScaling(err error, action string, g Group) error {
	return explain(err, "autoscaling:"+action, "the Auto Scaling group of "+g.Name)
}
