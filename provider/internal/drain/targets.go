package drain

import (
	"fmt"
	"slices"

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

// untargeted reports whether no load balancer has a healthy new target yet. A wave then ends no old one.
func (d *decision) untargeted() bool {
	for _, b := range d.roll.New.Balancers {
		if b.Healthy > 0 {
			return false
		}
	}
	return len(d.roll.New.Balancers) > 0
}

// drawsTraffic reports whether a pod that moves can be reached only through its own node, on one of these.
func (d *decision) drawsTraffic(nodes []*snapshot.Node) bool {
	return slices.ContainsFunc(nodes, func(n *snapshot.Node) bool {
		for _, p := range n.Pods {
			if p.Movable() && (len(p.Placement.Ports) > 0 || d.behindLocalService(p)) {
				return true
			}
		}
		return false
	})
}
