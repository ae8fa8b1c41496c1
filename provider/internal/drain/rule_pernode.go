package drain

import (
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// perNodeRule is for a pod that belongs to its node. With no budget it is not movable, like a DaemonSet's,
// and no rule hears of it. Under one, it leaves after the pods that it may serve, when the budget allows.
func perNodeRule(v *view, move Move) verdict {
	if p := move.Pod; p.PerNode && p.Node.InTurn() {
		for _, other := range p.Node.Pods {
			if needsItsNode(v, other) {
				return wait(report.Terminating, "")
			}
		}
	}
	return verdict{}
}

func needsItsNode(v *view, p *snapshot.Pod) bool {
	return p.Movable() && !p.PerNode && v.exempt(p) == ""
}
