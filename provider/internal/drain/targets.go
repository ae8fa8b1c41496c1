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
func targetTrouble(d *decision) string {
	for _, b := range d.roll.New.Balancers {
		if Enough(b.Healthy, b.Total) || d.drawsTraffic(d.old) || b.Healthy > 0 && d.drawsTraffic(d.new) {
			continue
		}
		return fmt.Sprintf("has %d of %s healthy in %s", b.Healthy, report.Count(b.Total, "instance"), b.Name)
	}
	return ""
}

// untargeted names a load balancer that has no healthy new target, if that is to keep a wave from ending old ones.
// Once another has one, it is excused for as long as it may be waiting for a workload that has yet to move.
func (d *decision) untargeted() string {
	balancers := d.roll.New.Balancers
	i := slices.IndexFunc(balancers, lacksTargets)
	if i < 0 || slices.ContainsFunc(balancers, func(b cloud.Balancer) bool { return b.Healthy > 0 }) && slices.ContainsFunc(d.old, d.holdsUntriedTarget) {
		return ""
	}
	return balancers[i].Name
}

// lacksTargets is false for a target group that is not in use.
func lacksTargets(b cloud.Balancer) bool { return b.Total > 0 && b.Healthy == 0 }

// holdsUntriedTarget reports whether a node has a pod that draws traffic, and whose workload has none on the new nodes.
func (d *decision) holdsUntriedTarget(n *snapshot.Node) bool {
	arrived := func(p *snapshot.Pod) bool { return p.Node.Group == d.roll.New.Name }
	for _, p := range n.Pods {
		if d.isTarget(p) && !slices.ContainsFunc(snapshot.ByName(d.cluster.Workloads[p.Workload]), arrived) {
			return true
		}
	}
	return false
}

// drawsTraffic reports whether one of these nodes has a pod that is a target.
func (d *decision) drawsTraffic(nodes []*snapshot.Node) bool {
	return slices.ContainsFunc(nodes, func(n *snapshot.Node) bool {
		for _, p := range n.Pods {
			if d.isTarget(p) {
				return true
			}
		}
		return false
	})
}

// isTarget reports whether a pod moves, and can be reached only through its own node.
func (d *decision) isTarget(p *snapshot.Pod) bool {
	return p.Movable() && (len(p.Placement.Ports) > 0 || d.behindLocalService(p))
}
