package cloud

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// Capacity is what a group's Auto Scaling group has now.
type Capacity struct {
	Desired int
	// Min and Max are its bounds. Only Account.Capacity fills them in.
	Min, Max int
	// Instances holds the id of every instance, whatever its lifecycle state.
	Instances []string
	// Ending holds those that are being terminated, and Serving those that are in service.
	Ending, Serving []string
	// Zones holds the availability zone of each, by its id. Those of a warm pool are not in it.
	Zones map[string]string
	// Attachments are the ARNs of its target groups, and the names of its classic load balancers.
	Attachments []string
}

// Capacity reads a node group's Auto Scaling groups. The permission is optional, so expect ErrDenied.
func (a *Account) Capacity(ctx context.Context, g Group) (capacity Capacity, err error) {
	groups, err := a.scalingGroups(ctx, g, withInstances)
	capacity.Zones = map[string]string{}
	for _, asg := range groups {
		capacity.Desired += int(aws.ToInt32(asg.DesiredCapacity))
		capacity.Min, capacity.Max = capacity.Min+int(aws.ToInt32(asg.MinSize)), capacity.Max+int(aws.ToInt32(asg.MaxSize))
		for _, instance := range asg.Instances {
			capacity.Instances = append(capacity.Instances, aws.ToString(instance.InstanceId))
			capacity.Zones[aws.ToString(instance.InstanceId)] = aws.ToString(instance.AvailabilityZone)
			if isEnding(instance) {
				capacity.Ending = append(capacity.Ending, aws.ToString(instance.InstanceId))
			} else if instance.LifecycleState == asgtypes.LifecycleStateInService {
				capacity.Serving = append(capacity.Serving, aws.ToString(instance.InstanceId))
			}
		}
		capacity.Attachments = append(capacity.Attachments, attachmentsOf(asg)...)
	}
	return capacity, err
}

func isEnding(instance asgtypes.Instance) bool {
	return strings.HasPrefix(string(instance.LifecycleState), "Terminat") // Terminating, with or without a hook's step, and Terminated
}

func (a *Account) scaling(g Group) *autoscaling.Client {
	return autoscaling.NewFromConfig(a.in(g.Cluster.Region, "autoscaling"))
}

// detail is how much of a group is read. AWS throttles the listing of a large group's instances.
type detail bool

const withInstances, withoutInstances detail = true, false

func (a *Account) scalingGroups(ctx context.Context, g Group, instances detail) ([]asgtypes.AutoScalingGroup, error) {
	if len(g.AutoScalingGroups) == 0 {
		return nil, nil // to ask with no name is to ask for every group in the region
	}
	groups, err := a.describeScaling(ctx, g, autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: g.AutoScalingGroups, IncludeInstances: new(bool(instances))})
	return groups, explainScaling(err, "DescribeAutoScalingGroups", g)
}

// describeScaling reads every page, since one can be empty while more follow.
func (a *Account) describeScaling(ctx context.Context, g Group, query autoscaling.DescribeAutoScalingGroupsInput) (groups []asgtypes.AutoScalingGroup, err error) {
	for pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(a.scaling(g), &query); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		groups = append(groups, page.AutoScalingGroups...)
	}
	return groups, nil
}

func explainScaling(err error, action string, g Group) error {
	return explain(err, "autoscaling:"+action, "the Auto Scaling group of "+g.Name)
}
