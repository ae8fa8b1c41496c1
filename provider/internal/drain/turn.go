package drain

import (
	"maps"
	"slices"
	"time"
)

// Turn is the record that a node is being drained, or has been. Without it, a run
// that resumed would take a replacement that is not Ready for a pod that was
// broken all along, and evict one more.
type Turn struct {
	Began time.Time `json:"began"`
	// Targets is how many Ready pods each of the node's workloads must get back to.
	Targets map[Workload]int `json:"targets,omitempty"`
	// Excluded is true when the load balancer label is ours to remove.
	Excluded bool `json:"excluded,omitempty"`
	Over     bool `json:"over,omitempty"`
	// Onto names the successor at the time that the turn ended.
	Onto string `json:"onto,omitempty"`
}

func (d *decision) needsTurn(n *Node) bool {
	if n.turnOver() && n.movable > 0 {
		pods, _ := d.podsToMove(n)
		return len(pods) > 0
	}
	return n.turn == nil
}

func (d *decision) beginTurns() {
	slots := d.roll.Pace(len(d.old)) - d.plan.Draining
	if left, pauses := d.turnsBeforePause(); pauses {
		slots = min(slots, left)
		d.plan.Paused = slots <= 0 && d.plan.Draining == 0 && d.plan.Drained < len(d.old)
	}
	if slots <= 0 {
		return
	}
	waiting := slices.DeleteFunc(slices.Clone(d.old), func(n *Node) bool { return !d.needsTurn(n) })
	for slots > 0 && len(waiting) > 0 {
		i := d.next(waiting)
		n := waiting[i]
		if waiting = slices.Delete(waiting, i, i+1); !d.staysInBalancers(n, waiting) {
			d.mark(n, Mark{Turn: &Turn{Began: d.now, Targets: d.targetsOf(n), Excluded: d.excludes(n)}})
			slots--
		}
	}
}

// turnsBeforePause counts only what was drained onto this successor: an earlier canary says nothing of it.
func (d *decision) turnsBeforePause() (left int, pauses bool) {
	if d.roll.PauseAfter == nil || d.roll.Goal == Teardown || d.roll.New != nil && d.roll.New.Reverts {
		return 0, false
	}
	earlier := countFunc(d.old, func(n *Node) bool {
		return n.turnOver() && n.turn.Onto != "" && n.turn.Onto != d.plan.successor && !d.needsTurn(n)
	})
	return *d.roll.PauseAfter - (d.plan.Drained - earlier) - d.plan.Draining, true
}

// next picks a node. One with pods goes before an empty one, so that a canary
// proves something, and one with a running Job goes last, so that the Job can end.
// Among equals, the nodes of an attempt that was given up go first.
func (d *decision) next(waiting []*Node) int {
	if i := slices.IndexFunc(waiting, func(n *Node) bool { return d.memory.picked[n.name] }); i >= 0 {
		return i // its mark is on the way
	}
	if i := slices.IndexFunc(waiting, func(n *Node) bool { return n.movable > 0 && !d.holdsAPod(n) }); i >= 0 {
		return i
	}
	return max(0, slices.IndexFunc(waiting, func(n *Node) bool { return n.movable > 0 }))
}

func (d *decision) holdsAPod(n *Node) bool {
	for _, p := range n.pods {
		if reason, _ := d.hold(p); (reason != "" || d.roll.Runner.is(p)) && p.movable() {
			return true
		}
	}
	return false
}

// drain moves a node's pods, and ends its turn when they and their volumes are
// gone and their replacements are Ready.
func (d *decision) drain(n *Node) {
	pods, left := d.podsToMove(n)
	if d.updateTurn(n, pods) {
		return
	}
	ordinary := slices.ContainsFunc(pods, func(p *Pod) bool { return !p.critical })
	for _, p := range pods {
		if !p.critical || !ordinary || n.unreachable {
			d.move(p)
		}
	}
	recovered := true
	for _, w := range sortedWorkloads(n.turn.Targets) {
		d.makeWayFor(w)
		if t := d.tally(w); t.awaitsReplacement(n.turn.Began) && !d.givenUpOn(w) && !n.unreachable {
			recovered = false
			stillGoing := func(p *Pod) bool { return p.workload == w && (p.terminating() || d.memory.claimed(p)) }
			if t.down() && !slices.ContainsFunc(pods, stillGoing) {
				d.block(Blocker{Subject: w.String(), Cause: Replacement, Reason: t.shortfall(), workload: w})
			}
		}
	}
	if len(pods) == 0 && d.detached(n) && recovered {
		over := *n.turn
		over.Over, over.Onto = true, d.plan.successor
		d.mark(n, Mark{Turn: &over, left: len(left)})
	}
}

// updateTurn records the workloads that reached the node after its turn began, and
// a load balancer label that had to wait. It reports whether there were any.
func (d *decision) updateTurn(n *Node, pods []*Pod) bool {
	unrecorded := func(p *Pod) bool { _, ok := n.turn.Targets[p.workload]; return !ok && p.replaced() }
	excluded := n.turn.Excluded || d.excludes(n)
	if excluded == n.turn.Excluded && !slices.ContainsFunc(pods, unrecorded) {
		return false
	}
	d.mark(n, Mark{Turn: &Turn{Began: n.turn.Began, Targets: d.targetsOf(n), Excluded: excluded}})
	return true
}

// makeWayFor evicts, out of turn, the broken pods that a workload has on old nodes,
// when they keep it from recovering (as after a revert) or its other pods from moving.
func (d *decision) makeWayFor(w Workload) {
	heldUp := func(b Blocker) bool { return b.workload == w && (b.Cause == Budget || b.Cause == Replacement) }
	t := d.tally(w)
	// A request that failed is repeated, or the pod would count as going for ever.
	pods := slices.DeleteFunc(slices.Clone(t.going), (*Pod).terminating)
	if t.ailing > 0 && (t.ready < t.target || slices.ContainsFunc(d.plan.Blockers, heldUp)) {
		pods = append(pods, t.unready...)
	}
	for _, p := range pods {
		if n := p.host; n.leaving && n.cordoned && !n.inTurn() && d.excuse(p) == "" {
			d.move(p)
		}
	}
}

// detached reports whether the only volumes left on a node are those of pods that stay.
func (d *decision) detached(n *Node) bool {
	if len(n.attached) == 0 || n.unreachable || (d.roll.Force || d.roll.Goal == Teardown) && d.memory.overruled[rule{cause: Volume, node: n.name}] {
		return true
	}
	volumes := slices.Sorted(maps.Values(n.attached))
	for _, p := range n.pods {
		for _, volume := range d.cluster.volumesOf(p) {
			volumes = slices.DeleteFunc(volumes, func(name string) bool { return name == volume.Name && !p.finished() })
		}
	}
	for _, volume := range volumes {
		d.block(Blocker{Subject: "volume " + volume, Node: n.name, Cause: Volume, Reason: "it has not detached"})
	}
	return len(volumes) == 0
}

// targetsOf covers the workloads on a node, and those that have left it.
func (d *decision) targetsOf(n *Node) map[Workload]int {
	targets := map[Workload]int{}
	for _, p := range n.pods {
		if p.movable() && p.replaced() {
			targets[p.workload] = d.tally(p.workload).target
		}
	}
	if n.turn != nil {
		maps.Copy(targets, n.turn.Targets)
	}
	return targets
}
