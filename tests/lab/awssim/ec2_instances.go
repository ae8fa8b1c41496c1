package awssim

import (
	"net/http"
	"strings"
)

// describeInstances answers only a search for the running instances: of the region, or of one cluster by the tag that EKS and Karpenter give them.
func (a *AWS) describeInstances(r *request) (any, error) {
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
