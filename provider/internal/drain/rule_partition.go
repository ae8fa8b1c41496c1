package drain

import (
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// partitionSpread is how far apart the nodes behind one partition are marked unreachable: a heartbeat and a check.
const partitionSpread = 15 * time.Second

// partitionRule keeps a pod on an unreachable node from being taken for dead too soon.
// One node dies, but most of a group at once is more likely cut off from the control plane.
func partitionRule(v *view, move Move) verdict {
	host := move.Pod.Node
	if !host.Unreachable || v.rescues(host) {
		return verdict{}
	}
	switch base := v.baseline; {
	case countFunc(base.nodes, func(n *snapshot.Node) bool { return n.Unreachable })*2 > len(base.nodes):
		return wait(report.Partition, "most nodes of "+base.Name+" are unreachable, so it may well be running still")
	case !v.due(host.ReadySince.Add(partitionSpread)):
		return wait(report.Silent, "its node has only just become unreachable")
	}
	return verdict{}
}

// No kubelet will ever confirm that such a pod has ended.
func partitionExemption(_ *view, p *snapshot.Pod) string {
	if p.Terminating() && p.Node.Unreachable {
		return "its node is unreachable"
	}
	return ""
}
