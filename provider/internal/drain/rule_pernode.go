package drain

import (
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// perNodeRule is for a pod that belongs to its node. With no budget it is not movable, like a DaemonSet's,
// and no rule hears of it. Under one, it leaves after the pods that it may serve, when the budget allows.
type perNodeRule struct{}

func (perNodeRule) judge(d *decision, move *Move) verdict {
	if p := move.Pod; p.PerNode && p.Node.InTurn() {
		for _, other := range p.Node.Pods {
			if needsItsNode(d, other) {
				return wait(report.Terminating, "")
			}
		}
	}
	return verdict{}
}

func needsItsNode(d *decision, p *snapshot.Pod) bool {
	return p.Movable() && !p.PerNode && d.exempt(p) == ""
}
