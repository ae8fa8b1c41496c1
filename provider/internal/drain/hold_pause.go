package drain

import (
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

const (
	paused       report.HoldCause = "paused"
	windowClosed report.HoldCause = "window-closed"
)

// mayPause is false for a revert, which needs no canary and cannot wait for the night.
func (v *view) mayPause() bool { return v.policy.Pauses && (v.roll.New == nil || !v.roll.New.Reverts) }

// requireNoPause lets drain.pauseAfter nodes go, and then stops the roll.
func (d *decision) requireNoPause() {
	if d.roll.PauseAfter == nil || !d.mayPause() {
		return
	}
	// Only what was drained onto this successor counts: an earlier canary says nothing of it.
	earlier := countFunc(d.old, func(n *snapshot.Node) bool {
		return n.TurnOver() && n.Turn.Onto != "" && n.Turn.Onto != d.plan.successor && !d.needsTurn(n)
	})
	if d.allowOnly(*d.roll.PauseAfter - (d.plan.Drained - earlier) - d.plan.Draining) {
		d.pause(report.Hold{Cause: paused, Reason: "drain.pauseAfter is reached", Wording: report.Wording{
			Stop: "paused by drain.pauseAfter", WayOn: "Raise or remove drain.pauseAfter and run `pulumi up` to go on",
			Phase: "paused", Next: "pauses again, unless drain.pauseAfter is raised or removed",
		}})
	}
}

// requireOpenWindow lets the turns that are under way end when drain.windows closes, and then stops the roll.
func (d *decision) requireOpenWindow() {
	if d.mayPause() && !d.roll.Windows.IsOpen(d.now) && d.allowOnly(0) {
		why := d.roll.Windows.WhyClosed(d.now)
		d.pause(report.Hold{Cause: windowClosed, Reason: why, Wording: report.Wording{
			Stop: "paused: " + why, WayOn: "Run `pulumi up` in a window to go on", Phase: "paused", Next: "pauses again, because " + why,
		}})
	}
}

// allowOnly lets so many more nodes begin their turn in this run. It reports whether the roll has come to rest for that.
func (d *decision) allowOnly(nodes int) (atRest bool) {
	progress, a := d.plan.Progress, &d.admission
	a.quota = min(a.quota, nodes)
	a.slots = min(a.slots, a.quota)
	return nodes <= 0 && progress.Draining == 0 && progress.Drained < progress.OldNodes && progress.Cordoned == progress.OldNodes &&
		(d.roll.New == nil || d.strategy.mayRest(d))
}

func (d *decision) pause(h report.Hold) {
	d.admission.resting, h.Effect, h.Outcome = true, report.Stops, report.Paused
	if d.plan.Holds.Halt() { // a pause would pass for good news
		h.Effect = report.Waits
	} else if until := d.taintDueAt(); !d.due(until) {
		h.Effect, h.Until, h.Reason = report.Waits, until, "the pause waits for EKS to taint the old nodes"
	}
	d.hold(h)
}
