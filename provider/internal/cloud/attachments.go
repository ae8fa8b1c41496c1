package cloud

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

// Attach has a group's instances, and those that it launches later, be targets of some load balancers.
func (a *Account) Attach(ctx context.Context, g Group, attachments []string) error {
	for _, attachment := range attachments {
		var err error
		switch name := &g.AutoScalingGroups[0]; {
		case isLattice(attachment):
			sources := []asgtypes.TrafficSourceIdentifier{{Identifier: &attachment, Type: new("vpc-lattice")}}
			_, err = a.scaling(g).AttachTrafficSources(ctx, &autoscaling.AttachTrafficSourcesInput{AutoScalingGroupName: name, TrafficSources: sources})
			err = explainScaling(err, "AttachTrafficSources", g)
		case isTargetGroup(attachment):
			_, err = a.scaling(g).AttachLoadBalancerTargetGroups(ctx, &autoscaling.AttachLoadBalancerTargetGroupsInput{AutoScalingGroupName: name, TargetGroupARNs: []string{attachment}})
			err = explainScaling(err, "AttachLoadBalancerTargetGroups", g)
		default:
			_, err = a.scaling(g).AttachLoadBalancers(ctx, &autoscaling.AttachLoadBalancersInput{AutoScalingGroupName: name, LoadBalancerNames: []string{attachment}})
			err = explainScaling(err, "AttachLoadBalancers", g)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Deregister takes one instance out of the load balancers that its group is attached to.
func (a *Account) Deregister(ctx context.Context, g Group, instance string) error {
	asg, err := a.scalingGroup(ctx, g, withoutInstances)
	if err != nil {
		return err
	}
	if strings.Contains(aws.ToString(asg.HealthCheckType), "ELB") { // or AWS would end it for that, with its pods on it
		if err := a.suspend(ctx, g, asg, Healing); err != nil {
			return err
		}
	}
	for _, attachment := range withoutLattice(attachmentsOf(asg)) {
		if isTargetGroup(attachment) {
			_, err = elbv2.NewFromConfig(a.in(g.Cluster.Region, "elbv2")).DeregisterTargets(ctx,
				&elbv2.DeregisterTargetsInput{TargetGroupArn: &attachment, Targets: []elbv2types.TargetDescription{{Id: &instance}}})
			err = explain(err, "elasticloadbalancing:DeregisterTargets", targetGroupName(attachment))
		} else {
			_, err = elb.NewFromConfig(a.in(g.Cluster.Region, "elb")).DeregisterInstancesFromLoadBalancer(ctx,
				&elb.DeregisterInstancesFromLoadBalancerInput{LoadBalancerName: &attachment, Instances: []elbtypes.Instance{{InstanceId: &instance}}})
			err = explain(err, "elasticloadbalancing:DeregisterInstancesFromLoadBalancer", "load balancer "+attachment)
		}
		if err != nil && !isDeleted(err) {
			return err
		}
	}
	return nil
}

// Register undoes Deregister.
func (a *Account) Register(ctx context.Context, g Group, instance string) error {
	asg, err := a.scalingGroup(ctx, g, withoutInstances)
	if err != nil {
		return err
	}
	for _, attachment := range withoutLattice(attachmentsOf(asg)) {
		if isTargetGroup(attachment) {
			_, err = elbv2.NewFromConfig(a.in(g.Cluster.Region, "elbv2")).RegisterTargets(ctx,
				&elbv2.RegisterTargetsInput{TargetGroupArn: &attachment, Targets: []elbv2types.TargetDescription{{Id: &instance}}})
			err = explain(err, "elasticloadbalancing:RegisterTargets", targetGroupName(attachment))
		} else {
			_, err = elb.NewFromConfig(a.in(g.Cluster.Region, "elb")).RegisterInstancesWithLoadBalancer(ctx,
				&elb.RegisterInstancesWithLoadBalancerInput{LoadBalancerName: &attachment, Instances: []elbtypes.Instance{{InstanceId: &instance}}})
			err = explain(err, "elasticloadbalancing:RegisterInstancesWithLoadBalancer", "load balancer "+attachment)
		}
		if err != nil && !isDeleted(err) {
			return err
		}
	}
	return nil
}
