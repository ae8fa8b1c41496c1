package drain

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/fit"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// waves is the part of a decision that trades old nodes for new ones, a few at a time. A wave is
// the old nodes that are cordoned. They are drained like any others, then removed, and the new group grows.
type waves struct{ *decision }

func notRemoved(nodes []*snapshot.Node, groups Groups) []*snapshot.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *snapshot.Node) bool {
		return n.Leaving && slices.ContainsFunc(groups.All(), func(g snapshot.Group) bool { return g.Name == n.Group && g.Removed(n.Object) })
	})
}

// removed counts the instances of earlier waves, by how far the old groups have shrunk. One that AWS never launched is none.
func removed(roll Roll) int {
	count := roll.Waves.Old
	for _, g := range roll.Old {
		count -= g.Desired
	}
	return max(0, count)
}

// discourage stands in for a cordon, under which no pod could start until the new group had room.
func (d waves) discourage(n *snapshot.Node) {
	if snapshot.HasTaint(n.Object, snapshot.WaitingTaint) && n.ScaleDownDisabled {
		d.plan.Cordoned++
		return
	}
	d.mark(n, Mark{Waits: n.Object, Best: turns(d).bestOf(n), DisableScaleDown: !n.ScaleDownDisabled})
}

// advance does the next thing between two waves, and reports whether the new group has its size.
func (d waves) advance() (sized bool) {
	var drained []Removal
	var waiting []*snapshot.Node
	for _, n := range d.old {
		switch {
		case !n.Leaving:
			waiting = append(waiting, n)
		case n.TurnOver() && d.removable(n):
			drained = append(drained, Removal{n.Name, n.Group, n.Instance})
		}
	}
	draining := slices.ContainsFunc(d.old, func(n *snapshot.Node) bool { return n.Leaving && (n.InTurn() || turns(d).needsTurn(n)) })
	cramped := d.blockedBy(report.Misfit)
	sized = d.roll.New.Desired >= d.roll.Waves.Size
	instances, ending := d.oldInstances()
	switch size := d.nextSize(instances, cramped); {
	case d.plan.Paused, draining && !cramped:
	case sized && !cramped && len(waiting) == 0: // the last wave stays, for the soak and a quick way back
	case len(drained) > 0 && d.untargeted() != "":
		d.await("group "+d.roll.New.Name, "none of its instances is healthy in "+d.untargeted()+", so the drained ones stay")
	case len(drained) > 0:
		if d.handDownBest() {
			d.plan.Remove = drained
		}
		d.await("node "+drained[0].Node, "its instance has yet to be terminated")
	case len(ending) > 0:
		d.await("instance "+ending[0], "it is still terminating, and counts against drain.maxExtraNodes")
	case size > d.roll.New.Desired:
		d.plan.Grow = size
		d.await("group "+d.roll.New.Name, "it has yet to grow to "+report.Count(size, "node"))
	case cramped:
		d.block(report.Blocker{Subject: "group " + d.roll.New.Name, Cause: report.Misfit, Reason: fmt.Sprintf(
			"it may not grow past %s now; if the pods need more, raise %s or drain.maxExtraNodes", report.Count(d.roll.New.Desired, "node"), d.roll.sizeInput())})
	case len(waiting) > 0:
		d.cordonNext(waiting)
	default:
		d.await("group "+d.roll.New.Name, "it has no room to grow, because old instances that cannot be removed count against drain.maxExtraNodes")
	}
	return sized
}

// emptied reports whether the new group is sound, but has lost all its nodes, as it can in a rollback.
func (d waves) emptied() bool {
	s := d.roll.New
	return d.roll.Waves != nil && d.roll.Waves.Size > 0 && d.roll.Unread == nil && s != nil && s.Desired == 0 && s.Trouble == ""
}

// regrow gives an emptied group its first nodes, since no wave can begin without them.
func (d waves) regrow() {
	if d.emptied() {
		instances, _ := d.oldInstances()
		d.plan.Grow = max(0, d.nextSize(instances, false))
	}
}

// handDownBest has the new nodes record what the turns that are about to go knew, and reports whether they all have.
func (d waves) handDownBest() (done bool) {
	done = true
	for _, n := range d.new {
		bests := turns(d).bestOf(n)
		maps.Copy(bests, n.Best)
		if len(bests) > len(n.Best) {
			d.mark(n, Mark{Best: bests})
			done = false
		}
	}
	return done
}

func (d waves) await(subject, reason string) {
	d.block(report.Blocker{Subject: subject, Cause: report.Resizing, Reason: reason})
}

func (d waves) blockedBy(cause report.Cause) bool {
	return slices.ContainsFunc(d.plan.Blockers, func(b report.Blocker) bool { return b.Cause == cause })
}

// removable is false for a node with a pod that a drain leaves behind, unless that one is ending anyway.
func (d waves) removable(n *snapshot.Node) bool {
	for _, p := range n.Pods {
		if p.Movable() && (!p.Terminating() || d.exempt(p) == "") {
			return false
		}
	}
	return n.Instance != ""
}

// oldInstances counts those that an autoscaler has asked for as well, and those that a hook still holds.
func (d waves) oldInstances() (instances int, ending []string) {
	for _, g := range d.roll.Old {
		instances, ending = instances+max(len(g.Instances), g.Desired+len(g.Ending)), append(ending, g.Ending...)
	}
	return instances, ending
}

// nextSize goes past the planned size, within the peak, only for pods that fit nowhere.
func (d waves) nextSize(oldInstances int, cramped bool) int {
	wanted := d.roll.Waves.Size
	if cramped {
		wanted = max(wanted, min(d.roll.New.Desired+1, d.roll.Waves.Max))
	}
	return min(wanted, d.roll.Waves.Peak()-oldInstances-len(d.roll.New.Ending))
}

// cordonNext chooses a wave: nodes whose pods fit on the new ones, in the zones where those have come up.
func (d waves) cordonNext(waiting []*snapshot.Node) {
	count := d.roll.Waves.Extra
	if left, pauses := turns(d).beforePause(); pauses {
		count = min(count, left)
	}
	room := fit.NewRoom(d.cluster, slices.DeleteFunc(open(d.cluster.Nodes, d.roll), func(n *snapshot.Node) bool { return d.roll.IsOld(n.Group) }), fit.Growth{})
	vacant, reluctance := map[string]int{}, map[*snapshot.Node]int{}
	for _, n := range d.new {
		if n.Movable == 0 {
			vacant[zoneOf(n)]++
		}
	}
	for _, n := range waiting {
		reluctance[n] = d.reluctance(n, room.Fresh())
	}
	rank := func(n *snapshot.Node) int {
		if vacant[zoneOf(n)] > 0 {
			return 2 * reluctance[n]
		}
		return 2*reluctance[n] + 1
	}
	for ; count > 0 && len(waiting) > 0; count-- {
		n := slices.MinFunc(waiting, func(a, b *snapshot.Node) int { return rank(a) - rank(b) })
		waiting = slices.DeleteFunc(waiting, func(other *snapshot.Node) bool { return other == n })
		vacant[zoneOf(n)]--
		d.mark(n, Mark{Cordon: cordonFor(n)})
	}
}

// reluctance orders nodes as turns.next does, but for putting those whose pods would not fit further back.
func (d waves) reluctance(n *snapshot.Node, room *fit.Room) int {
	pods, _ := d.podsToMove(n)
	switch {
	case slices.ContainsFunc(d.roll.New.Balancers, lacksTargets) && d.holdsUntriedTarget(n): // no new target can be healthy before such a pod has moved
		return -1
	case turns(d).holdsAPod(n):
		return 4
	case slices.ContainsFunc(pods, func(p *snapshot.Pod) bool { return p.Replaced() && !room.Take(p) }):
		return 3
	case len(pods) == 0 && d.roll.PauseAfter != nil:
		return 2
	case n.Group == d.roll.Old[0].Name:
		return 1
	}
	return 0
}

func zoneOf(n *snapshot.Node) string { return n.Object.Labels[corev1.LabelTopologyZone] }
