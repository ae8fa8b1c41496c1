package cloud

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

// Balancer is a target group or a classic load balancer, as it judges one group's instances in service.
type Balancer struct {
	// ID is a target group's ARN, or a classic load balancer's name.
	ID string
	// Name says which kind it is, too.
	Name           string
	Healthy, Total int
	// Targets holds every instance that may be sent a request or be answering one, of whichever group. It is true for those that are healthy.
	Targets map[string]bool
	// Draining holds those of them that have been deregistered.
	Draining map[string]bool
	// ByIP is true when the targets are addresses, and not instances.
	ByIP bool
}

// attachmentsOf does not count on a traffic source to show among the target groups as well.
func attachmentsOf(asg asgtypes.AutoScalingGroup) []string {
	attached := slices.Concat(asg.TargetGroupARNs, asg.LoadBalancerNames)
	for _, source := range asg.TrafficSources {
		if kind := aws.ToString(source.Type); slices.Contains([]string{"elb", "elbv2", "vpc-lattice"}, kind) {
			attached = append(attached, aws.ToString(source.Identifier))
		}
	}
	slices.Sort(attached)
	return slices.Compact(attached)
}

func isTargetGroup(attachment string) bool { return strings.HasPrefix(attachment, "arn:") }

// isLattice is true of a target group of VPC Lattice. Auto Scaling deregisters its instances, and waits, before it ends them.
func isLattice(attachment string) bool { return strings.Contains(attachment, ":vpc-lattice:") }

func withoutLattice(attachments []string) []string {
	return slices.DeleteFunc(slices.Clone(attachments), isLattice)
}

// Balancers asks each of those that a group is attached to. It passes over one that has been deleted.
func (a *Account) Balancers(ctx context.Context, g Group, has Capacity) (balancers []Balancer, err error) {
	for _, attachment := range withoutLattice(has.Attachments) {
		switch b, err := a.balancer(ctx, g.Cluster.Region, attachment, has.Serving); {
		case err == nil:
			balancers = append(balancers, b)
		case !isDeleted(err):
			return nil, err
		}
	}
	return balancers, nil
}

func (a *Account) balancer(ctx context.Context, region, id string, instances []string) (b Balancer, err error) {
	if isTargetGroup(id) {
		b, err = a.targetGroup(ctx, region, id, instances)
	} else {
		b, err = a.classicBalancer(ctx, region, id, instances)
	}
	b.ID = id
	return b, err
}

func isDeleted(err error) bool {
	return errors.As(err, new(*elbv2types.TargetGroupNotFoundException)) || errors.As(err, new(*elbtypes.AccessPointNotFoundException)) || errors.Is(err, ErrNotFound)
}

func (a *Account) targetGroup(ctx context.Context, region, arn string, instances []string) (Balancer, error) {
	out, err := elbv2.NewFromConfig(a.in(region, "elbv2")).DescribeTargetHealth(ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: &arn})
	if err != nil {
		return Balancer{}, explain(err, "elasticloadbalancing:DescribeTargetHealth", targetGroupName(arn))
	}
	return judgeTargets(targetGroupName(arn), out.TargetHealthDescriptions, instances), nil
}

func (a *Account) classicBalancer(ctx context.Context, region, name string, instances []string) (Balancer, error) {
	b := Balancer{Name: "load balancer " + name, Total: len(instances), Targets: map[string]bool{}, Draining: map[string]bool{}}
	out, err := elb.NewFromConfig(a.in(region, "elb")).DescribeInstanceHealth(ctx, &elb.DescribeInstanceHealthInput{LoadBalancerName: &name})
	if err != nil {
		return b, explain(err, "elasticloadbalancing:DescribeInstanceHealth", b.Name)
	}
	for _, state := range out.InstanceStates {
		id := aws.ToString(state.InstanceId)
		b.Targets[id] = aws.ToString(state.State) == "InService"
		if strings.Contains(aws.ToString(state.Description), "deregistration currently in progress") {
			b.Targets[id], b.Draining[id] = false, true
		}
		if b.Targets[id] && slices.Contains(instances, id) {
			b.Healthy++
		}
	}
	return b, nil
}

// judgeTargets leaves out a target that is not in use, because no listener has its group or the balancer
// is not in its zone. But if that is so of all the instances and not of other targets, they would drop the traffic.
func judgeTargets(name string, targets []elbv2types.TargetHealthDescription, instances []string) Balancer {
	healthy, unused, listed, inUse := map[string]bool{}, map[string]bool{}, map[string]bool{}, false
	var draining map[string]bool
	for _, t := range targets {
		if t.Target == nil || t.TargetHealth == nil {
			continue
		}
		id, health := aws.ToString(t.Target.Id), t.TargetHealth
		unused[id] = health.Reason == elbv2types.TargetHealthReasonEnumNotInUse
		healthy[id] = health.State == elbv2types.TargetHealthStateEnumHealthy || health.Reason == elbv2types.TargetHealthReasonEnumHealthCheckDisabled
		inUse = inUse || !unused[id]
		if health.State != elbv2types.TargetHealthStateEnumUnused {
			listed[id] = healthy[id]
		}
		if strings.HasSuffix(string(health.State), "draining") { // or unhealthy.draining
			if draining == nil {
				draining = map[string]bool{}
			}
			draining[id] = true
		}
	}
	b := Balancer{Name: name, Targets: listed, Draining: draining}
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
