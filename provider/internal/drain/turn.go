package drain

import (
	"maps"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// turns is the part of a decision that says which nodes drain, and when each has finished.
type turns struct{ *decision }

func (d turns) needsTurn(n *snapshot.Node) bool {
	if n.TurnOver() && n.Movable > 0 {
		pods, _ := d.podsToMove(n)
		return len(pods) > 0
	}
	return n.Turn == nil
}

func (d turns) begin() {
	slots := d.roll.Pace(d.plan.OldNodes) - d.plan.Draining
	if left, pauses := d.beforePause(); pauses {
		slots = min(slots, left)
		d.plan.Paused = slots <= 0 && d.plan.Draining == 0 && d.plan.Drained < d.plan.OldNodes
	}
	if slots <= 0 {
		return
	}
	waiting := slices.DeleteFunc(slices.Clone(d.old), func(n *snapshot.Node) bool { return !d.needsTurn(n) })
	lastWave := !slices.ContainsFunc(waiting, func(n *snapshot.Node) bool { return !n.Leaving })
	waiting = slices.DeleteFunc(waiting, func(n *snapshot.Node) bool { return !n.Leaving })
	for slots > 0 && len(waiting) > 0 {
		i := d.next(waiting)
		n := waiting[i]
		waiting = slices.Delete(waiting, i, i+1)
		if !lastWave || !d.staysInBalancers(n, waiting) {
			d.mark(n, Mark{begins: true, Turn: &snapshot.Turn{Began: d.now, Best: d.bestOf(n), Excluded: d.leavesBalancers(n)}})
			slots--
		}
	}
}

// beforePause counts only what was drained onto this successor: an earlier canary says nothing of it.
func (d turns) beforePause() (left int, pauses bool) {
	if d.roll.PauseAfter == nil || d.roll.Goal == Teardown || d.roll.New != nil && d.roll.New.Reverts {
		return 0, false
	}
	earlier := countFunc(d.old, func(n *snapshot.Node) bool {
		return n.TurnOver() && n.Turn.Onto != "" && n.Turn.Onto != d.plan.successor && !d.needsTurn(n)
	})
	return *d.roll.PauseAfter - (d.plan.Drained - earlier) - d.plan.Draining, true
}

// next picks a node. One with pods goes before an empty one, so that a canary
// proves something, and one with a running Job goes last, so that the Job can end.
// So does one with a pod that awaits its siblings. Among equals, the nodes of an attempt that was given up go first.
func (d turns) next(waiting []*snapshot.Node) int {
	if i := slices.IndexFunc(waiting, func(n *snapshot.Node) bool { return d.memory.picked[n.Name] }); i >= 0 {
		return i // its mark is on the way
	}
	if i := slices.IndexFunc(waiting, func(n *snapshot.Node) bool { return n.Movable > 0 && !d.holdsAPod(n) }); i >= 0 {
		return i
	}
	return max(0, slices.IndexFunc(waiting, func(n *snapshot.Node) bool { return n.Movable > 0 }))
}

func (d turns) holdsAPod(n *snapshot.Node) bool {
	for _, p := range n.Pods {
		if reason, _ := heldBy(p, d.roll.Options, d.now); p.Movable() && (reason != "" || d.roll.PulumiPod.is(p) || siblingRule{}.awaitsSiblings(d.decision, p)) {
			return true
		}
	}
	return false
}

// drain moves a node's pods, and ends its turn when they and their volumes are
// gone and their replacements are Ready.
func (d turns) drain(n *snapshot.Node) {
	pods, left := d.podsToMove(n)
	if d.updateTurn(n, pods) {
		return
	}
	// A critical pod goes last, but not after a pod that may be waiting to follow it.
	ordinary := slices.ContainsFunc(pods, func(p *snapshot.Pod) bool { return !p.Critical && !p.PerNode && len(p.Placement.Affinity) == 0 })
	for _, p := range pods {
		if !p.Critical || !ordinary || n.Unreachable {
			d.move(p)
		}
	}
	recovered := true
	for _, w := range sortedWorkloads(n.Turn.Best) {
		d.makeWayFor(w)
		if t := d.tally(w); t.awaitsReplacement(n.Turn.Began) && !d.givenUpOn(w) && !n.Unreachable {
			recovered = false
			stillGoing := func(p *snapshot.Pod) bool { return p.Workload == w && (p.Terminating() || d.memory.mayGo(p)) }
			if t.down() && !slices.ContainsFunc(pods, stillGoing) {
				d.block(report.Blocker{Subject: w.String(), Cause: report.Replacement, Reason: t.shortfall(), Workload: w.String()})
			}
		}
	}
	siblingRule{}.yield(d.decision, n, pods)
	if n.Turn.Yielded && len(siblingRule{}.underWay(d.decision, n)) > 0 {
		return
	}
	if len(pods) == 0 && d.detached(n) && recovered {
		over := *n.Turn
		over.Over, over.Onto = true, d.plan.successor
		d.mark(n, Mark{Turn: &over, Left: len(left)})
	}
}

// updateTurn records the workloads that reached the node after its turn began, and
// a load balancer label that had to wait. It reports whether there were any.
func (d turns) updateTurn(n *snapshot.Node, pods []*snapshot.Pod) bool {
	unrecorded := func(p *snapshot.Pod) bool { _, ok := n.Turn.Best[p.Workload]; return !ok && p.Replaced() }
	excluded := n.Turn.Excluded || d.leavesBalancers(n)
	if excluded == n.Turn.Excluded && !slices.ContainsFunc(pods, unrecorded) {
		return false
	}
	d.mark(n, Mark{Turn: &snapshot.Turn{Began: n.Turn.Began, Best: d.bestOf(n), Excluded: excluded, Yielded: n.Turn.Yielded}})
	return true
}

// makeWayFor evicts, out of turn, the broken pods that a workload has on old nodes,
// when they keep it from recovering (as after a revert) or its other pods from moving.
func (d turns) makeWayFor(w snapshot.Workload) {
	heldUp := func(b report.Blocker) bool {
		return b.Workload == w.String() && (b.Cause == report.Budget || b.Cause == report.Replacement)
	}
	t := d.tally(w)
	// A request that failed is repeated, or the pod would count as going for ever.
	pods := slices.DeleteFunc(slices.Clone(t.going), (*snapshot.Pod).Terminating)
	if t.unreadyOnOld > 0 && (t.ready < t.best || slices.ContainsFunc(d.plan.Blockers, heldUp)) {
		pods = append(pods, t.unready...)
	}
	for _, p := range pods {
		if n := p.Node; n.Leaving && n.Cordoned && !n.InTurn() && d.exempt(p) == "" {
			d.move(p)
		}
	}
}

// detached reports whether the only volumes left on a node are those of pods that stay.
func (d turns) detached(n *snapshot.Node) bool {
	if len(n.Attached) == 0 || n.Unreachable || (d.roll.Force || d.roll.Goal == Teardown) && d.memory.overruled[override{cause: report.Volume, node: n.Name}] {
		return true
	}
	volumes := slices.Sorted(maps.Values(n.Attached))
	for _, p := range n.Pods {
		for _, volume := range d.cluster.VolumesOf(p) {
			volumes = slices.DeleteFunc(volumes, func(name string) bool { return name == volume.Name && !p.Finished() })
		}
	}
	for _, volume := range volumes {
		d.block(report.Blocker{Subject: "volume " + volume, Node: n.Name, Cause: report.Volume, Reason: "it has not detached"})
	}
	return len(volumes) == 0
}

// bestOf covers the workloads on a node, and those that have left it.
func (d turns) bestOf(n *snapshot.Node) map[snapshot.Workload]int {
	bests := map[snapshot.Workload]int{}
	for _, p := range n.Pods {
		if p.Movable() && p.Replaced() {
			bests[p.Workload] = d.tally(p.Workload).best
		}
	}
	if n.Turn != nil {
		maps.Copy(bests, n.Turn.Best)
	}
	return bests
}

// givenUpOn reports whether there is no point in waiting for a workload's replacements.
func (d turns) givenUpOn(w snapshot.Workload) bool {
	if d.roll.Goal == Teardown {
		pending := d.tally(w).unscheduled()
		return d.memory.abandoned[w.String()] != "" || pending != nil && nowhereToGo(d.decision, pending) != ""
	}
	return d.overruled(report.Replacement, w)
}
