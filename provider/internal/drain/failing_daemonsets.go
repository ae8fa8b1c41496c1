package drain

import (
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// requiredDaemonSets lists those that every new node must have Ready.
func (v *view) requiredDaemonSets() []snapshot.Workload {
	return slices.DeleteFunc(v.baseline.workingDaemonSets(v.cluster), v.failsAsBefore)
}

// failsAsBefore reports whether a DaemonSet fails on old nodes too, and so says nothing against the new ones. That holds
// if it fails on half of them, if it fails on no greater a share of the new nodes, or if drain.evictHeldPods names it.
func (v *view) failsAsBefore(w snapshot.Workload) bool {
	var failing int
	for _, p := range v.cluster.Unready[w.Namespace] {
		if p.Workload == w && p.Node.Group == v.baseline.Name && p.Node.Ready && !p.Terminating() && v.due(unreadySince(p).Add(longestBlip)) {
			failing++
		}
	}
	if failing == 0 {
		return false
	}
	working := countFunc(v.baseline.nodes, func(n *snapshot.Node) bool { return n.DaemonSets[w].Ready > 0 })
	lacking := countFunc(v.new, func(n *snapshot.Node) bool { return n.DaemonSets[w].Ready == 0 })
	share := (failing*len(v.new) + failing + working - 1) / (failing + working) // rounded up
	return failing >= working || lacking <= share && lacking < len(v.new) || v.roll.accepts(w.Namespace, w.Name)
}
