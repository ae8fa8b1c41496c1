package drain

import (
	"maps"
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// heedGates reports whether every gate passes. Nothing sets one aside.
func (d *decision) heedGates() (open bool) {
	closed := d.plan.ClosedGates()
	if slices.ContainsFunc(closed, func(a gate.Answer) bool { return a.Verdict == gate.Fail }) {
		d.plan.Harm = "a gate fails"
	}
	return len(closed) == 0
}

// watchSoak reports whether the moved workloads are all at or above their floors.
func (d *decision) watchSoak() (well bool) {
	if d.roll.SoakUntil.IsZero() {
		return true
	}
	if !d.due(d.roll.SoakUntil) {
		d.plan.SoakLeft = d.roll.SoakUntil.Sub(d.now)
	}
	fallen := d.ailing(d.belowFloor)
	if len(fallen) > 0 {
		d.plan.Harm, d.plan.Blockers = "a workload fell below its floor during the soak", fallen
	}
	return len(fallen) == 0
}

// soaked waits, past the soak's end, for a moved pod that is not Ready: a single replica has no floor to fall below.
func (d *decision) soaked() bool {
	if d.roll.SoakUntil.IsZero() || d.plan.SoakLeft > 0 {
		return d.plan.SoakLeft == 0
	}
	unready := d.ailing(d.unreadyAfterMove)
	d.plan.Blockers = append(d.plan.Blockers, unready...)
	return len(unready) == 0
}

// Unready lists the workloads whose pods have left the old nodes, and are not Ready where they went.
func Unready(c *snapshot.Cluster, m *Memory, roll Roll, now time.Time) []report.Blocker {
	d := newDecision(c, m, roll, now)
	return d.ailing(d.unreadyAfterMove)
}

func (d *decision) unreadyAfterMove(w snapshot.Workload) bool {
	t := d.tally(w)
	moved := func(p *snapshot.Pod) bool { return !d.roll.IsOld(p.Node.Group) }
	return t.ready+len(t.settling) < t.best && (slices.ContainsFunc(t.unready, moved) || t.createFailure != "" && t.live() < t.best)
}

// belowFloor passes over a workload in a rollout of its own, which its strategy may take lower.
func (d *decision) belowFloor(w snapshot.Workload) bool {
	if owner := d.cluster.Controllers[w]; !d.unreadyAfterMove(w) || owner != nil && owner.RollingOut {
		return false
	}
	t := d.tally(w)
	for _, p := range d.cluster.Workloads[w] {
		if budgets := d.cluster.BudgetsCovering(p); len(budgets) > 0 {
			return slices.ContainsFunc(budgets, func(b *snapshot.Budget) bool { return b.Healthy < b.Needed })
		}
	}
	return t.ready+len(t.settling) < t.best-t.step
}

// ailing puts a question to each workload that the roll has begun to move.
func (d *decision) ailing(ails func(snapshot.Workload) bool) (blockers []report.Blocker) {
	moved := map[snapshot.Workload]int{}
	for _, n := range d.old {
		if n.Turn != nil {
			maps.Copy(moved, n.Turn.Best)
		}
	}
	for _, n := range d.new {
		maps.Copy(moved, n.Best) // of the turns that have gone with their nodes
	}
	for _, w := range sortedWorkloads(moved) {
		if ails(w) {
			blockers = append(blockers, report.Blocker{Subject: w.String(), Cause: report.Replacement, Reason: d.tally(w).shortfall(), Workload: w.String()})
		}
	}
	return blockers
}
