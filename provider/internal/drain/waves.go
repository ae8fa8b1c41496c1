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

// InWaves trades old nodes for new ones, in as many slots as there are extra nodes. In each slot an old node is
// cordoned and drained, its instance ends, and a new one starts. No slot waits for another.
type InWaves struct{ lineage.Waves }

// Traits implements Strategy.
func (w InWaves) Traits() Traits {
	return Traits{KeepsOldNodesOpen: true, Resizes: true, Min: w.Min, Max: w.Max}
}

// Reversed grows the old group to the size that it had, within the same peak.
func (w InWaves) Reversed() Strategy {
	return StrategyFor(&lineage.Waves{Size: w.Before, Before: w.Waves.Peak() - w.Extra, Extra: w.Extra, Min: w.Min, Max: w.Max})
}

// Peak implements Strategy.
func (w InWaves) Peak(old, _ int) int { return max(w.Waves.Peak(), old+w.Extra) }

// Summary implements Strategy.
func (w InWaves) Summary() []string {
	return []string{fmt.Sprintf("  Waves: %d, of up to %s. %s", w.rounds(1), report.Count(w.Extra, "node"), needsScalingActions())}
}

func needsScalingActions() string {
	return "They need the IAM actions " + strings.Join(cloud.ScalingActions(), ", ") + "."
}

func (w InWaves) rounds(int) int { return (w.Old + w.Extra - 1) / w.Extra }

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

// goesOnWhileStarting is false until the first new nodes have proven the group, and for the last, which end the roll.
func (w InWaves) goesOnWhileStarting(d *decision, starting int) bool {
	return starting > 0 && starting < w.Extra && w.countEnded(d.roll.Groups) > 0 && d.plan.Drained < d.plan.OldNodes
}

func (InWaves) mayRest(*decision) bool { return true }

// resize moves each slot on. The last drained nodes stay, for the soak and a quick way back.
func (w InWaves) resize(d *decision) (sized bool) {
	t := w.survey(d)
	if d.admission.resting {
		return t.sized
	}
	quota := d.admission.quota - t.awaitingTurn
	old, ending := oldInstances(d.roll.Groups)
	surplus := max(len(d.old)-w.Extra, w.Size-(w.Waves.Peak()-old+len(ending)))
	switch {
	case t.cramped:
		surplus = len(t.drained)
	case quota <= 0 && len(t.waiting) > 0: // a pause is near, and no other node needs the room
		surplus = 0
	}
	t.resize(d, surplus)

	occupied := t.draining + len(t.drained) + len(t.ending) + max(0, t.size-d.roll.New.Desired)
	lastFew := t.sized && Enough(d.plan.NewNodes, d.roll.New.Desired)
	if !lastFew && (!d.policy.Reversed || t.starting > 0 && !d.anyFits(t.waiting)) {
		occupied += t.starting
	}
	if free := min(w.Extra-occupied, quota); free > 0 && !t.cramped {
		for _, n := range d.nextToEnd(slices.DeleteFunc(t.waiting, func(n *snapshot.Node) bool { return !d.inZone(n) }), free) {
			d.choose(n)
		}
	}
	return t.sized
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
