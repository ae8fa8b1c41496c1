package drain

import (
	"maps"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

func (v *view) needsTurn(n *snapshot.Node) bool {
	if n.TurnOver() && n.Movable > 0 {
		pods, _ := v.podsToMove(n)
		return len(pods) > 0
	}
	return n.Turn == nil
}

func (d *decision) beginTurns() {
	for _, n := range d.admitted() {
		d.plan.beginning = true
		d.mark(n, Mark{begins: true, Turn: &snapshot.Turn{Began: d.now, Best: d.bestOf(n)}})
	}
}

// drain moves a node's pods, and ends its turn when they and their volumes are
// gone and their replacements are Ready.
func (d *decision) drain(n *snapshot.Node) {
	pods, left := d.podsToMove(n)
	if d.updateTurn(n, pods) {
		return
	}
	if len(pods) == 0 {
		d.plan.emptied = append(d.plan.emptied, n.Name)
	}
	blocked := len(d.plan.Blockers)
	othersFirst := d.moveTolerantPods(n)
	// A critical pod goes last, but not after a pod that may be waiting to follow it.
	ordinary := slices.ContainsFunc(pods, func(p *snapshot.Pod) bool { return !p.Critical && !p.PerNode && len(p.Placement.Affinity) == 0 })
	for _, p := range pods {
		if isNext := !othersFirst && (!p.Critical || !ordinary); isNext || n.Unreachable || d.hasBegunToMove(p) {
			d.move(p)
		}
	}
	recovered := true
	for _, w := range sortedWorkloads(n.Turn.Best) {
		d.makeWayFor(w)
		if t := d.tally(w); d.turnAwaits(n, w) {
			recovered = false
			stillGoing := func(p *snapshot.Pod) bool { return p.Workload == w && (p.Terminating() || d.memory.mayGo(p)) }
			if t.down() && !slices.ContainsFunc(pods, stillGoing) {
				d.block(report.Blocker{Subject: w.String(), Cause: report.Replacement, Reason: t.shortfall(), Workload: w.String()})
			}
		}
	}
	if othersFirst {
		return
	}
	d.parkIfWaiting(n, pods, d.plan.Blockers[blocked:])
	d.yield(n, pods)
	if n.Turn.Yielded && len(d.underWay(n)) > 0 {
		return
	}
	emptied := d.emptiedAt(n)
	whole := len(pods) == 0 && d.detached(n) && recovered && d.requireWhole(d.collateral(d.view, emptied.Add(longestBlip)))
	if whole && d.hooksEndTurn(n) {
		over := *n.Turn
		over.Over, over.Onto, over.Emptied = true, d.plan.successor, emptied
		over.Faults, over.Restarting = d.faultsInTurn(n)
		d.mark(n, Mark{Turn: &over, Left: len(left), Hostname: d.hostnameToShed(n)})
	}
}

// turnAwaits reports whether a node's turn has to wait for a replacement in a workload.
func (v *view) turnAwaits(n *snapshot.Node, w snapshot.Workload) bool {
	t := v.tally(w)
	if !t.awaitsReplacement(n.Turn.Began) || n.Unreachable || v.overruled(report.Replacement, w) {
		return false
	}
	return !v.lacksOnlyRescues(t) && !v.awaitsComingNode(t) // either needs this turn to end first
}

// updateTurn records the workloads that reached the node after its turn began. It reports whether there were any.
func (d *decision) updateTurn(n *snapshot.Node, pods []*snapshot.Pod) bool {
	unrecorded := func(w snapshot.Workload) bool { _, ok := n.Turn.Best[w]; return !ok }
	if !slices.ContainsFunc(pods, func(p *snapshot.Pod) bool {
		return d.answersFor(p) && slices.ContainsFunc(d.disturbedBy(p), unrecorded)
	}) {
		return false
	}
	d.mark(n, Mark{Turn: &snapshot.Turn{Began: n.Turn.Began, Best: d.bestOf(n), Excluded: n.Turn.Excluded, Yielded: n.Turn.Yielded}})
	return true
}

// makeWayFor evicts, out of turn, the broken pods that a workload has on old nodes,
// when they keep it from recovering (as after a revert) or its other pods from moving.
func (d *decision) makeWayFor(w snapshot.Workload) {
	heldUp := func(b report.Blocker) bool {
		return (b.Workload == w.String() || w.Kind == snapshot.KindBudget) && (b.Cause == report.Budget || b.Cause == report.Replacement)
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
func (d *decision) detached(n *snapshot.Node) bool {
	if len(n.Attached) == 0 || n.Unreachable || d.roll.Force && d.memory.overruled[override{cause: report.Volume, node: n.Name}] {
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

// answersFor reports whether a pod's turn waits for its replacement. That of a rescued pod may need others to move first.
// An operator's pod that is left to end by itself may get none.
func (v *view) answersFor(p *snapshot.Pod) bool {
	if !p.Replaced() || v.needsRescue(p) {
		return false
	}
	held, _ := heldBy(p, v.roll.Options, v.now)
	return held == "" || v.cluster.Controllers[p.Workload] != nil || v.overruled(report.Held, p.Workload)
}

// lacksOnlyRescues reports whether all that a workload is short of is on nodes that were given up, and have yet to be emptied.
func (v *view) lacksOnlyRescues(t *tally) bool {
	awaitsRescue := func(p *snapshot.Pod) bool { return v.needsRescue(p) && !v.moving[p] }
	return t.ready+countFunc(t.unready, awaitsRescue) >= t.best
}

// bestOf covers the workloads on a node, and those that have left it.
func (v *view) bestOf(n *snapshot.Node) map[snapshot.Workload]int {
	bests := v.bestsFor(slices.Collect(maps.Values(n.Pods)))
	if n.Turn != nil {
		maps.Copy(bests, n.Turn.Best)
	}
	return bests
}

func (v *view) bestsFor(pods []*snapshot.Pod) map[snapshot.Workload]int {
	bests := map[snapshot.Workload]int{}
	for _, p := range pods {
		if p.Movable() && v.answersFor(p) {
			for _, w := range v.disturbedBy(p) {
				bests[w] = v.tally(w).best
			}
		}
	}
	return bests
}
