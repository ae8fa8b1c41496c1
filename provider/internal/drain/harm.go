package drain

import (
	"maps"
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Unready lists the workloads whose pods have left the old nodes, and are not Ready where they went.
func Unready(c *snapshot.Cluster, m *Memory, roll Roll, now time.Time) []report.Blocker {
	v := newView(c, m, roll, now)
	return v.ailing(v.unreadyAfterMove)
}

func (v *view) unreadyAfterMove(w snapshot.Workload) bool {
	t := v.tally(w)
	moved := func(p *snapshot.Pod) bool { return !v.roll.retires(p.Node) }
	return t.ready+len(t.settling) < t.best && (slices.ContainsFunc(t.unready, moved) || t.createFailure != "" && t.live() < t.best)
}

// belowFloor passes over a workload in a rollout of its own, which its strategy may take lower.
func (v *view) belowFloor(w snapshot.Workload) bool {
	if owner := v.cluster.Controllers[w]; !v.unreadyAfterMove(w) || owner != nil && owner.RollingOut {
		return false
	}
	t := v.tally(w)
	for _, p := range v.cluster.Workloads[w] {
		if budgets := v.cluster.BudgetsCovering(p); len(budgets) > 0 {
			return slices.ContainsFunc(budgets, func(b *snapshot.Budget) bool { return b.Healthy < b.Needed })
		}
	}
	return t.ready+len(t.settling) < t.best-t.step
}

// ailing puts a question to each workload that the roll has begun to move.
func (v *view) ailing(ails func(snapshot.Workload) bool) (blockers []report.Blocker) {
	moved := map[snapshot.Workload]int{}
	for _, n := range v.old {
		if n.Turn != nil {
			maps.Copy(moved, n.Turn.Best)
		}
	}
	for _, n := range v.new {
		maps.Copy(moved, n.Best) // of the turns that have gone with their nodes
	}
	for _, w := range sortedWorkloads(moved) {
		if ails(w) {
			blockers = append(blockers, report.Blocker{Subject: w.String(), Cause: report.Replacement, Reason: v.tally(w).shortfall(), Workload: w.String()})
		}
	}
	return blockers
}
