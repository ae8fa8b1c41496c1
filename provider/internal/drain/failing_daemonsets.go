package drain

import (
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Share is on how many old nodes a DaemonSet failed, and on how many it worked. As JSON it is part of the state format.
type Share struct {
	Failing int `json:"failing"`
	Working int `json:"working"`
}

// requiredDaemonSets lists those that every new node must have Ready.
func (v *view) requiredDaemonSets() []snapshot.Workload {
	return slices.DeleteFunc(v.baseline.workingDaemonSets(v.cluster), v.failsAsBefore)
}

// failsAsBefore reports whether a DaemonSet fails on old nodes too, and so says nothing against the new ones. That holds
// if it fails on half of them, if it fails on no greater a share of the new nodes, or if drain.evictHeldPods names it.
func (v *view) failsAsBefore(w snapshot.Workload) bool {
	old := v.shareOnOldNodes(w)
	if old.Failing == 0 {
		return false
	}
	lacking := countFunc(v.new, func(n *snapshot.Node) bool { return n.DaemonSets[w].Ready == 0 })
	all := old.Failing + old.Working
	asMany := (old.Failing*len(v.new) + all - 1) / all // rounded up
	return old.Failing >= old.Working || lacking <= asMany && lacking < len(v.new) || v.roll.accepts(w.Namespace, w.Name)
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
	for _, w := range v.baseline.workingDaemonSets(v.cluster) {
		if share := v.shareOnOldNodes(w); share != l.DaemonSets[w] && !v.roll.Back {
			if l.DaemonSets == nil {
				l.DaemonSets = map[snapshot.Workload]Share{}
			}
			l.DaemonSets[w] = share
			l.Version++
		}
	}
}
