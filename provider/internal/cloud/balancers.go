package cloud

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

// Balancer is a target group or a classic load balancer, as it judges one group's instances in service.
type Balancer struct {
	// Name says which kind it is, too.
	Name           string
	Healthy, Total int
}

// Balancers asks each of those that a self-managed group is attached to.
func (a *Account) Balancers(ctx context.Context, g Group) (balancers []Balancer, err error) {
	for _, arn := range g.TargetGroups {
		name := targetGroupName(arn)
		out, err := elbv2.NewFromConfig(a.in(g.Cluster.Region, "elbv2")).DescribeTargetHealth(ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: &arn})
		if err != nil {
			return nil, explain(err, "elasticloadbalancing:DescribeTargetHealth", name)
		}
		balancers = append(balancers, judgeTargets(name, out.TargetHealthDescriptions, g.InService))
	}
	for _, classic := range g.LoadBalancers {
		b := Balancer{Name: "load balancer " + classic, Total: len(g.InService)}
		out, err := elb.NewFromConfig(a.in(g.Cluster.Region, "elb")).DescribeInstanceHealth(ctx, &elb.DescribeInstanceHealthInput{LoadBalancerName: &classic})
		if err != nil {
			return nil, explain(err, "elasticloadbalancing:DescribeInstanceHealth", b.Name)
		}
		for _, state := range out.InstanceStates {
			if aws.ToString(state.State) == "InService" && slices.Contains(g.InService, aws.ToString(state.InstanceId)) {
				b.Healthy++
			}
		}
		balancers = append(balancers, b)
	}
	return balancers, nil
}

// judgeTargets leaves out a target that is not in use, because no listener has its group or the balancer
// is not in its zone. But if that is so of all the instances and not of other targets, they would drop the traffic.
func judgeTargets(name string, targets []elbv2types.TargetHealthDescription, instances []string) Balancer {
	healthy, unused, inUse := map[string]bool{}, map[string]bool{}, false
	for _, t := range targets {
		if t.Target == nil || t.TargetHealth == nil {
			continue
		}
		id, health := aws.ToString(t.Target.Id), t.TargetHealth
		unused[id] = health.Reason == elbv2types.TargetHealthReasonEnumNotInUse
		healthy[id] = health.State == elbv2types.TargetHealthStateEnumHealthy || health.Reason == elbv2types.TargetHealthReasonEnumHealthCheckDisabled
		inUse = inUse || !unused[id]
	}
	b := Balancer{Name: name}
	for _, id := range instances {
		if !unused[id] {
			b.Total++
		}
		if healthy[id] {
			b.Healthy++
		}
	}
	if b.Total == 0 && inUse {
		b.Total = len(instances)
	}
	return b
}

// targetGroupName reads an ARN that ends in :targetgroup/<name>/<id>.
func targetGroupName(arn string) string {
	if parts := strings.Split(arn, "/"); len(parts) == 3 {
		arn = parts[1]
	}
	return "target group " + arn
}
