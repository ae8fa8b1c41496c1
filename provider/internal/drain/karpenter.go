package drain

import (
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/fit"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Karpenter launches a node only for a pod that is Pending. Until one of its nodes shows that it can, one pod goes that can be spared.

// callForNode is for a pod that fits on no node. It returns false if no NodePool would have it either.
func (v *view) callForNode(move Move, preview bool) (said verdict, called bool) {
	p := move.Pod
	pool := fit.NodePoolFor(v.cluster, p)
	if pool == nil {
		return verdict{}, false
	}
	said = wait(report.Room, "it has nowhere to go until the NodePool "+pool.Name+" has launched a node")
	onItsWay := func(w snapshot.Workload) bool {
		t := v.tally(w)
		return t.ready < t.best && len(v.onTheirWay(w)) > 0
	}
	switch {
	case !preview && !v.memory.mayGo(p) && slices.ContainsFunc(sortedWorkloads(v.promised), onItsWay):
		return said, true
	case v.maySurge(p):
		return verdict{instead: new(v.surge(p))}, true
	case v.tallyFor(p).ready > 1:
		return verdict{}, true
	}
	if said.place = (&fit.Finding{Awaits: v.sparePod()}); said.place.Awaits == nil {
		return wait(report.Misfit, "the NodePool "+pool.Name+" launches a node only for a Pending pod, and no workload can spare one"), true
	}
	if preview {
		return verdict{}, true
	}
	return said, true
}

func (v *view) maySurge(p *snapshot.Pod) bool {
	return p.Serving() && canSurge(v.cluster, p) && !v.roll.NoSurge &&
		v.cluster.QuotaWithoutRoom(p, 1) == "" && v.memory.surgeRefusals[p.Workload] == ""
}

// sparePod returns a pod on the old nodes whose move would call for a node, or nil.
func (v *view) sparePod() *snapshot.Pod {
	room := v.roomOffOldNodes()
	for _, n := range v.old {
		pods, _ := v.podsToMove(n)
		for _, p := range pods {
			held, _ := heldBy(p, v.roll.Options, v.now)
			spare := v.maySurge(p) || p.Serving() && v.tally(p.Workload).ready > 1 && allowsOne(v.cluster.BudgetsOf(p))
			if spare && p.Replaced() && held == "" && fit.NodePoolFor(v.cluster, p) != nil && !room.Fresh().Take(p) {
				return p
			}
		}
	}
	return nil
}

// karpenterStays reports whether nodes may yet be launched when the old ones have gone. NodePools that cannot be read may be there.
func (v *view) karpenterStays() bool {
	c := v.cluster
	stays := func(p *snapshot.Pod) bool { return p.Serving() && !p.Node.Leaving && !v.roll.retires(p.Node) }
	runs := slices.ContainsFunc(c.KarpenterPods(), stays)
	return runs && c.NodePoolsUnread != nil || slices.ContainsFunc(c.NodePools, func(pool *snapshot.NodePool) bool {
		return pool.CanLaunch(nil) && (runs || pool.RunByEKS())
	})
}

// unreadNodePools adds to the reason why a pod fits nowhere.
func (v *view) unreadNodePools() string {
	if v.cluster.NodePoolsUnread == nil || len(v.cluster.KarpenterPods()) == 0 {
		return ""
	}
	return "; Karpenter might launch one, but its NodePools could not be listed (allow `list` on nodepools.karpenter.sh)"
}
