package drain

import (
	"cmp"
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Exclusion takes a node out of the load balancers.
type Exclusion struct {
	snapshot.Exclusion
	// Group and Instance are set when AWS has to be told as well. The label means nothing to a load balancer that is attached to a group.
	Group, Instance string
}

// leaveBalancers takes out the nodes whose turn has come, or whose pods are wanted ahead of it, and names the drained ones that are still targets.
func (d *decision) leaveBalancers() {
	for _, n := range d.old {
		switch {
		case n.Turn != nil || slices.ContainsFunc(d.plan.Marks, func(m Mark) bool { return m.begins && m.Node == n.Name }):
			// With no move to follow, a pod behind a closed window or a hook would only be cut off.
			if d.isLeavingBalancers(n) || !d.hasServingTarget(n) || d.mayMoveOff(n) || len(d.surgedOn([]*snapshot.Node{n})) > 0 {
				d.exclude(n)
			}
			if n.TurnOver() && !d.isClear(n) {
				d.block(report.Blocker{Subject: "node " + n.Name, Cause: report.Balancer, Reason: "it is drained, but " + d.whyStillATarget(n)})
			}
		case len(d.fronts.ofNodes) == 0:
		case d.givenUp(n) && !d.hasServingTarget(n),
			slices.ContainsFunc(d.plan.Blockers, func(b report.Blocker) bool { return b.Cause == report.Balancer && b.Node == n.Name }):
			d.exclude(n)
		}
	}
}

func (d *decision) mayMoveOff(n *snapshot.Node) bool {
	return !d.admission.finishesOnly && (len(d.roll.Hooks) == 0 || n.TurnOver() || n.InTurn() && d.hooksOpen(n))
}

// isClear reports whether the load balancers no longer keep a node's instance from ending.
func (v *view) isClear(n *snapshot.Node) bool {
	return len(v.fronts.ofNodes) == 0 || v.roll.Force && v.memory.overruled[override{cause: report.Balancer}] || v.hasLeftBalancers(n)
}

func (v *view) hasServingTarget(n *snapshot.Node) bool {
	for _, p := range n.Pods {
		if p.Movable() && p.Serving() && v.servesThroughNode(p) {
			return true
		}
	}
	return false
}

// exclude takes a node out, once the load balancers can do without it.
func (d *decision) exclude(n *snapshot.Node) {
	listed := d.isAttached(n)
	last := d.memory.marks[n.Name]
	told := !listed || d.memory.excluding[n.Name] && last.err == nil // AWS is told once in each run
	isOut, hasBegun := n.Exclusion != nil || n.Excluded, n.Exclusion != nil || d.memory.excluding[n.Name]
	if isOut && told || d.fronts.excluding[n] || !hasBegun && d.whyNeeded(n) != "" {
		return
	}
	exclusion := &Exclusion{Exclusion: *cmp.Or(n.Exclusion, &snapshot.Exclusion{At: d.now, Labelled: !n.Excluded})}
	if listed {
		exclusion.Group, exclusion.Instance = n.Group, n.Instance
	}
	d.fronts.excluding[n] = true
	if i := slices.IndexFunc(d.plan.Marks, func(m Mark) bool { return m.Node == n.Name }); i >= 0 {
		d.plan.Marks[i].Exclusion = exclusion // a node takes one patch at a time
	} else {
		d.mark(n, Mark{Exclusion: exclusion})
	}
}

// Withdraw is all the drain that a group without pods needs: its nodes leave the load balancers, to which they pass requests all the same.
// What is attached to the group itself, AWS drains when it ends an instance.
func Withdraw(c *snapshot.Cluster, g snapshot.Group, o Options, now time.Time) (marks []Mark, done bool) {
	g.Balancers = nil
	d := newDecision(c, NewMemory(), Roll{Groups: Groups{Old: []snapshot.Group{g}}, Options: o}, now)
	for _, n := range d.old {
		if !d.isClear(n) {
			d.exclude(n)
		}
	}
	return d.plan.Marks, d.nodesHaveLeftBalancers()
}
