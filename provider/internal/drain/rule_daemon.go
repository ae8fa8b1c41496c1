package drain

import (
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// daemonRule lets a node keep its daemons while it has pods to move. The old group's taint is for nodes
// that join late, but EKS puts it on them all, and a DaemonSet tolerates a cordon and not the taint.
type daemonRule struct{}

// taintDelay is how long a pause waits for EKS to bring the taint to the nodes.
const taintDelay = time.Minute

// liftTaints comes last in a decision, because a node takes one patch at a time and any other matters more.
func (daemonRule) liftTaints(d *decision) {
	for _, g := range d.roll.Old {
		declared, pending := slices.Contains(g.Taints, snapshot.RetiringTaint), false
		for _, n := range d.cluster.Groups[g.Name] {
			if !n.Cordoned || !n.Leaving || n.Movable == 0 {
				continue
			}
			pending = pending || n.Retiring || declared && !n.TaintLifted
			d.plan.Done = d.plan.Done && (d.roll.Goal != Cordon || !n.Retiring)
			if n.Retiring && !slices.ContainsFunc(d.plan.Marks, func(m Mark) bool { return m.Node == n.Name }) {
				d.mark(n, Mark{LiftTaint: new(slices.IndexFunc(n.Object.Spec.Taints, snapshot.IsRetiringTaint))})
			}
		}
		// Nobody is there to lift a taint that arrives after the update has ended.
		if d.plan.Paused && pending && !d.due(d.memory.began[g.Name].Add(min(taintDelay, d.roll.StallTimeout/2))) {
			d.plan.Paused = false
		}
	}
}
