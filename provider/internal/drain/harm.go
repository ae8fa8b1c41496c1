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
	return newView(c, m, roll, now).unready()
}

func (v *view) unready() []report.Blocker { return v.ailing(v.moved(), v.unreadyAfterMove) }

// moved lists the workloads that the roll answers for: those that it has begun to move,
// and those whose pod another group's drain has sent to the new nodes, where it is not Ready.
func (v *view) moved() []snapshot.Workload {
	moved := v.movedAndUnready()
	maps.Copy(moved, v.roll.Ledger.Best)
	return sortedWorkloads(moved)
}

// movedAndUnready holds those of them that have an unready pod off the old nodes. It reads no pod that is well.
func (v *view) movedAndUnready() map[snapshot.Workload]int {
	workloads := map[snapshot.Workload]int{}
	for _, pods := range v.cluster.Unready {
		for _, p := range pods {
			_, ours := v.roll.Ledger.Best[p.Workload]
			_, anyones := v.memory.firstMove[p.Workload]
			sentToSuccessor := p.Replaced() && v.onSuccessor(p) && (anyones || v.wasOnOldNodes(p.Workload))
			if sentToSuccessor || ours && !v.roll.retires(p.Node) {
				workloads[p.Workload]++
			}
		}
	}
	return workloads
}

// requireEarlierMoves lets no more nodes go while a workload whose turn is over has broken since.
func (d *decision) requireEarlierMoves() {
	inATurn := func(w snapshot.Workload) bool { _, promised := d.promised[w]; return promised }
	if !d.requireWhole(slices.DeleteFunc(sortedWorkloads(d.movedAndUnready()), inATurn)) {
		d.admission.slots, d.admission.resting = 0, true
	}
}

// requireWhole reports whether some workloads have all their pods Ready again, wherever those are, and names each that has not.
func (d *decision) requireWhole(workloads []snapshot.Workload) bool {
	short := d.ailing(workloads, func(w snapshot.Workload) bool { return d.isShort(w) && !d.overruled(report.Replacement, w) })
	d.plan.Blockers = append(d.plan.Blockers, short...)
	return len(short) == 0
}

// isShort excuses a pod that only the end of its unreachable node can free.
func (v *view) isShort(w snapshot.Workload) bool {
	t, stranded := v.tally(w), 0
	if w.Kind != snapshot.KindDeployment && v.freesStranded {
		stranded = countFunc(t.going, func(p *snapshot.Pod) bool { return p.Node.Unreachable && v.roll.retires(p.Node) })
	}
	return t.ready+len(t.settling)+stranded < t.best
}

func (v *view) unreadyAfterMove(w snapshot.Workload) bool {
	t := v.tally(w)
	moved := func(p *snapshot.Pod) bool { return !v.roll.retires(p.Node) }
	return v.isShort(w) && (slices.ContainsFunc(t.unready, moved) || t.createFailure != "" && t.live() < t.best)
}

// belowFloor passes over a workload in a rollout of its own, which its strategy may take lower. No floor is as low as no pod.
func (v *view) belowFloor(w snapshot.Workload) bool {
	if owner := v.cluster.Controllers[w]; !v.unreadyAfterMove(w) || owner != nil && owner.RollingOut || v.anotherDrainMoves(w) {
		return false
	}
	t := v.tally(w)
	if _, inATurn := v.promised[w]; inATurn { // a pod came to an old node late, and that turn answers for it
		return false
	}
	if t.ready+len(t.settling) == 0 {
		return true
	}
	for _, p := range v.cluster.PodsOf(w) {
		if budgets := v.cluster.BudgetsCovering(p); len(budgets) > 0 {
			return slices.ContainsFunc(budgets, func(b *snapshot.Budget) bool { return b.Healthy < b.Needed })
		}
	}
	return t.ready+len(t.settling) < t.best-t.step
}

// anotherDrainMoves reports whether a workload may be in a gap that another group's drain has made, and answers for.
func (v *view) anotherDrainMoves(w snapshot.Workload) bool {
	group := v.memory.movedOff[w]
	return v.memory.drains > 1 && group != "" && !slices.ContainsFunc(v.roll.Old, func(g snapshot.Group) bool { return g.Name == group })
}

// restartedSince lists the moved pods that have restarted on the new nodes, of workloads that did not on the old.
func (v *view) restartedSince(since time.Time, moved []snapshot.Workload) (blockers []report.Blocker) {
	for _, w := range moved {
		for _, p := range v.cluster.PodsOf(w) {
			if p.Restart != nil && p.Restart.At.After(since) && v.roll.receives(p.Node) && !v.restartedBefore(w) {
				blockers = append(blockers, podBlocker(p, report.Restarted, "its "+p.Restart.Why))
			}
		}
	}
	return blockers
}

func (v *view) restartedBefore(w snapshot.Workload) bool {
	return v.roll.Ledger.Restarting[w] || v.faultsOf(w).Crashing
}

// ailing puts a question to each of some workloads.
func (v *view) ailing(workloads []snapshot.Workload, ails func(snapshot.Workload) bool) (blockers []report.Blocker) {
	for _, w := range workloads {
		if ails(w) {
			blockers = append(blockers, workloadBlocker(w, report.Replacement, v.tally(w).shortfall()))
		}
	}
	return blockers
}
