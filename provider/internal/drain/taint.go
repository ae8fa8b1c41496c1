package drain

import (
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// The old group's taint is for nodes that join late, but EKS puts it on them all, and a DaemonSet tolerates
// a cordon and not the taint. So it is lifted from a node that has pods to move, which then keeps its daemons.

// taintDelay is how long a pause waits for EKS to bring the taint to the nodes.
const taintDelay = time.Minute

func needsItsDaemons(n *snapshot.Node) bool { return n.Cordoned && n.Leaving && n.Movable > 0 }

// liftTaints comes last in a decision, because a node takes one patch at a time and any other matters more.
func (d *decision) liftTaints() {
	for _, n := range d.old {
		if !n.Retiring || !needsItsDaemons(n) {
			continue
		}
		d.plan.Done = d.plan.Done && d.roll.Stage.Moves()
		if !slices.ContainsFunc(d.plan.Marks, func(m Mark) bool { return m.Node == n.Name }) {
			d.mark(n, Mark{LiftTaint: new(slices.IndexFunc(n.Object.Spec.Taints, snapshot.IsRetiringTaint))})
		}
	}
}

// taintDueAt is until when to wait for a taint that has yet to come or to be lifted, or zero.
// Nobody is there to lift one that arrives after the update has ended.
func (v *view) taintDueAt() (until time.Time) {
	for _, g := range v.roll.Old {
		declared := slices.Contains(g.Taints, snapshot.RetiringTaint)
		pending := func(n *snapshot.Node) bool { return needsItsDaemons(n) && (n.Retiring || declared && !n.TaintLifted) }
		at := v.memory.began[g.Name].Add(min(taintDelay, v.roll.StallTimeout/2))
		if at.After(until) && slices.ContainsFunc(v.cluster.Groups[g.Name], pending) {
			until = at
		}
	}
	return until
}
