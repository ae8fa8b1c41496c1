package drain

import (
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// leaderRule is for a pod that owns workloads, and for the pods of those. The loss of one may restart
// them all, so each leader counts as down, within the leaders' floor, while any of its workers is.
func leaderRule(v *view, move Move) verdict {
	p := move.Pod
	leader := v.cluster.Leader(p.Workload)
	if leader == nil && len(v.cluster.Led(p)) > 0 {
		leader = p
	}
	serves := func(p *snapshot.Pod) bool { return p.Serving() && !v.memory.mayGo(p) && !v.moving[p] }
	if leader == nil || !serves(leader) || !p.Serving() || move.How == Surge {
		return verdict{}
	}
	t := v.tally(leader.Workload)
	down, spare := max(0, t.best-t.ready-t.surged), t.step
	for _, other := range v.cluster.Workloads[leader.Workload] {
		if other != leader && serves(other) && slices.ContainsFunc(v.cluster.Led(other), v.lacksAPod) {
			down++
		}
	}
	if budgets := v.cluster.BudgetsOf(leader); len(budgets) == 1 && leader.Workload.Kind != snapshot.KindStatefulSet {
		spare = budgets[0].Spares(t.best)
	}
	if down > 0 && down >= spare {
		return wait(report.Replacement, "it belongs with "+leader.Name+", and "+leader.Workload.String()+
			" can spare no more until its other pods are Ready with all their workers")
	}
	return verdict{}
}

func (v *view) lacksAPod(w snapshot.Workload) bool {
	t := v.tally(w)
	return t.ready+t.surged < t.best
}
