package cloud

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// These resize the Auto Scaling group behind a group. Each reads it first, so that it can be repeated,
// and so that it never sends a size from before an autoscaler's change.

// ScalingActions are the IAM actions that a roll in waves needs besides a roll's own.
func ScalingActions() []string {
	return []string{
		"autoscaling:DescribeAutoScalingGroups", "autoscaling:UpdateAutoScalingGroup", "autoscaling:TerminateInstanceInAutoScalingGroup",
		"autoscaling:SuspendProcesses", "autoscaling:ResumeProcesses", "autoscaling:CreateOrUpdateTags", "autoscaling:DeleteTags",
	}
}

// SuspendedTag is followed by the name of a process, and says that its suspension is ours to end.
const SuspendedTag = "eksroll.io/suspended-"

const rebalancing = "AZRebalance"

// Healing is the process that ends the instances which Auto Scaling has found unhealthy.
const Healing = "ReplaceUnhealthy"

func (a *Account) scalingGroup(ctx context.Context, g Group, instances detail) (asgtypes.AutoScalingGroup, error) {
	groups, err := a.scalingGroups(ctx, g, instances)
	if err == nil && len(groups) != 1 {
		err = fmt.Errorf("the Auto Scaling group of %s: %w", g.Name, ErrNotFound)
	}
	if err != nil {
		return asgtypes.AutoScalingGroup{}, err
	}
	return groups[0], nil
}

func (a *Account) updateScaling(ctx context.Context, g Group, update autoscaling.UpdateAutoScalingGroupInput) error {
	update.AutoScalingGroupName = &g.AutoScalingGroups[0]
	_, err := a.scaling(g).UpdateAutoScalingGroup(ctx, &update)
	return explainScaling(err, "UpdateAutoScalingGroup", g)
}

// Grow raises a group's size, and its maximum if need be. It never lowers it. The minimum goes up too: the
// cluster autoscaler may send a size from its cache, and AWS would then end nodes that hold moved pods.
func (a *Account) Grow(ctx context.Context, g Group, size int) error {
	asg, err := a.scalingGroup(ctx, g, withoutInstances)
	if err != nil || int(aws.ToInt32(asg.DesiredCapacity)) >= size {
		return err
	}
	if err := a.resume(ctx, g, asg, launching); err != nil { // a Trim may have been cut short
		return err
	}
	return a.updateScaling(ctx, g, autoscaling.UpdateAutoScalingGroupInput{
		MinSize: new(int32(size)), DesiredCapacity: new(int32(size)), MaxSize: new(max(int32(size), aws.ToInt32(asg.MaxSize))),
	})
}

// Remove terminates some instances, and shrinks the group by them. To lower the size would let AWS pick the victims.
func (a *Account) Remove(ctx context.Context, g Group, instances []string) error {
	asg, err := a.scalingGroup(ctx, g, withInstances)
	running := slices.DeleteFunc(asg.Instances, func(i asgtypes.Instance) bool {
		return isEnding(i) || !slices.Contains(instances, aws.ToString(i.InstanceId))
	})
	if err != nil || len(running) == 0 {
		return err
	}
	// Or AWS would answer the uneven zones by ending instances that are not drained.
	if err := a.suspend(ctx, g, asg, rebalancing); err != nil {
		return err
	}
	if aws.ToInt32(asg.MinSize) > 0 {
		if err := a.updateScaling(ctx, g, autoscaling.UpdateAutoScalingGroupInput{MinSize: new(int32(0))}); err != nil {
			return err
		}
	}
	for _, instance := range running {
		_, err := a.scaling(g).TerminateInstanceInAutoScalingGroup(ctx,
			&autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: instance.InstanceId, ShouldDecrementDesiredCapacity: new(true)},
			func(o *autoscaling.Options) { o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0 }) // a repeat must look first, or it might decrement twice
		if err != nil {
			return explainScaling(err, "TerminateInstanceInAutoScalingGroup", g)
		}
	}
	return nil
}

// Suspend stops one of Auto Scaling's processes until Resume. One that was suspended already stays so.
func (a *Account) Suspend(ctx context.Context, g Group, process string) error {
	asg, err := a.scalingGroup(ctx, g, withoutInstances)
	if err != nil {
		return err
	}
	return a.suspend(ctx, g, asg, process)
}

func isSuspended(asg asgtypes.AutoScalingGroup, process string) bool {
	return slices.ContainsFunc(asg.SuspendedProcesses, func(p asgtypes.SuspendedProcess) bool { return aws.ToString(p.ProcessName) == process })
}

func (a *Account) suspend(ctx context.Context, g Group, asg asgtypes.AutoScalingGroup, process string) error {
	if isSuspended(asg, process) {
		return nil
	}
	if err := a.TagAutoScalingGroups(ctx, g, map[string]string{SuspendedTag + process: "true"}, nil); err != nil {
		return err
	}
	_, err := a.scaling(g).SuspendProcesses(ctx, &autoscaling.SuspendProcessesInput{AutoScalingGroupName: asg.AutoScalingGroupName, ScalingProcesses: []string{process}})
	return explainScaling(err, "SuspendProcesses", g)
}

func isOursToResume(asg asgtypes.AutoScalingGroup, process string) bool {
	return slices.ContainsFunc(asg.Tags, func(t asgtypes.TagDescription) bool { return aws.ToString(t.Key) == SuspendedTag+process })
}

// Resume undoes Suspend.
func (a *Account) Resume(ctx context.Context, g Group, process string) error {
	asg, err := a.scalingGroup(ctx, g, withoutInstances)
	if err != nil {
		return err
	}
	return a.resume(ctx, g, asg, process)
}

func (a *Account) resume(ctx context.Context, g Group, asg asgtypes.AutoScalingGroup, process string) error {
	if !isOursToResume(asg, process) {
		return nil
	}
	_, err := a.scaling(g).ResumeProcesses(ctx, &autoscaling.ResumeProcessesInput{AutoScalingGroupName: asg.AutoScalingGroupName, ScalingProcesses: []string{process}})
	if err != nil {
		return explainScaling(err, "ResumeProcesses", g)
	}
	return a.TagAutoScalingGroups(ctx, g, nil, []string{SuspendedTag + process})
}

// BoundScaling gives the Auto Scaling group its bounds, as far as its live size is within them, and undoes what Remove suspended.
func (a *Account) BoundScaling(ctx context.Context, g Group, least, most int) error {
	return a.bound(ctx, g, least, most, func(sizes ekstypes.NodegroupScalingConfig) error {
		return a.updateScaling(ctx, g, autoscaling.UpdateAutoScalingGroupInput{MinSize: sizes.MinSize, MaxSize: sizes.MaxSize})
	})
}

// BoundNodeGroup is BoundScaling through EKS, which then reports the sizes at once.
func (a *Account) BoundNodeGroup(ctx context.Context, g Group, least, most int) error {
	return a.bound(ctx, g, least, most, func(sizes ekstypes.NodegroupScalingConfig) error {
		return a.HoldSize(ctx, g, Hold{Size: int(*sizes.DesiredSize), Max: int(*sizes.MaxSize), MaxOnError: int(*sizes.MaxSize)}, func() error {
			if err := a.updateConfig(ctx, g, eks.UpdateNodegroupConfigInput{ScalingConfig: &sizes}); err != nil {
				return err
			}
			return wait.PollUntilContextTimeout(ctx, time.Second, updateTime, true, func(ctx context.Context) (bool, error) {
				latest, err := a.Group(ctx, g.GroupRef)
				return !latest.Updating(), err
			})
		})
	})
}

// A Hold is a size that a group may not pass for a time, and the maximum that it gets afterwards.
type Hold struct{ Size, Max, MaxOnError int }

// HoldSize makes a size the maximum while apply runs, if IAM allows that.
// EKS applies sizes some seconds after it is sent them, and would end a node that an autoscaler has added meanwhile.
func (a *Account) HoldSize(ctx context.Context, g Group, hold Hold, apply func() error) error {
	setMax := func(ctx context.Context, most int) error {
		return a.updateScaling(ctx, g, autoscaling.UpdateAutoScalingGroupInput{MaxSize: new(int32(most))})
	}
	err := setMax(ctx, hold.Size)
	if errors.Is(err, ErrDenied) {
		return apply()
	} else if err == nil {
		err = apply()
	}
	if err != nil {
		return errors.Join(err, setMax(context.WithoutCancel(ctx), hold.MaxOnError))
	}
	return setMax(context.WithoutCancel(ctx), hold.Max)
}

// updateTime is far more than EKS takes to change a group's sizes.
const updateTime = 10 * time.Minute

func (a *Account) bound(ctx context.Context, g Group, least, most int, apply func(ekstypes.NodegroupScalingConfig) error) error {
	asg, err := a.scalingGroup(ctx, g, withoutInstances)
	if err != nil {
		return err
	}
	size := aws.ToInt32(asg.DesiredCapacity)
	if err := apply(ekstypes.NodegroupScalingConfig{MinSize: new(min(int32(least), size)), DesiredSize: &size, MaxSize: new(max(int32(most), size))}); err != nil {
		return err
	}
	if err := a.resume(ctx, g, asg, launching); err != nil || !isOursToResume(asg, rebalancing) { // a Trim may have been cut short
		return err
	}
	return a.ResumeRebalancing(ctx, g)
}

// ErrUneven says that a group's rebalancing stays suspended, since that would end an instance with its pods on it.
var ErrUneven = errors.New("its zones are uneven")

// ResumeRebalancing undoes what Remove suspended. Expect ErrUneven.
func (a *Account) ResumeRebalancing(ctx context.Context, g Group) error {
	asg, err := a.scalingGroup(ctx, g, withInstances)
	switch {
	case err != nil || !isOursToResume(asg, rebalancing):
		return err
	case isUneven(asg):
		return ErrUneven
	}
	return a.resume(ctx, g, asg, rebalancing)
}

func isUneven(asg asgtypes.AutoScalingGroup) bool {
	perZone := map[string]int{}
	for _, i := range asg.Instances {
		if !isEnding(i) {
			perZone[aws.ToString(i.AvailabilityZone)]++
		}
	}
	fullest := slices.Max(append(slices.Collect(maps.Values(perZone)), 0))
	return slices.ContainsFunc(asg.AvailabilityZones, func(zone string) bool { return perZone[zone] < fullest-1 })
}

// CheckScaling names the ScalingActions that IAM denies. Auto Scaling has no dry run, but it
// authorizes a request before it looks at it, so each is tried in a form that changes nothing. To end an instance
// has no such form: a request for one that does not exist names no group, and a policy for this group would deny it.
func (a *Account) CheckScaling(ctx context.Context, g Group) error {
	asg, err := a.scalingGroup(ctx, g, withoutInstances)
	if err != nil {
		return err
	}
	client, name, noProcess := a.scaling(g), asg.AutoScalingGroupName, []string{"PermissionCheck"}
	// No tag may be written under the prefix aws:.
	noTag := []asgtypes.Tag{{ResourceId: name, ResourceType: new("auto-scaling-group"), Key: new("aws:eksroll-permission-check"), Value: new(""), PropagateAtLaunch: new(false)}}
	var denials []error
	note := func(action string) func(any, error) {
		return func(_ any, err error) {
			if err = explainScaling(err, action, g); errors.Is(err, ErrDenied) {
				denials = append(denials, err)
			}
		}
	}
	note("UpdateAutoScalingGroup")(client.UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: name}))
	note("SuspendProcesses")(client.SuspendProcesses(ctx, &autoscaling.SuspendProcessesInput{AutoScalingGroupName: name, ScalingProcesses: noProcess}))
	note("ResumeProcesses")(client.ResumeProcesses(ctx, &autoscaling.ResumeProcessesInput{AutoScalingGroupName: name, ScalingProcesses: noProcess}))
	note("CreateOrUpdateTags")(client.CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: noTag}))
	note("DeleteTags")(client.DeleteTags(ctx, &autoscaling.DeleteTagsInput{Tags: noTag}))
	return errors.Join(denials...)
}
