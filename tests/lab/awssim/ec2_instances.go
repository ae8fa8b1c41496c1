package awssim

import (
	"cmp"
	"net/http"
	"strings"
)

// describeInstances answers for one id, or else only a search for the running instances: of the region, or of one cluster by the tag that EKS and Karpenter give them.
func (a *AWS) describeInstances(r *request) (any, error) {
	if id := r.FormValue("InstanceId.1"); id != "" {
		return a.describeInstance(id)
	}
	name, isCluster := strings.CutPrefix(r.FormValue("Filter.1.Value.1"), "kubernetes.io/cluster/")
	if filter := r.FormValue("Filter.1.Name"); filter != "instance-state-name" && (filter != "tag-key" || !isCluster) {
		return nil, refusal(http.StatusBadRequest, "InvalidParameterValue", "the lab finds instances only by their state, or their cluster's tag")
	}
	var items []xmlText
	add := func(fields ...xmlText) {
		items = append(items, element("item", element("instancesSet", element("item", fields...))))
	}
	for _, c := range a.clusters {
		if isCluster && c.Name != name {
			continue
		}
		for _, id := range c.unmanaged {
			add(text("instanceId", id))
		}
		for _, g := range c.groups {
			key := map[bool]string{false: "eks:nodegroup-name", true: "aws:autoscaling:groupName"}[g.SelfManaged]
			for _, i := range g.instancesWhere((*instance).exists) {
				capacity, _ := instanceSize(i.Type)
				add(text("instanceId", i.ID), text("instanceType", i.Type), element("tagSet", element("item", text("key", key), text("value", g.Name))),
					element("cpuOptions", text("coreCount", capacity.Cpu().Value()/2), text("threadsPerCore", 2)))
			}
		}
	}
	return element("DescribeInstancesResponse", element("reservationSet", items...)), nil
}

// describeInstance tells what an instance was launched with.
func (a *AWS) describeInstance(id string) (any, error) {
	g := a.findGroup(func(g *group) bool { return g.instance(id) != nil })
	if g == nil {
		return nil, refusal(http.StatusBadRequest, "InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
	}
	item := element("item", text("instanceId", id), text("imageId", g.imageID()),
		element("iamInstanceProfile", text("arn", "arn:aws:iam::"+Account+":instance-profile/"+g.ASG.Name)),
		element("groupSet", element("item", text("groupId", cmp.Or(g.template.SecurityGroup, "sg-cluster")))))
	return element("DescribeInstancesResponse", element("reservationSet", element("item", element("instancesSet", item)))), nil
}
