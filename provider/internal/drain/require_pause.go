package drain

import (
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

const (
	paused       report.BarrierCause = "paused"
	windowClosed report.BarrierCause = "window-closed"
)

// reverts is true of a roll that takes an edit back, which needs no canary and cannot wait for the night.
func (v *view) reverts() bool { return v.roll.New != nil && v.roll.New.Reverts }

// requireNoPause lets drain.pauseAfter nodes go, and then stops the roll.
func (d *decision) requireNoPause() {
	if d.roll.PauseAfter == nil || d.roll.Stage == Soak || d.reverts() {
		return
	}
	// Only what was drained onto this successor counts: an earlier canary says nothing of it.
	earlier := countFunc(d.old, func(n *snapshot.Node) bool {
		return n.TurnOver() && n.Turn.Onto != "" && n.Turn.Onto != d.plan.successor && !d.needsTurn(n)
	})
	left := *d.roll.PauseAfter - (d.plan.Drained - earlier) - d.plan.Draining
	d.allowOnly(left)
	atRest := d.plan.Draining == 0 && d.plan.Cordoned == d.plan.OldNodes
	if left <= 0 && atRest && d.plan.Drained < d.plan.OldNodes && !d.mayAwaitANode() {
		d.pause(report.Barrier{Cause: paused, Reason: "drain.pauseAfter is reached", Wording: report.Wording{
			Stop: "paused by drain.pauseAfter", WayOn: "Raise or remove drain.pauseAfter and run `pulumi up` to go on",
			Phase: "paused", Next: "pauses again, unless drain.pauseAfter is raised or removed",
		}})
	}
}

// requireOpenWindow lets the moves that are under way end when drain.windows closes, and then stops the roll.
func (d *decision) requireOpenWindow() {
	if d.reverts() || d.roll.Windows.IsOpen(d.now) || d.plan.PodsLeft == 0 && len(d.waiting()) == 0 {
		return
	}
	d.allowOnly(0)
	d.admission.finishesOnly = true
	why := d.roll.Windows.WhyClosed(d.now)
	h := report.Barrier{Cause: windowClosed, Effect: report.Waits, Reason: why, Wording: report.Wording{
		Stop: "paused: " + why, WayOn: "Run `pulumi up` in a window to go on", Phase: "paused", Next: "pauses again, because " + why,
	}}
	if d.plan.Cordoned == d.plan.OldNodes && !d.anyMoveUnderWay() && !d.aNodeIsComing() {
		d.pause(h)
	} else {
		d.bar(h)
	}
}

// anyMoveUnderWay counts a move until its replacement is Ready, unless that needs a node which comes only after more moves.
func (d *decision) anyMoveUnderWay() bool {
	return slices.ContainsFunc(d.cluster.InTurn, func(n *snapshot.Node) bool {
		if !d.roll.retires(n) {
			return false
		}
		pods, _ := d.podsToMove(n)
		awaited := func(w snapshot.Workload) bool {
			t := d.tally(w)
			return d.turnAwaits(n, w) && t.ready+t.refused < t.best
		}
		leaving := len(pods) == 0 || slices.ContainsFunc(pods, d.isOnItsWay) // an empty node's turn is about to end
		return leaving || slices.ContainsFunc(d.underWay(n), d.isOnItsWay) || slices.ContainsFunc(sortedWorkloads(n.Turn.Best), awaited)
	})
}

// allowOnly lets so many more nodes begin their turn in this run.
func (d *decision) allowOnly(nodes int) {
	a := &d.admission
	a.quota = min(a.quota, nodes)
	a.slots = min(a.slots, a.quota)
}

func (d *decision) pause(h report.Barrier) {
	d.admission.resting, h.Effect, h.Outcome = true, report.Stops, report.Paused
	if d.plan.Barriers.Halt() { // a pause would pass for good news
		h.Effect = report.Waits
	} else if until := d.taintDueAt(); !d.due(until) {
		h.Effect, h.Until, h.Reason = report.Waits, until, "the pause waits for EKS to taint the old nodes"
	}
	d.bar(h)
}
