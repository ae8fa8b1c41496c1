package awssim

import (
	"net/http"
	"slices"
)

func (a *AWS) describeASGs(r *request) (any, error) {
	names := r.list("AutoScalingGroupNames.member.%d")
	var members []xmlText
	for _, c := range a.clusters {
		for _, g := range c.groups {
			if c.gone || c.Region != r.region || len(names) > 0 && !slices.Contains(names, g.AutoScalingGroup()) {
				continue
			}
			var instances []xmlText
			for _, node := range g.Nodes {
				instances = append(instances, element("member", text("InstanceId", a.instances[[2]string{c.Name, node}]), text("LifecycleState", "InService")))
			}
			members = append(members, element("member", text("AutoScalingGroupName", g.AutoScalingGroup()),
				text("DesiredCapacity", g.Scaling.Desired), element("Instances", instances...)))
		}
	}
	return result("DescribeAutoScalingGroups", element("AutoScalingGroups", members...)), nil
}

func invalidQuery(format string, args ...any) error {
	return refusal(http.StatusBadRequest, "ValidationError", format, args...)
}

func (a *AWS) findASG(r *request, name string) (*asg, error) {
	g := a.findGroup(func(g *group) bool { return g.asg.Name == name })
	if g == nil {
		return nil, invalidQuery("AutoScalingGroup name not found - %s", name)
	}
	r.group = g.Name
	return g.asg, nil
}

func (a *AWS) onASG(handle func(*request, *asg) (any, error)) handler {
	return func(r *request) (any, error) {
		s, err := a.findASG(r, r.FormValue("AutoScalingGroupName"))
		if err != nil {
			return nil, err
		}
		return handle(r, s)
	}
}
