package sim

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

var scalingProcesses = []string{"Launch", "Terminate", "AZRebalance", "HealthCheck", "ReplaceUnhealthy", "AlarmNotification", "ScheduledActions"}

func (g *group) scalingName() string {
	if g.managed != nil {
		return "eks-" + g.name
	}
	return g.name
}

func (g *group) scalingARN() string {
	return "arn:aws:autoscaling:" + region + ":" + accountID + ":autoScalingGroup:uuid:autoScalingGroupName/" + g.scalingName()
}

// change applies a call to the Auto Scaling group that it names.
func (w *World) change(name *string, apply func(*group) error) error {
	i := slices.IndexFunc(w.groups, func(g *group) bool { return g.scalingName() == aws.ToString(name) })
	if i < 0 {
		return apiError("ValidationError", "AutoScalingGroup name not found")
	}
	return apply(w.groups[i])
}

func (w *World) serveAutoScaling(input any) (any, error) {
	switch in := input.(type) {
	case *autoscaling.DescribeAutoScalingGroupsInput:
		return w.describeScalingGroups(in), nil
	case *autoscaling.UpdateAutoScalingGroupInput:
		return &autoscaling.UpdateAutoScalingGroupOutput{}, w.change(in.AutoScalingGroupName, func(g *group) error {
			if g.deleting {
				return apiError("ScalingActivityInProgress", "AutoScalingGroup is pending delete")
			}
			if in.MaxSize != nil && g.desired > int(*in.MaxSize) && time.Since(g.grownAt) < 2*time.Second {
				g.outgrownAt = time.Now() // between a read and the request that follows it
			}
			return w.resize(g, sizeOr(in.MinSize, -1), sizeOr(in.DesiredCapacity, -1), sizeOr(in.MaxSize, -1))
		})
	case *autoscaling.TerminateInstanceInAutoScalingGroupInput:
		return &autoscaling.TerminateInstanceInAutoScalingGroupOutput{}, w.terminateByID(*in.InstanceId, *in.ShouldDecrementDesiredCapacity)
	case *autoscaling.SuspendProcessesInput:
		return &autoscaling.SuspendProcessesOutput{}, w.suspend(in.AutoScalingGroupName, in.ScalingProcesses, true)
	case *autoscaling.ResumeProcessesInput:
		return &autoscaling.ResumeProcessesOutput{}, w.suspend(in.AutoScalingGroupName, in.ScalingProcesses, false)
	case *autoscaling.CreateOrUpdateTagsInput:
		return &autoscaling.CreateOrUpdateTagsOutput{}, w.editTags(in.Tags, func(g *group, t types.Tag) { g.tags[*t.Key] = *t.Value })
	case *autoscaling.DeleteTagsInput:
		return &autoscaling.DeleteTagsOutput{}, w.editTags(in.Tags, func(g *group, t types.Tag) { delete(g.tags, *t.Key) })
	case *autoscaling.DeleteAutoScalingGroupInput:
		return &autoscaling.DeleteAutoScalingGroupOutput{}, w.change(in.AutoScalingGroupName, func(g *group) error { w.deleteGroup(g); return nil })
	case *autoscaling.AttachLoadBalancerTargetGroupsInput:
		return &autoscaling.AttachLoadBalancerTargetGroupsOutput{}, w.change(in.AutoScalingGroupName, func(g *group) error {
			w.attachGroup(g, in.TargetGroupARNs...)
			return nil
		})
	}
	return nil, errNotMine
}

func sizeOr(size *int32, otherwise int) int {
	if size == nil {
		return otherwise
	}
	return int(*size)
}

func (w *World) describeScalingGroups(in *autoscaling.DescribeAutoScalingGroupsInput) *autoscaling.DescribeAutoScalingGroupsOutput {
	out := &autoscaling.DescribeAutoScalingGroupsOutput{}
	for _, g := range w.groups {
		misses := func(f types.Filter) bool {
			return !slices.Contains(f.Values, g.tags[strings.TrimPrefix(*f.Name, "tag:")])
		}
		if len(in.AutoScalingGroupNames) > 0 && !slices.Contains(in.AutoScalingGroupNames, g.scalingName()) || slices.ContainsFunc(in.Filters, misses) {
			continue
		}
		described := types.AutoScalingGroup{
			AutoScalingGroupName: new(g.scalingName()), AutoScalingGroupARN: new(g.scalingARN()), CreatedTime: &g.created,
			MinSize: new(int32(g.min)), DesiredCapacity: new(int32(g.desired)), MaxSize: new(int32(g.max)),
			AvailabilityZones: zones, HealthCheckType: new("EC2"), VPCZoneIdentifier: new(strings.Join(subnets, ",")), TargetGroupARNs: slices.Clone(g.attachments),
			LaunchTemplate: &types.LaunchTemplateSpecification{LaunchTemplateId: new(templateID), Version: new(strconv.Itoa(g.image))},
		}
		if g.deleting {
			described.Status = new("Delete in progress")
		}
		for _, key := range slices.Sorted(maps.Keys(g.tags)) {
			described.Tags = append(described.Tags, types.TagDescription{Key: &key, Value: new(g.tags[key])})
		}
		for _, process := range g.suspended {
			described.SuspendedProcesses = append(described.SuspendedProcesses, types.SuspendedProcess{ProcessName: &process})
		}
		for _, i := range g.instances {
			if in.IncludeInstances == nil || *in.IncludeInstances {
				described.Instances = append(described.Instances,
					types.Instance{InstanceId: &i.id, AvailabilityZone: &i.zone, LifecycleState: types.LifecycleState(i.state)})
			}
		}
		out.AutoScalingGroups = append(out.AutoScalingGroups, described)
	}
	return out
}

func (w *World) terminateByID(id string, decrement bool) error {
	for _, g := range w.groups {
		if found := filter(g.running(), func(i *instance) bool { return i.id == id }); len(found) > 0 {
			if decrement && g.desired <= g.min {
				return apiError("ValidationError", "Terminating instance without replacement will violate group's min size constraint")
			}
			if decrement {
				g.desired--
			}
			w.terminate(found[0], "eksroll terminates it", true)
			g.unbalanced = true
			return nil
		}
	}
	return apiError("ValidationError", "Instance Id not found")
}

func (w *World) suspend(name *string, processes []string, suspended bool) error {
	return w.change(name, func(g *group) error {
		for _, process := range processes {
			if !slices.Contains(scalingProcesses, process) {
				return apiError("ValidationError", "Invalid scaling process "+process)
			}
			if g.suspended = without(g.suspended, process); suspended {
				g.suspended = append(g.suspended, process)
			}
		}
		return nil
	})
}

func (w *World) editTags(tags []types.Tag, edit func(*group, types.Tag)) error {
	for _, t := range tags {
		if strings.HasPrefix(*t.Key, "aws:") {
			return apiError("ValidationError", "The aws: prefix is reserved")
		}
		if err := w.change(t.ResourceId, func(g *group) error { edit(g, t); return nil }); err != nil {
			return err
		}
	}
	return nil
}
