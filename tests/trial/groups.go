package trial

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
)

// group is what the checks ask of one of the trial's groups.
type group struct {
	name, scalingGroup string
	// sizes are the minimum, the desired size and the maximum as EKS has them, and liveSizes as Auto Scaling does.
	sizes, liveSizes [3]int32
	// instances are sorted, and running are those of them that are not ending.
	instances, running []string
	suspended          []string

	selfManaged, tainted, discoverable, degraded, deleting bool
}

// groups lists the managed ones and then the others, each oldest first.
func (w *world) groups(ctx context.Context) ([]group, error) {
	managed, err := w.managedGroups(ctx)
	if err != nil {
		return nil, err
	}
	others, err := w.scalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{
		Filters: []asgtypes.Filter{{Name: new("tag:" + poolKey), Values: []string{w.name}}},
	})
	for _, asg := range others {
		if name := aws.ToString(asg.AutoScalingGroupName); w.isOurs(name) {
			managed = append(managed, group{name: name, selfManaged: true, deleting: asg.Status != nil}.with(asg))
		}
	}
	return managed, err
}

func (w *world) isOurs(group string) bool { return strings.HasPrefix(group, w.name+"-") }

func (w *world) managedGroups(ctx context.Context) (groups []group, err error) {
	ours, err := w.nodegroups(ctx, w.isOurs)
	for _, described := range ours {
		s := described.ScalingConfig
		g := group{
			name: aws.ToString(described.NodegroupName), sizes: [3]int32{aws.ToInt32(s.MinSize), aws.ToInt32(s.DesiredSize), aws.ToInt32(s.MaxSize)},
			tainted:  slices.ContainsFunc(described.Taints, func(t ekstypes.Taint) bool { return aws.ToString(t.Key) == retiringTaint }),
			degraded: described.Status == ekstypes.NodegroupStatusDegraded, deleting: described.Status == ekstypes.NodegroupStatusDeleting,
		}
		if described.Resources != nil && len(described.Resources.AutoScalingGroups) > 0 {
			name := aws.ToString(described.Resources.AutoScalingGroups[0].Name)
			found, err := w.scalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}})
			if err != nil {
				return nil, err
			}
			for _, asg := range found {
				g = g.with(asg)
			}
		}
		groups = append(groups, g)
	}
	return groups, err
}

// with adds what Auto Scaling knows.
func (g group) with(asg asgtypes.AutoScalingGroup) group {
	g.scalingGroup = aws.ToString(asg.AutoScalingGroupName)
	g.liveSizes = [3]int32{aws.ToInt32(asg.MinSize), aws.ToInt32(asg.DesiredCapacity), aws.ToInt32(asg.MaxSize)}
	g.discoverable = slices.ContainsFunc(asg.Tags, func(tag asgtypes.TagDescription) bool { return aws.ToString(tag.Key) == discoveryTag })
	for _, process := range asg.SuspendedProcesses {
		g.suspended = append(g.suspended, aws.ToString(process.ProcessName))
	}
	for _, instance := range asg.Instances {
		if instance.LifecycleState != asgtypes.LifecycleStateTerminated {
			g.instances = append(g.instances, aws.ToString(instance.InstanceId))
		}
		if !strings.HasPrefix(string(instance.LifecycleState), "Terminat") {
			g.running = append(g.running, aws.ToString(instance.InstanceId))
		}
	}
	slices.Sort(g.instances)
	return g
}

// nodegroups describes those with a wanted name, oldest first.
func (w *world) nodegroups(ctx context.Context, wanted func(name string) bool) (found []*ekstypes.Nodegroup, err error) {
	for pages := eks.NewListNodegroupsPaginator(w.eks, &eks.ListNodegroupsInput{ClusterName: &w.Cluster}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, name := range slices.DeleteFunc(page.Nodegroups, func(name string) bool { return !wanted(name) }) {
			described, err := w.eks.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &w.Cluster, NodegroupName: &name})
			if errors.As(err, new(*ekstypes.ResourceNotFoundException)) {
				continue
			} else if err != nil {
				return nil, err
			}
			found = append(found, described.Nodegroup)
		}
	}
	slices.SortStableFunc(found, func(a, b *ekstypes.Nodegroup) int { return a.CreatedAt.Compare(*b.CreatedAt) })
	return found, nil
}

// scalingGroups describes some, oldest first.
func (w *world) scalingGroups(ctx context.Context, wanted *autoscaling.DescribeAutoScalingGroupsInput) (found []asgtypes.AutoScalingGroup, err error) {
	for pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(w.scaling, wanted); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		found = append(found, page.AutoScalingGroups...)
	}
	slices.SortStableFunc(found, func(a, b asgtypes.AutoScalingGroup) int { return a.CreatedTime.Compare(*b.CreatedTime) })
	return found, nil
}
