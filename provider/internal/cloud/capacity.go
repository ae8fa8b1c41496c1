package cloud

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
)

// Capacity is what the Auto Scaling groups behind a node group say.
type Capacity struct {
	Desired int
	// Instances holds the id of every instance, whatever its lifecycle state.
	Instances []string
}

// Capacity reads a node group's Auto Scaling groups. The permission is optional, so expect ErrDenied.
func (a *Account) Capacity(ctx context.Context, g Group) (capacity Capacity, err error) {
	if len(g.AutoScalingGroups) == 0 {
		return capacity, nil // to ask with no name is to ask for every group in the region
	}
	out, err := autoscaling.NewFromConfig(a.in(g.Cluster.Region, "autoscaling")).DescribeAutoScalingGroups(ctx,
		&autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: g.AutoScalingGroups})
	if err != nil {
		return capacity, explain(err, "autoscaling:DescribeAutoScalingGroups", "the Auto Scaling group of "+g.Name)
	}
	for _, asg := range out.AutoScalingGroups {
		capacity.Desired += int(aws.ToInt32(asg.DesiredCapacity))
		for _, instance := range asg.Instances {
			capacity.Instances = append(capacity.Instances, aws.ToString(instance.InstanceId))
		}
	}
	return capacity, nil
}
