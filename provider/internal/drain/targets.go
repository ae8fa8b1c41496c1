package drain

import (
	"fmt"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// targetTrouble names a load balancer, of those that a self-managed successor is attached to, that would not send it traffic.
//
// A target may be healthy only on a node with the right pod. While such pods have yet to move,
// nothing can be asked of the new nodes. Once they have, one healthy target will do.
func (v *view) targetTrouble() string {
	for _, b := range v.unproven {
		if Enough(b.Healthy, b.Total) || v.drawsTraffic(v.old) || b.Healthy > 0 && v.drawsTraffic(v.new) || v.isServedElsewhere(b) {
			continue
		}
		return fmt.Sprintf("has %d of %s healthy in %s", b.Healthy, report.Count(b.Total, "instance"), b.Name)
	}
	return ""
}

// isServedElsewhere reports whether a load balancer passes only the nodes with certain pods, and none of those is on a new node.
func (v *view) isServedElsewhere(b cloud.Balancer) bool {
	passesWithNone := func(n *snapshot.Node) bool { return b.Targets[n.Instance] && !v.drawsTraffic([]*snapshot.Node{n}) }
	return !v.drawsTraffic(v.new) && v.drawsTraffic(v.cluster.Nodes) && !slices.ContainsFunc(v.cluster.Nodes, passesWithNone)
}

// untargeted names a load balancer that has no healthy new target, if that is to keep a wave from ending old ones.
// Once another has one, it is excused for as long as it may be waiting for a workload that has yet to move.
func (v *view) untargeted() string {
	i := slices.IndexFunc(v.unproven, func(b cloud.Balancer) bool { return lacksTargets(b) && !v.isServedElsewhere(b) })
	anotherHasOne := slices.ContainsFunc(v.unproven, func(b cloud.Balancer) bool { return b.Healthy > 0 })
	if i < 0 || anotherHasOne && slices.ContainsFunc(v.old, v.hasUntriedTarget) {
		return ""
	}
	return v.unproven[i].Name
}

// lacksTargets is false for a target group that is not in use.
func lacksTargets(b cloud.Balancer) bool { return b.Total > 0 && b.Healthy == 0 }

// hasUntriedTarget reports whether a node has a pod that draws traffic, and whose workload has none on the new nodes.
func (v *view) hasUntriedTarget(n *snapshot.Node) bool {
	arrived := func(p *snapshot.Pod) bool { return p.Node.Group == v.roll.New.Name }
	for _, p := range n.Pods {
		if v.isTarget(p) && !slices.ContainsFunc(snapshot.ByName(v.cluster.Workloads[p.Workload]), arrived) {
			return true
		}
	}
	return false
}

// drawsTraffic reports whether one of these nodes has a pod that is a target.
func (v *view) drawsTraffic(nodes []*snapshot.Node) bool {
	return slices.ContainsFunc(nodes, func(n *snapshot.Node) bool {
		for _, p := range n.Pods {
			if v.isTarget(p) {
				return true
			}
		}
		return false
	})
}

// isTarget reports whether a pod moves, and can be reached only through its own node.
func (v *view) isTarget(p *snapshot.Pod) bool {
	return p.Movable() && v.mayServeAttached(p)
}
