package drain

import (
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// A move may cost another workload its pods, as when an operator restarts what depended on the moved one.

// lostPodsMeanwhile lists the workloads that were on the old nodes, that no turn answers for, and that have lost a pod.
// A pod that turned unready after a time does not count, or in a cluster that is never at rest no turn would end.
func (v *view) lostPodsMeanwhile(lostBy time.Time) (workloads []snapshot.Workload) {
	for _, g := range v.roll.Old {
		for w := range v.memory.residents[g.Name] {
			if _, promised := v.promised[w]; !promised && v.cluster.ReadyPods[w] < v.memory.best[w] && v.hasLostAPod(w, lostBy) {
				workloads = append(workloads, w)
			}
		}
	}
	slices.SortFunc(workloads, compareWorkloads)
	return slices.Compact(workloads)
}

func (v *view) hasLostAPod(w snapshot.Workload, lostBy time.Time) bool {
	if owner := v.cluster.Controllers[w]; owner != nil && owner.RollingOut || v.anotherDrainMoves(w) {
		return false
	}
	t := v.tally(w)
	onOldNode := func(p *snapshot.Pod) bool { return p.Node.Leaving || v.roll.retires(p.Node) }
	// Such a pod's own turn may be what mends it.
	excused := countFunc(t.unready, func(p *snapshot.Pod) bool {
		return unreadySince(p).After(lostBy) || onOldNode(p) && v.due(unreadySince(p).Add(longestBlip))
	})
	excused += countFunc(t.going, func(p *snapshot.Pod) bool { return p.Node.Unreachable })
	return v.isShort(w) && t.ready+len(t.settling)+t.surged+excused < t.best
}

// wasOnOldNodes reports whether a workload had a pod there when this drain began.
func (v *view) wasOnOldNodes(w snapshot.Workload) bool {
	return slices.ContainsFunc(v.roll.Old, func(g snapshot.Group) bool { return v.memory.residents[g.Name][w] })
}
