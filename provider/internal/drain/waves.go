package drain

import (
	"fmt"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Under a Limit, a roll goes in waves. In each slot an old node is cordoned and drained, its instance ends, and a new one starts.
// The extra nodes are the slots, and none waits for another. With no extra node, the slots are borrowed from the workloads.

// wave is where the slots stand.
type wave struct {
	// waiting nodes are not due yet. draining counts those that are, and awaitingTurn those of them that have yet to begin.
	waiting                []*snapshot.Node
	draining, awaitingTurn int
	// drained could be ended now, and ending are instances whose end has begun.
	drained []Removal
	ending  []string
	// starting counts the new nodes that are on their way.
	starting int
	// cramped is true while a pod fits nowhere.
	cramped bool
	// growth is how many nodes the new group can get now. sized is true once it has its final size.
	growth int
	sized  bool
}

// underWay reports whether a node has begun to leave, and its replacement has yet to be asked for.
func (w wave) underWay() bool {
	return w.draining-w.awaitingTurn+len(w.drained)+len(w.ending)+w.growth > 0
}

// isDue reports whether an old node is to be drained now. Until it is, pods are only steered away from it.
func (v *view) isDue(n *snapshot.Node) bool {
	switch {
	case !v.roll.InWaves():
		return true
	case v.givenUp(n): // it has been cordoned from the start, so that does not tell
		grown := v.roll.New != nil && v.roll.New.Desired >= v.roll.Size // a preview may have no new group yet
		return n.Turn != nil || v.memory.chosen[n.Name] || grown
	}
	return n.Leaving || n.InTurn() || v.memory.cordoning[n.Name] // a rollback that stops has lifted the cordon, and left the turn
}

// makeDue gives a node a slot.
func (d *decision) makeDue(n *snapshot.Node) {
	if !n.Leaving {
		d.mark(n, Mark{Cordon: cordonFor(n)})
		return
	}
	d.plan.chosen, d.recheck = append(d.plan.chosen, n.Name), d.now
}

func (d *decision) currentWave() wave {
	successor := d.roll.New
	w := wave{sized: successor.Desired >= d.roll.Size, starting: d.startingNewNodes()}
	if !w.sized { // they hold room that the successor needs
		w.drained = d.neverJoined(d.givenUpGroups())
	}
	for _, n := range d.old {
		switch {
		case !d.isDue(n):
			w.waiting = append(w.waiting, n)
		case d.needsTurn(n):
			w.draining, w.awaitingTurn = w.draining+1, w.awaitingTurn+1
		case n.InTurn() || !d.isClear(n) || !d.hasFlushed(n):
			w.draining++
		case d.removable(n):
			w.drained = append(w.drained, Removal{n.Name, n.Group, n.Instance})
		}
	}
	_, w.ending = d.oldInstances()
	w.ending = append(w.ending, successor.Ending...)
	w.cramped = slices.ContainsFunc(d.plan.Blockers, func(b report.Blocker) bool { return b.Cause == report.Misfit })
	noRoomComes := w.starting+len(w.drained)+len(w.ending) == 0
	w.growth = max(0, d.nextSize(w.cramped && noRoomComes)-successor.Desired)
	return w
}

// advanceWave moves each slot on. It reports whether the successor has its final size.
func (d *decision) advanceWave() (sized bool) {
	if !d.roll.InWaves() {
		return true
	}
	w := d.currentWave()
	if !d.admission.resting || d.roll.HasNoSpare() { // there, pods may be waiting for the node that comes next
		d.resizeGroups(w)
	}
	if d.admission.resting {
		return w.sized
	}
	choose := d.fillExtraSlots
	if d.roll.HasNoSpare() {
		choose = d.borrowSlots
	}
	for _, n := range choose(w, slices.DeleteFunc(slices.Clone(w.waiting), func(n *snapshot.Node) bool { return !d.inZone(n) })) {
		d.makeDue(n)
	}
	return w.sized
}

// resizeGroups has drained instances ended, and grows the new group into the room that there is. It names what the roll waits for.
func (d *decision) resizeGroups(w wave) {
	group, desired := "group "+d.roll.New.Name, d.roll.New.Desired
	onlyDrainsLeft := !w.cramped && (w.draining > 0 || w.sized && len(w.waiting) == 0)
	switch toEnd := min(d.instancesToEnd(w), len(w.drained)); {
	case toEnd > 0 && d.untargeted() != "":
		d.awaitAWS(group, "none of its instances is healthy in "+d.untargeted()+", so the drained ones stay")
	case toEnd > 0:
		d.endInstances(w.drained[:toEnd])
	case onlyDrainsLeft, w.growth > 0:
	case len(w.ending) > 0:
		d.awaitAWS("instance "+w.ending[0], "it is still terminating, and counts against drain.maxExtraNodes")
	case w.starting > 0:
		d.awaitAWS(group, fmt.Sprintf("it has %d of %s ready for pods", d.plan.NewNodes, report.Count(desired, "node")))
	case w.cramped:
		d.block(report.Blocker{Subject: group, Cause: report.Misfit, Reason: fmt.Sprintf(
			"it may not grow past %s now; if the pods need more, raise %s or drain.maxExtraNodes",
			report.Count(desired, "node"), d.roll.kind().SizeInput)})
	case len(w.waiting) == 0:
		d.awaitAWS(group, "it has no room to grow, because old instances that cannot be removed count against drain.maxExtraNodes")
	}
	if w.growth > 0 {
		d.plan.Grow = desired + w.growth
		d.awaitAWS(group, "it has yet to grow to "+report.Count(d.plan.Grow, "node"))
	}
}

// instancesToEnd keeps as many drained nodes as the limit has room for, for the soak and a quick rollback.
func (d *decision) instancesToEnd(w wave) int {
	switch pauseIsNear := d.admission.quota <= w.awaitingTurn && len(w.waiting) > 0; {
	case w.cramped, d.roll.HasNoSpare():
		return len(w.drained)
	case pauseIsNear: // no other node needs the room
		return 0
	}
	old, ending := d.oldInstances()
	room := d.roll.Limit.Peak - old + len(ending)
	return max(len(d.old)-d.roll.Limit.Extra, d.roll.Size-room)
}

// fillExtraSlots chooses a node for each extra one that stands ready.
func (d *decision) fillExtraSlots(w wave, candidates []*snapshot.Node) []*snapshot.Node {
	occupied := w.draining + len(w.drained) + len(w.ending) + w.growth
	lastFew := w.sized && Enough(d.plan.NewNodes, d.roll.New.Desired)
	if w.starting > 0 && !lastFew && !d.canRescueANode(w.waiting) {
		occupied += w.starting
	}
	free := min(d.roll.Limit.Extra-occupied, d.admission.quota-w.awaitingTurn)
	if free <= 0 || w.cramped {
		return nil
	}
	return d.nextToEnd(candidates, free)
}

// borrowSlots chooses as many nodes as the workloads can do without, once the last wave has made them whole.
// A rescue waits for no workload, and a node that it finds nothing serving on costs no slot. The last wave may need its room.
func (d *decision) borrowSlots(w wave, candidates []*snapshot.Node) (chosen []*snapshot.Node) {
	busy := w.underWay() || w.draining+w.starting > 0
	if len(w.waiting) == 0 || !slices.ContainsFunc(w.waiting, d.givenUp) && (busy || !d.workloadsAreWhole()) {
		return nil
	}
	serves := func(p *snapshot.Pod) bool { return p.Movable() && p.Serving() }
	slots := min(d.roll.Pace(d.plan.OldNodes), d.admission.quota)
	if busy {
		slots = 0
	}
	// Another roll of this run may be counting on the same room, and on the same workloads.
	beside := slices.DeleteFunc(slices.Clone(d.cluster.Nodes), func(n *snapshot.Node) bool { return !d.memory.cordoning[n.Name] || d.roll.retires(n) })
	var obstacles []report.Blocker
	for _, n := range d.nextToEnd(candidates, len(candidates)) {
		costs := !d.givenUp(n) || slices.ContainsFunc(snapshot.ByName(n.Pods), serves)
		if costs && slots <= 0 {
			continue
		}
		if in := d.shortageOf(append(slices.Concat(beside, chosen), n)).obstacles(d.view, true); len(in) > 0 {
			obstacles = append(obstacles, in...)
			continue
		}
		if chosen = append(chosen, n); costs {
			slots--
		}
	}
	if len(chosen) == 0 {
		d.plan.Blockers = append(d.plan.Blockers, obstacles...)
	}
	return chosen
}

// goesOnWhileStarting reports whether the roll need not wait for so many new nodes that are on their way.
func (d *decision) goesOnWhileStarting(starting int) bool {
	switch {
	case !d.roll.InWaves():
		return false
	case d.roll.HasNoSpare(): // the first wave begins with no new node, and any wave ends that has begun
		return d.roll.New.Desired == 0 || starting > 0 && d.currentWave().underWay()
	}
	proven, last := d.roll.countEnded(d.roll.Old) > 0, d.plan.Drained == d.plan.OldNodes
	return proven && !last && starting > 0 && starting < d.roll.Limit.Extra
}

// mayAwaitANode reports whether a pod may be Pending until a wave with no spare node has ended.
func (d *decision) mayAwaitANode() bool {
	if !d.roll.HasNoSpare() || d.roll.New == nil {
		return false
	}
	w := d.currentWave()
	return w.underWay() || w.starting > 0 || slices.ContainsFunc(d.moved(), d.isShort)
}

// hasChosenWave reports whether nodes are cordoned for one. Until they have been replaced, the room that is left says nothing of the next.
func (d *decision) hasChosenWave() bool { return d.roll.New != nil && d.currentWave().draining > 0 }

// aNodeIsComing reports whether one that pods may be waiting for needs no more moves to come.
func (d *decision) aNodeIsComing() bool {
	if !d.roll.HasNoSpare() || d.roll.New == nil {
		return false
	}
	w := d.currentWave()
	return len(w.drained)+len(w.ending)+w.growth+w.starting > 0
}

// isEmptied reports whether the successor is sound, but has lost the extra nodes that its waves need, as it can in a rollback.
func (v *view) isEmptied() bool {
	s := v.roll.New
	needsNodes := v.roll.InWaves() && !v.roll.HasNoSpare() && v.roll.Size > 0
	isSound := v.roll.Unread == nil && s != nil && s.Trouble == ""
	return needsNodes && isSound && s.Desired == 0
}

// refillSuccessor gives such a one nodes. A rescue does not wait for room, which only a new node could free.
func (d *decision) refillSuccessor() {
	if d.isEmptied() {
		d.plan.Grow = max(d.nextSize(false), min(len(d.givenUpGroups()), 1))
	}
}

// nextSize goes past the planned size, within the peak, only for pods that fit nowhere.
func (v *view) nextSize(cramped bool) int {
	wanted := v.roll.Size
	if cramped {
		wanted = max(wanted, min(v.roll.New.Desired+1, v.roll.Limit.Max))
	}
	old, _ := v.oldInstances()
	return min(wanted, v.roll.Limit.Peak-old-len(v.roll.New.Ending))
}

// oldInstances counts those that an autoscaler has asked for as well, and those that a lifecycle hook still keeps.
func (v *view) oldInstances() (instances int, ending []string) {
	for _, g := range v.roll.Old {
		instances, ending = instances+max(len(g.Instances), g.Desired+len(g.Ending)), append(ending, g.Ending...)
	}
	return instances, ending
}
