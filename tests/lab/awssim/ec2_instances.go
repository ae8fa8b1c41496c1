package awssim

import (
	"net/http"
	"strings"
)

// describeInstances answers only a search for the running instances of one cluster, by the tag that EKS and Karpenter give them.
func (a *AWS) describeInstances(r *request) (any, error) {
	name, isCluster := strings.CutPrefix(r.FormValue("Filter.1.Value.1"), "kubernetes.io/cluster/")
	if r.FormValue("Filter.1.Name") != "tag-key" || !isCluster {
		return nil, refusal(http.StatusBadRequest, "InvalidParameterValue", "the lab finds instances only by their cluster's tag")
	}
	var items []xmlText
	add := func(id string, tags ...xmlText) {
		items = append(items, element("item", element("instancesSet", element("item", text("instanceId", id), element("tagSet", tags...)))))
	}
	if c := a.clusters[name]; c != nil {
		for _, id := range c.unmanaged {
			add(id)
		}
		for _, g := range c.groups {
			key := map[bool]string{false: "eks:nodegroup-name", true: "aws:autoscaling:groupName"}[g.SelfManaged]
			for _, i := range g.instancesWhere((*instance).exists) {
				add(i.ID, element("item", text("key", key), text("value", g.Name)))
			}
		}
	}
	return element("DescribeInstancesResponse", element("reservationSet", items...)), nil
}
