package drain

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// InWaves trades old nodes for new ones, a few at a time. A wave is the old nodes that
// are cordoned. They are drained like any others, then removed, and the new group grows.
type InWaves struct{ lineage.Waves }

// Traits implements Strategy.
func (w InWaves) Traits() Traits {
	return Traits{KeepsOldNodesOpen: true, Resizes: true, Min: w.Min, Max: w.Max}
}

// Reversed grows the old group to the size that it had, within the same peak.
func (w InWaves) Reversed() Strategy {
	return InWaves{lineage.Waves{Size: w.Before, Before: w.Waves.Peak() - w.Extra, Extra: w.Extra, Min: w.Min, Max: w.Max}}
}

// Peak implements Strategy.
func (w InWaves) Peak(old, _ int) int { return max(w.Waves.Peak(), old+w.Extra) }

// Summary implements Strategy.
func (w InWaves) Summary() []string {
	return []string{fmt.Sprintf("  Waves: %d, of up to %s. They need the IAM actions %s.",
		w.Count(), report.Count(w.Extra, "node"), strings.Join(cloud.ScalingActions(), ", "))}
}

func (w InWaves) on(*snapshot.Cluster, Roll) Strategy { return w }

func (InWaves) retires(*corev1.Node) bool { return true }

func (InWaves) ended(groups Groups, n *snapshot.Node) bool { return groups.removed(n) }

// countEnded goes by how far the old groups have shrunk. An instance that AWS never launched is none.
func (w InWaves) countEnded(groups Groups) int {
	count := w.Old
	for _, g := range groups.Old {
		count -= g.Desired
	}
	return max(0, count)
}

func (w InWaves) isDue(v *view, n *snapshot.Node) bool {
	if v.policy.Reversed { // which has cordoned them all
		return n.Turn != nil || v.memory.chosen[n.Name] || v.roll.New.Desired >= w.Size
	}
	return n.Leaving || v.memory.cordoning[n.Name]
}

// resize does the next thing between two waves.
func (w InWaves) resize(d *decision) (sized bool) {
	var drained []Removal
	var waiting []*snapshot.Node
	for _, n := range d.old {
		switch {
		case !d.mayDrain(n):
			waiting = append(waiting, n)
		case n.TurnOver() && d.removable(n) && d.isClear(n):
			drained = append(drained, Removal{n.Name, n.Group, n.Instance})
		}
	}
	successor := d.roll.New
	draining := slices.ContainsFunc(d.old, func(n *snapshot.Node) bool { return d.mayDrain(n) && (n.InTurn() || d.needsTurn(n) || !d.isClear(n)) })
	cramped := slices.ContainsFunc(d.plan.Blockers, func(b report.Blocker) bool { return b.Cause == report.Misfit })
	// Only the way back goes on while nodes have yet to join.
	joining := d.policy.Reversed && d.plan.NewNodes < successor.Desired
	sized = successor.Desired >= w.Size
	_, ending := oldInstances(d.roll.Groups)
	switch size := w.nextSize(d.roll.Groups, cramped && !joining); {
	case d.admission.resting, draining && !cramped:
	case sized && !cramped && len(waiting) == 0: // the last wave stays, for the soak and a quick way back
	case len(drained) > 0 && d.untargeted() != "":
		d.awaitAWS("group "+successor.Name, "none of its instances is healthy in "+d.untargeted()+", so the drained ones stay")
	case len(drained) > 0:
		d.plan.Remove = drained
		d.awaitAWS("node "+drained[0].Node, "its instance has yet to be terminated")
	case len(ending) > 0:
		d.awaitAWS("instance "+ending[0], "it is still terminating, and counts against drain.maxExtraNodes")
	case size > successor.Desired:
		d.plan.Grow, d.plan.FinalSize = size, w.Size
		d.awaitAWS("group "+successor.Name, "it has yet to grow to "+report.Count(size, "node"))
	case joining && (cramped || len(waiting) > 0 && !d.anyFits(waiting)):
		d.awaitAWS("group "+successor.Name, fmt.Sprintf("it has %d of %s ready for pods", d.plan.NewNodes, report.Count(successor.Desired, "node")))
	case cramped:
		d.block(report.Blocker{Subject: "group " + successor.Name, Cause: report.Misfit, Reason: fmt.Sprintf(
			"it may not grow past %s now; if the pods need more, raise %s or drain.maxExtraNodes", report.Count(successor.Desired, "node"), d.roll.kind().SizeInput)})
	case len(waiting) > 0:
		waiting = slices.DeleteFunc(waiting, func(n *snapshot.Node) bool { return !d.inZone(n) })
		for _, n := range d.nextToEnd(waiting, min(w.Extra, d.admission.quota)) {
			d.choose(n)
		}
	default:
		d.awaitAWS("group "+successor.Name, "it has no room to grow, because old instances that cannot be removed count against drain.maxExtraNodes")
	}
	return sized
}

// emptied reports whether the new group is sound, but has lost all its nodes, as it can in a rollback.
func (w InWaves) emptied(v *view) bool {
	s := v.roll.New
	return w.Size > 0 && v.roll.Unread == nil && s != nil && s.Desired == 0 && s.Trouble == ""
}

// revive is needed because no wave can begin without a new node.
func (w InWaves) revive(d *decision) {
	if !w.emptied(d.view) {
		return
	}
	least := 0
	// The way back does not wait for room. Nor would any come while an earlier attempt holds it, which only a new node can drain.
	if d.policy.Reversed || len(d.roll.Old) > 1 {
		least = 1
	}
	d.plan.Grow, d.plan.FinalSize = max(least, w.nextSize(d.roll.Groups, false)), w.Size
}

func (w InWaves) whyEmpty(v *view) string {
	if w.emptied(v) {
		return "has no node left, and grows once drain.maxExtraNodes leaves it room"
	}
	return ""
}

func (InWaves) obstacle(p *snapshot.Pod) string {
	if followsGroupName(p) {
		return "it selects its group by name, so it cannot roll in waves: all its pods would need the new group at once. " +
			"Select by a label of your own, or remove drain.maxExtraNodes"
	}
	return ""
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

// choose puts a node in the next wave.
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
