package awssim

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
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

func (a *AWS) createOrUpdateASGTags(r *request) (any, error) {
	return result("CreateOrUpdateTags"), a.editASGTags(r, func(tags map[string]string, key, value string) { tags[key] = value })
}

func (a *AWS) deleteASGTags(r *request) (any, error) {
	return result("DeleteTags"), a.editASGTags(r, func(tags map[string]string, key, _ string) { delete(tags, key) })
}

func (a *AWS) editASGTags(r *request, edit func(tags map[string]string, key, value string)) error {
	for i, asg := range r.list("Tags.member.%d.ResourceId") {
		g := a.findGroup(func(g *group) bool { return g.AutoScalingGroup() == asg })
		if g == nil {
			return refusal(http.StatusBadRequest, "ValidationError", "AutoScalingGroup name not found - %s", asg)
		}
		r.group = g.Name
		member := fmt.Sprintf("Tags.member.%d.", i+1)
		edit(g.ASGTags, r.FormValue(member+"Key"), r.FormValue(member+"Value"))
	}
	return nil
}

func (a *AWS) describeASGTags(r *request) (any, error) {
	passes := func(fields map[string]string) bool {
		for i, filter := range r.list("Filters.member.%d.Name") {
			if !slices.Contains(r.list(fmt.Sprintf("Filters.member.%d.Values.member.%%d", i+1)), fields[strings.ToLower(filter)]) {
				return false
			}
		}
		return true
	}
	var members []xmlText
	for _, c := range a.clusters {
		for _, g := range c.groups {
			for _, key := range slices.Sorted(maps.Keys(g.ASGTags)) {
				if passes(map[string]string{"auto-scaling-group": g.AutoScalingGroup(), "key": key, "value": g.ASGTags[key]}) {
					members = append(members, element("member", text("ResourceId", g.AutoScalingGroup()),
						text("ResourceType", "auto-scaling-group"), text("Key", key), text("Value", g.ASGTags[key])))
				}
			}
		}
	}
	return result("DescribeTags", element("Tags", members...)), nil
}
