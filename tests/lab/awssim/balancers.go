package awssim

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// firstHealthChecks is how long a new target takes to turn healthy.
const firstHealthChecks = 500 * time.Millisecond

// A balancer is a target group's ARN, or a classic load balancer's name.
type balancer string

// The types of traffic source.
const (
	targetGroup = "elbv2"
	classic     = "elb"
)

func (b balancer) kind() string {
	if strings.HasPrefix(string(b), "arn:") {
		return targetGroup
	}
	return classic
}

// AddTargetGroup makes a target group, and returns its ARN.
func (a *AWS) AddTargetGroup(name string) (arn string) {
	a.locked(func() {
		arn = fmt.Sprintf("arn:aws:elasticloadbalancing:%s:%s:targetgroup/%s/%016x", a.firstCluster.Region, Account, name, len(a.balancers)+1)
		a.balancers = append(a.balancers, balancer(arn))
	})
	return arn
}

// AddLoadBalancer makes a classic load balancer, and returns its name.
func (a *AWS) AddLoadBalancer(name string) string {
	a.locked(func() { a.balancers = append(a.balancers, balancer(name)) })
	return name
}

// CheckHostPort has a balancer's health check pass only on the nodes that have a Ready pod of a workload.
func (a *AWS) CheckHostPort(name, workload string) {
	a.locked(func() { a.backends[balancer(name)] = workload })
}

func (c *Cluster) answers(i *instance, b balancer) bool {
	workload, hasBackend := c.aws.backends[b]
	return i.joined && !slices.Contains(c.faults, i.sickness) && (!hasBackend || c.Serves(i.Node, workload))
}

// checkHealth marks the instances that fail a balancer's check, for good, and replaces them. Each is a process of its own.
func (c *Cluster) checkHealth(g *group) {
	if g.settings["HealthCheckType"] != "ELB" {
		return
	}
	grace := time.Duration(g.settings.number("HealthCheckGracePeriod", 0)) * time.Second
	for _, i := range g.instancesWhere(func(i *instance) bool { return i.State == InService && time.Since(i.inServiceAt) > grace }) {
		failing := slices.ContainsFunc(g.balancers, func(b balancer) bool { return !c.answers(i, b) })
		i.unhealthy = i.unhealthy || failing && g.runs("HealthCheck")
		if i.unhealthy && g.runs("ReplaceUnhealthy") && g.runs(terminateProcess) {
			c.terminate(g, []*instance{i}, Unhealthy)
		}
	}
}

func (a *AWS) setInstanceHealth(r *request) (any, error) {
	for _, g := range a.asgs(r.region) {
		if i := g.instance(r.FormValue("InstanceId")); i != nil {
			r.group, i.unhealthy = g.Name, r.FormValue("HealthStatus") == "Unhealthy"
			return r.answer()
		}
	}
	return nil, invalidQuery("Instance Id not found")
}

// balancersIn collects the balancers that a request names, in any of the three ways.
func (a *AWS) balancersIn(in parameters) ([]balancer, error) {
	names := slices.Concat(in.list("LoadBalancerNames"), in.list("TargetGroupARNs"))
	for _, source := range in.structures("TrafficSources") {
		names = append(names, source["Identifier"])
	}
	var found []balancer
	for _, name := range names {
		if !slices.Contains(a.balancers, balancer(name)) {
			return nil, invalidQuery("Provided Load Balancers or Target Groups may not be valid. Please ensure they exist and try again: %s", name)
		}
		found = append(found, balancer(name))
	}
	return found, nil
}

func (c *Cluster) attach(r *request, g *group) (any, error) {
	named, err := c.aws.balancersIn(r.parameters())
	if err != nil {
		return nil, err
	}
	g.balancers = slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.balancers, named))))
	return r.answer()
}

func (c *Cluster) detach(r *request, g *group) (any, error) {
	named, err := c.aws.balancersIn(r.parameters())
	if err != nil {
		return nil, err
	}
	g.balancers = slices.DeleteFunc(g.balancers, func(b balancer) bool { return slices.Contains(named, b) })
	return r.answer()
}

func (c *Cluster) describeAttachments(r *request, g *group) (any, error) {
	list := strings.TrimPrefix(r.FormValue("Action"), "Describe")
	field, kind := "Identifier", r.FormValue("TrafficSourceType")
	switch list {
	case "LoadBalancers":
		field, kind = "LoadBalancerName", classic
	case "LoadBalancerTargetGroups":
		field, kind = "LoadBalancerTargetGroupARN", targetGroup
	}
	var members []xmlText
	for _, b := range g.balancers {
		if kind == "" || kind == b.kind() {
			members = append(members, element("member", text(field, b), text("Type", b.kind()), text("State", "InService")))
		}
	}
	return r.answer(element(list, members...))
}

// describeBalancers is their part of the group's description.
func (g *group) describeBalancers() []xmlText {
	byKind := map[string][]xmlText{}
	var sources []xmlText
	for _, b := range g.balancers {
		byKind[b.kind()] = append(byKind[b.kind()], text("member", b))
		sources = append(sources, element("member", text("Identifier", b), text("Type", b.kind())))
	}
	return []xmlText{
		element("LoadBalancerNames", byKind[classic]...), element("TargetGroupARNs", byKind[targetGroup]...), element("TrafficSources", sources...),
	}
}

// targets returns the state of each instance that is registered with a balancer, in a target group's words.
func (a *AWS) targets(region string, b balancer) map[string]string {
	states := map[string]string{}
	for _, g := range a.asgs(region) {
		for _, i := range g.instances {
			switch {
			case !slices.Contains(g.balancers, b) || !i.exists() || i.unregistered || i.inServiceAt.IsZero():
			case i.isTerminating():
				states[i.ID] = "draining"
			case time.Since(i.inServiceAt) < firstHealthChecks:
				states[i.ID] = "initial"
			case !a.clusters[g.ClusterName].answers(i, b):
				states[i.ID] = "unhealthy"
			default:
				states[i.ID] = "healthy"
			}
		}
	}
	return states
}

// askedFor returns the field of each member of a list, or every registered instance if the list is empty.
func askedFor(members []parameters, field string, states map[string]string) (ids []string) {
	for _, member := range members {
		ids = append(ids, member[field])
	}
	if len(ids) == 0 {
		return slices.Sorted(maps.Keys(states))
	}
	return ids
}

func (a *AWS) describeTargetHealth(r *request) (any, error) {
	b := balancer(r.FormValue("TargetGroupArn"))
	if b.kind() != targetGroup || !slices.Contains(a.balancers, b) {
		return nil, refusal(http.StatusBadRequest, "TargetGroupNotFound", "Target groups '%s' not found", b)
	}
	states := a.targets(r.region, b)
	var members []xmlText
	for _, id := range askedFor(r.parameters().structures("Targets"), "Id", states) {
		state, registered := states[id]
		if !registered {
			state = "unused"
		}
		health := []xmlText{text("State", state)}
		if reason := map[string]string{
			"unused": "Target.NotRegistered", "initial": "Elb.InitialHealthChecking",
			"unhealthy": "Target.FailedHealthChecks", "draining": "Target.DeregistrationInProgress",
		}[state]; reason != "" {
			health = append(health, text("Reason", reason))
		}
		members = append(members, element("member", element("Target", text("Id", id), text("Port", 30080)), element("TargetHealth", health...)))
	}
	return r.answer(element("TargetHealthDescriptions", members...))
}

func (a *AWS) describeInstanceHealth(r *request) (any, error) {
	b := balancer(r.FormValue("LoadBalancerName"))
	if b.kind() != classic || !slices.Contains(a.balancers, b) {
		return nil, refusal(http.StatusBadRequest, "LoadBalancerNotFound", "There is no ACTIVE Load Balancer named '%s'", b)
	}
	states := a.targets(r.region, b)
	var members []xmlText
	for _, id := range askedFor(r.parameters().structures("Instances"), "InstanceId", states) {
		state, reason := "OutOfService", "Instance"
		switch states[id] {
		case "":
			return nil, refusal(http.StatusBadRequest, "InvalidInstance", "Could not find EC2 instance %s.", id)
		case "healthy", "draining":
			state, reason = "InService", "N/A"
		case "initial":
			reason = "ELB"
		}
		members = append(members, element("member", text("InstanceId", id), text("State", state), text("ReasonCode", reason)))
	}
	return r.answer(element("InstanceStates", members...))
}
