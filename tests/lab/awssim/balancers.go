package awssim

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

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
		arn = fmt.Sprintf("arn:aws:elasticloadbalancing:%s:%s:targetgroup/%s/%016x", a.firstCluster.Region, Account, name, len(a.fronts)+1)
		a.fronts[balancer(arn)] = newFront(a.firstCluster, Attached, "")
	})
	return arn
}

// AddLoadBalancer makes a classic load balancer, and returns its name.
func (a *AWS) AddLoadBalancer(name string) string {
	a.locked(func() { a.fronts[balancer(name)] = newFront(a.firstCluster, Attached, "") })
	return name
}

// balancersIn collects the balancers that a request names, in any of the three ways.
func (a *AWS) balancersIn(in parameters) ([]balancer, error) {
	names := slices.Concat(in.list("LoadBalancerNames"), in.list("TargetGroupARNs"))
	for _, source := range in.structures("TrafficSources") {
		names = append(names, source["Identifier"])
	}
	var found []balancer
	for _, name := range names {
		if a.fronts[balancer(name)] == nil {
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
	if b.kind() != targetGroup || a.fronts[b] == nil {
		return nil, refusal(http.StatusBadRequest, "TargetGroupNotFound", "Target groups '%s' not found", b)
	}
	states := a.fronts[b].states()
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
	if b.kind() != classic || a.fronts[b] == nil {
		return nil, refusal(http.StatusBadRequest, "LoadBalancerNotFound", "There is no ACTIVE Load Balancer named '%s'", b)
	}
	states := a.fronts[b].states()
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

// register serves the calls by which a client puts single instances into a balancer, or takes them out.
func (a *AWS) register(in bool) handler {
	return func(r *request) (any, error) {
		b, named := balancer(cmp.Or(r.FormValue("TargetGroupArn"), r.FormValue("LoadBalancerName"))), r.parameters()
		for _, id := range slices.Concat(askedFor(named.structures("Targets"), "Id", nil), askedFor(named.structures("Instances"), "InstanceId", nil)) {
			for _, g := range a.asgs(r.region) {
				if i := g.instance(id); i != nil {
					i.deregistered[b] = !in
				}
			}
		}
		a.fronts[b].update(b)
		return r.answer()
	}
}

// Attach attaches a balancer to a group's Auto Scaling group, as someone at the console would.
func (c *Cluster) Attach(name, balancerName string) {
	c.aws.locked(func() {
		g := c.groups[slices.IndexFunc(c.groups, func(g *group) bool { return g.Name == name })]
		g.balancers = append(g.balancers, balancer(balancerName))
	})
}
