package sim

import (
	"encoding/json"
	"slices"
	"time"

	classic "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

func (b *Balancer) targetType() types.TargetTypeEnum {
	if b.Route == PodIP {
		return types.TargetTypeEnumIp
	}
	return types.TargetTypeEnumInstance
}

// id is what AWS knows a target by.
func (t *target) id() string {
	switch {
	case t.pod != nil:
		return t.pod.Status.PodIP
	case t.node != nil:
		return "i-" + t.node.Name[len("node-"):]
	}
	return t.instance.id
}

// bindings is the list of TargetGroupBindings, which the Load Balancer Controller or a user has made.
func (w *World) bindings() []byte {
	items := []any{}
	for _, b := range filter(w.balancers, func(b *Balancer) bool { return !b.InTree && b.Route != HostPort }) {
		items = append(items, attributes{
			"metadata": b.workload.meta(b.workload.Name),
			"spec":     attributes{"targetGroupARN": b.arn, "targetType": b.targetType(), "serviceRef": attributes{"name": b.workload.Name}},
		})
	}
	return must(json.Marshal(attributes{"items": items}))
}

// targetGroup applies a call to the one that it names. A load balancer has its target group's ARN.
func (w *World) targetGroup(arn *string, apply func(*Balancer)) error {
	i := slices.IndexFunc(w.balancers, func(b *Balancer) bool { return b.arn == *arn })
	if i < 0 {
		return &types.TargetGroupNotFoundException{}
	}
	apply(w.balancers[i])
	return nil
}

func (w *World) serveELB(input any) (any, error) {
	switch in := input.(type) {
	case *classic.DescribeLoadBalancersInput:
		return &classic.DescribeLoadBalancersOutput{}, nil
	case *elb.DescribeLoadBalancersInput:
		out := &elb.DescribeLoadBalancersOutput{}
		for _, b := range w.balancers {
			out.LoadBalancers = append(out.LoadBalancers, types.LoadBalancer{DNSName: new(b.hostname()), LoadBalancerArn: &b.arn})
		}
		return out, nil
	case *elb.DescribeTargetGroupsInput:
		out := &elb.DescribeTargetGroupsOutput{}
		return out, w.targetGroup(in.LoadBalancerArn, func(b *Balancer) {
			out.TargetGroups = []types.TargetGroup{{TargetGroupArn: &b.arn, TargetType: b.targetType()}}
		})
	case *elb.DescribeTargetHealthInput:
		out := &elb.DescribeTargetHealthOutput{}
		return out, w.targetGroup(in.TargetGroupArn, func(b *Balancer) { out.TargetHealthDescriptions = b.describe() })
	case *elb.DeregisterTargetsInput:
		return &elb.DeregisterTargetsOutput{}, w.targetGroup(in.TargetGroupArn, func(b *Balancer) {
			for _, t := range filter(b.targets, func(t *target) bool { return t.id() == *in.Targets[0].Id }) {
				w.deregister(b, t)
			}
		})
	case *elb.RegisterTargetsInput:
		return &elb.RegisterTargetsOutput{}, w.targetGroup(in.TargetGroupArn, func(b *Balancer) {
			for _, g := range w.groups {
				for _, i := range filter(g.running(), func(i *instance) bool { return i.id == *in.Targets[0].Id }) {
					w.register(b, target{instance: i, zone: i.zone})
				}
			}
		})
	}
	return nil, errNotMine
}

// describe lists a target that was registered again only once, as it is now.
func (b *Balancer) describe() (described []types.TargetHealthDescription) {
	for _, t := range b.targets {
		state := types.TargetHealthStateEnumUnhealthy
		switch {
		case !t.registered():
			state = types.TargetHealthStateEnumDraining
		case t.healthy:
			state = types.TargetHealthStateEnumHealthy
		case time.Now().Before(t.checkedFrom):
			state = types.TargetHealthStateEnumInitial
		}
		described = filter(described, func(d types.TargetHealthDescription) bool { return *d.Target.Id != t.id() })
		described = append(described, types.TargetHealthDescription{
			Target: &types.TargetDescription{Id: new(t.id()), AvailabilityZone: &t.zone}, TargetHealth: &types.TargetHealth{State: state},
		})
	}
	return described
}
