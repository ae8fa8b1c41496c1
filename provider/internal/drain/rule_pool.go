package drain

import (
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// poolRule keeps the floor of a pool. The budget's controller counts only the members that have a pod,
// so once one is lost, it would let the next go as well.
func poolRule(v *view, move Move) verdict {
	p := move.Pod
	pool, pooled := v.poolOf(p)
	if !pooled || move.How == Surge || !p.Serving() || p.Surged {
		return verdict{}
	}
	t := v.tally(pool)
	if v.memory.mayGo(p) {
		t = t.beforeAsking(p)
	}
	if down := t.best - t.ready - t.surged; down > 0 && down >= v.cluster.PoolBudget(pool).Spares(t.best) {
		return wait(report.Replacement, pool.String()+" can spare no more: "+t.shortfall())
	}
	return verdict{}
}

// poolOf returns the pool that a pod is a member of. One that a turn has recorded stays a pool when only one member is left.
func (v *view) poolOf(p *snapshot.Pod) (pool snapshot.Workload, pooled bool) {
	if !p.Replaced() || !v.cluster.IsSoleMember(p) {
		return pool, false
	}
	budgets := v.cluster.BudgetsCovering(p)
	if len(budgets) != 1 {
		return pool, false
	}
	pool = budgets[0].Pool()
	if _, known := v.pools[pool]; !known {
		members := snapshot.ByName(v.cluster.PodsOf(pool))
		_, recorded := v.promised[pool]
		v.pools[pool] = recorded || len(members) > 1 && countFunc(members, v.cluster.IsSoleMember) == len(members)
	}
	return pool, v.pools[pool]
}

// disturbedBy lists the workloads that have to be whole again after a pod has moved.
func (v *view) disturbedBy(p *snapshot.Pod) (workloads []snapshot.Workload) {
	pool, pooled := v.poolOf(p)
	if pooled {
		workloads = append(workloads, pool)
	}
	if !pooled || p.Workload.Watched() { // else its replacement may have another owner
		workloads = append(workloads, p.Workload)
	}
	if leader := v.cluster.Leader(p.Workload); leader != nil && leader.Replaced() {
		workloads = append(workloads, leader.Workload)
	}
	return append(workloads, v.cluster.Led(p)...)
}
