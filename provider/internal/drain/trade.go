package drain

import (
	"fmt"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// trade is where a roll stands that ends old instances and launches new ones as it goes.
type trade struct {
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
	// size is what the new group can have now, on its way to finalSize. sized is true once it has that.
	size, finalSize int
	sized           bool
}

func (w InWaves) survey(d *decision) trade {
	successor := d.roll.New
	t := trade{finalSize: w.Size, sized: successor.Desired >= w.Size, starting: d.startingNewNodes()}
	for _, n := range d.old {
		switch {
		case !d.strategy.isDue(d.view, n):
			t.waiting = append(t.waiting, n)
		case d.needsTurn(n):
			t.draining, t.awaitingTurn = t.draining+1, t.awaitingTurn+1
		case n.InTurn() || !d.isClear(n):
			t.draining++
		case d.removable(n):
			t.drained = append(t.drained, Removal{n.Name, n.Group, n.Instance})
		}
	}
	if d.policy.Reversed && !t.sized {
		t.drained = append(d.neverJoined(), t.drained...)
	}
	_, t.ending = oldInstances(d.roll.Groups)
	t.ending = append(t.ending, successor.Ending...)
	t.cramped = slices.ContainsFunc(d.plan.Blockers, func(b report.Blocker) bool { return b.Cause == report.Misfit })
	t.size = w.nextSize(d.roll.Groups, t.cramped && t.starting == 0 && len(t.drained)+len(t.ending) == 0)
	return t
}

// neverJoined lists the instances of the old groups that are no nodes. On the way back, they hold room that the other group needs.
func (v *view) neverJoined() (instances []Removal) {
	for _, g := range v.roll.Old {
		for _, id := range g.Instances {
			if !slices.Contains(g.Ending, id) && !slices.ContainsFunc(v.cluster.NodesOf(g), func(n *snapshot.Node) bool { return n.Instance == id }) {
				instances = append(instances, Removal{Group: g.Name, Instance: id})
			}
		}
	}
	return instances
}

// resize has up to so many of the drained instances ended, and grows the new group into the room that there is. It names what the roll waits for.
func (t trade) resize(d *decision, toEnd int) {
	group, desired := "group "+d.roll.New.Name, d.roll.New.Desired
	switch toEnd = min(toEnd, len(t.drained)); {
	case toEnd > 0 && d.untargeted() != "":
		d.awaitAWS(group, "none of its instances is healthy in "+d.untargeted()+", so the drained ones stay")
	case toEnd > 0:
		d.plan.Remove = t.drained[:toEnd]
		d.awaitAWS("instance "+t.drained[0].Instance, "it is drained, and has yet to be terminated")
	case t.draining > 0 && !t.cramped, t.size > desired, t.sized && !t.cramped && len(t.waiting) == 0:
	case len(t.ending) > 0:
		d.awaitAWS("instance "+t.ending[0], "it is still terminating, and counts against drain.maxExtraNodes")
	case t.starting > 0:
		d.awaitAWS(group, fmt.Sprintf("it has %d of %s ready for pods", d.plan.NewNodes, report.Count(desired, "node")))
	case t.cramped:
		d.block(report.Blocker{Subject: group, Cause: report.Misfit, Reason: fmt.Sprintf(
			"it may not grow past %s now; if the pods need more, raise %s or drain.maxExtraNodes", report.Count(desired, "node"), d.roll.kind().SizeInput)})
	case len(t.waiting) == 0:
		d.awaitAWS(group, "it has no room to grow, because old instances that cannot be removed count against drain.maxExtraNodes")
	}
	if t.size > desired {
		d.plan.Grow, d.plan.FinalSize = t.size, t.finalSize
		d.awaitAWS(group, "it has yet to grow to "+report.Count(t.size, "node"))
	}
}

// nextSize goes past the planned size, within the peak, only for pods that fit nowhere.
func (w InWaves) nextSize(groups Groups, cramped bool) int {
	wanted := w.Size
	if cramped {
		wanted = max(wanted, min(groups.New.Desired+1, w.Max))
	}
	old, _ := oldInstances(groups)
	return min(wanted, w.Waves.Peak()-old-len(groups.New.Ending))
}

// oldInstances counts those that an autoscaler has asked for as well, and those that a hook still holds.
func oldInstances(groups Groups) (instances int, ending []string) {
	for _, g := range groups.Old {
		instances, ending = instances+max(len(g.Instances), g.Desired+len(g.Ending)), append(ending, g.Ending...)
	}
	return instances, ending
}

// choose makes a node due.
func (d *decision) choose(n *snapshot.Node) {
	if !n.Leaving {
		d.mark(n, Mark{Cordon: cordonFor(n)})
		return
	}
	d.plan.chosen, d.recheck = append(d.plan.chosen, n.Name), d.now
}

func (d *decision) awaitAWS(subject, reason string) {
	d.block(report.Blocker{Subject: subject, Cause: report.Resizing, Reason: reason})
}

// removable is false for a node with a pod that a drain leaves behind, unless that one is ending anyway.
func (v *view) removable(n *snapshot.Node) bool {
	for _, p := range n.Pods {
		if p.Movable() && (!p.Terminating() || v.exempt(p) == "") {
			return false
		}
	}
	return n.Instance != ""
}
