package cloud

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
)

const launching = "Launch"

// Trim lowers a group's size to the instances that it has, so that it stops asking for those that AWS could not launch.
func (a *Account) Trim(ctx context.Context, g Group) error {
	asg, err := a.scalingGroup(ctx, g, withInstances)
	if err != nil || launched(asg) >= aws.ToInt32(asg.DesiredCapacity) {
		return err
	}
	// If an instance came between the count and the request, AWS would end one of its own choosing.
	closed := isSuspended(asg, launching)
	if err := a.suspend(ctx, g, asg, launching); err != nil {
		return err
	}
	if asg, err = a.scalingGroup(ctx, g, withInstances); err != nil {
		return err
	}
	size := min(launched(asg), aws.ToInt32(asg.DesiredCapacity))
	if err := a.updateScaling(ctx, g, autoscaling.UpdateAutoScalingGroupInput{MinSize: new(int32(0)), DesiredCapacity: &size}); err != nil || closed {
		return err
	}
	return a.resume(ctx, g, asg, launching)
}

func launched(asg asgtypes.AutoScalingGroup) int32 {
	return int32(len(slices.DeleteFunc(slices.Clone(asg.Instances), isEnding)))
}

// VacateScaling has an Auto Scaling group end all its instances, and reports whether they are gone. It can be repeated.
func (a *Account) VacateScaling(ctx context.Context, g Group) (gone bool, err error) {
	asg, err := a.scalingGroup(ctx, g, withInstances)
	if err != nil {
		return false, err
	}
	if aws.ToInt32(asg.DesiredCapacity) > 0 {
		if err := a.updateScaling(ctx, g, autoscaling.UpdateAutoScalingGroupInput{MinSize: new(int32(0)), DesiredCapacity: new(int32(0))}); err != nil {
			return false, err
		}
	}
	var protected []string
	for _, instance := range asg.Instances {
		if aws.ToBool(instance.ProtectedFromScaleIn) && !isEnding(instance) {
			protected = append(protected, aws.ToString(instance.InstanceId))
		}
	}
	for batch := range slices.Chunk(protected, 50) { // the most that a request may name
		_, err := a.scaling(g).SetInstanceProtection(ctx,
			&autoscaling.SetInstanceProtectionInput{AutoScalingGroupName: asg.AutoScalingGroupName, InstanceIds: batch, ProtectedFromScaleIn: new(false)})
		if err != nil {
			return false, explainScaling(err, "SetInstanceProtection", g)
		}
	}
	return len(asg.Instances) == 0, nil
}

// VacateNodeGroup sets a managed group's size to 0 through EKS, which needs no permission in Auto Scaling.
func (a *Account) VacateNodeGroup(ctx context.Context, g Group) error {
	return a.updateConfig(ctx, g, eks.UpdateNodegroupConfigInput{ScalingConfig: &ekstypes.NodegroupScalingConfig{MinSize: new(int32(0)), DesiredSize: new(int32(0))}})
}
