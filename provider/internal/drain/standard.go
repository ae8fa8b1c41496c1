package drain

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Share is on how many old nodes a DaemonSet failed, and on how many it worked. As JSON it is part of the state format.
type Share struct {
	Failing int `json:"failing"`
	Working int `json:"working"`
}

// excuses reports whether a fault of so many new nodes says nothing against them. That holds if half
// of the old nodes have it too, or no smaller a share of them.
func (old Share) excuses(failing, nodes int) bool {
	if old.Failing == 0 {
		return false
	}
	all := old.Failing + old.Working
	asMany := (old.Failing*nodes + all - 1) / all // rounded up
	return old.Failing >= old.Working || failing <= asMany && failing < nodes
}

// standard is what the old nodes show that every new one must meet. The zero value asks nothing.
type standard struct {
	// daemonSets must be Ready on it, and conditions must not be False.
	daemonSets []snapshot.Workload
	conditions []corev1.NodeConditionType
}

func (v *view) standard() standard {
	if v.roll.New != nil && v.roll.New.Kept { // it is the measure of the others
		return standard{}
	}
	s := standard{daemonSets: slices.DeleteFunc(v.baseline.workingDaemonSets(v.cluster), v.failsAsBefore)}
	for _, n := range v.new {
		for _, condition := range n.Failing {
			if !slices.Contains(s.conditions, condition) && !v.isFalseAsBefore(condition) {
				s.conditions = append(s.conditions, condition)
			}
		}
	}
	return s
}

func (v *view) isFalseAsBefore(condition corev1.NodeConditionType) bool {
	fails := func(n *snapshot.Node) bool { return slices.Contains(n.Failing, condition) }
	old := countFunc(v.baseline.nodes, fails)
	return Share{old, len(v.baseline.nodes) - old}.excuses(countFunc(v.new, fails), len(v.new))
}

// failsAsBefore is also true of a DaemonSet that fails on any old node, if drain.evictHeldPods names it.
func (v *view) failsAsBefore(w snapshot.Workload) bool {
	if v.roll.InWaves() && v.reverts() && v.failsOnCopy(w) {
		return true
	}
	old := v.shareOnOldNodes(w)
	return old.Failing > 0 && (old.excuses(v.newNodesWithout(w), len(v.new)) || v.roll.accepts(w.Namespace, w.Name))
}

// failsOnCopy goes by a revert's own nodes, which are like the old ones. Those that had the fault may have ended in an earlier roll.
func (v *view) failsOnCopy(w snapshot.Workload) bool {
	for _, p := range v.cluster.Unready[w.Namespace] {
		if p.Workload == w && v.onSuccessor(p) && v.due(unreadySince(p).Add(longUnready)) {
			return true
		}
	}
	return false
}

func (v *view) newNodesWithout(w snapshot.Workload) int {
	return countFunc(v.new, func(n *snapshot.Node) bool { return n.DaemonSets[w].Ready == 0 })
}

func (v *view) shareOnOldNodes(w snapshot.Workload) Share {
	share, recorded := v.roll.Ledger.DaemonSets[w]
	if recorded {
		return share
	}
	for _, p := range v.cluster.Unready[w.Namespace] {
		onSoundNode := p.Node.Group == v.baseline.Name && p.Node.Ready
		if p.Workload == w && onSoundNode && !p.Terminating() && v.due(unreadySince(p).Add(longestBlip)) {
			share.Failing++
		}
	}
	if share.Failing > 0 {
		share.Working = countFunc(v.baseline.nodes, func(n *snapshot.Node) bool { return n.DaemonSets[w].Ready > 0 })
	}
	return share
}

// noteDaemonSets keeps the shares, since waves end the nodes that show them.
func (l *Ledger) noteDaemonSets(v *view) {
	// An early drain deletes the ledger once it has accepted the new nodes, which must then stand in for those that have ended.
	someHaveEnded := v.roll.countEnded(v.roll.Old) > 0 || len(v.old) < len(v.new) // another plugin knows nothing of the waves
	accepted := len(l.Best) == 0 && someHaveEnded && len(v.old) == countFunc(v.old, (*snapshot.Node).TurnOver)
	for _, w := range v.baseline.workingDaemonSets(v.cluster) {
		share := v.shareOnOldNodes(w)
		if without := v.newNodesWithout(w); accepted && without > 0 {
			share = Share{without, len(v.new) - without}
		}
		if share != l.DaemonSets[w] && !v.roll.Back {
			if l.DaemonSets == nil {
				l.DaemonSets = map[snapshot.Workload]Share{}
			}
			l.DaemonSets[w] = share
			l.Version++
		}
	}
}
