package awssim

import (
	"fmt"
	"slices"
	"strings"
)

// A balancer is the ARN of a target group, which may be VPC Lattice's, or a classic load balancer's name.
type balancer string

// The types of traffic source.
const (
	targetGroup = "elbv2"
	classic     = "elb"
	lattice     = "vpc-lattice"
)

func (b balancer) kind() string {
	switch {
	case strings.HasPrefix(string(b), "arn:aws:vpc-lattice:"):
		return lattice
	case strings.HasPrefix(string(b), "arn:"):
		return targetGroup
	}
	return classic
}

// AddTargetGroup makes a target group, and returns its ARN.
func (a *AWS) AddTargetGroup(name string) (arn string) {
	a.locked(func() {
		arn = a.firstCluster.elbARN("targetgroup/"+name, len(a.fronts)+1)
		a.addAttachable(arn)
	})
	return arn
}

// AddLatticeTargetGroup makes a target group of VPC Lattice, and returns its ARN.
func (a *AWS) AddLatticeTargetGroup() (arn string) {
	a.locked(func() {
		arn = fmt.Sprintf("arn:aws:vpc-lattice:%s:%s:targetgroup/tg-%017x", a.firstCluster.Region, Account, len(a.fronts)+1)
		a.addAttachable(arn)
	})
	return arn
}

func (a *AWS) addAttachable(name string) {
	a.fronts[balancer(name)] = newFront(a.firstCluster, LoadBalancer{Routing: Attached})
}

// AddLoadBalancer makes a classic load balancer, and returns its name.
func (a *AWS) AddLoadBalancer(name string) string {
	a.locked(func() { a.addAttachable(name) })
	return name
}

// balancersIn collects the balancers that a request names, in any of the three ways.
func (a *AWS) balancersIn(in parameters) ([]balancer, error) {
	sources := in.structures("TrafficSources")
	for _, name := range in.list("LoadBalancerNames") {
		sources = append(sources, parameters{"Identifier": name, "Type": classic})
	}
	for _, arn := range in.list("TargetGroupARNs") {
		sources = append(sources, parameters{"Identifier": arn, "Type": targetGroup})
	}
	var found []balancer
	for _, source := range sources {
		b, kind := balancer(source["Identifier"]), source["Type"]
		if a.fronts[b] == nil || kind != "" && kind != b.kind() {
			return nil, invalidQuery("Provided Load Balancers or Target Groups may not be valid. Please ensure they exist and try again: %s", b)
		}
		found = append(found, b)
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

// Attach attaches a balancer to a group's Auto Scaling group, as someone at the console would.
func (c *Cluster) Attach(name, balancerName string) {
	c.aws.locked(func() {
		g := c.groups[slices.IndexFunc(c.groups, func(g *group) bool { return g.Name == name })]
		g.balancers = append(g.balancers, balancer(balancerName))
	})
}

// Attachments returns the balancers that are attached to a group's Auto Scaling group.
func (c *Cluster) Attachments(name string) (attached []string) {
	c.aws.locked(func() {
		for _, b := range c.groups[slices.IndexFunc(c.groups, func(g *group) bool { return g.Name == name })].balancers {
			attached = append(attached, string(b))
		}
	})
	return attached
}
