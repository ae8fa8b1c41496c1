package drain

import (
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

const paused report.HoldCause = "paused"

// requireNoPause lets drain.pauseAfter nodes go, and then stops the roll. A revert needs no canary.
func (d *decision) requireNoPause() {
	if d.roll.PauseAfter == nil || !d.policy.Pauses || d.roll.New != nil && d.roll.New.Reverts {
		return
	}
	// Only what was drained onto this successor counts: an earlier canary says nothing of it.
	earlier := countFunc(d.old, func(n *snapshot.Node) bool {
		return n.TurnOver() && n.Turn.Onto != "" && n.Turn.Onto != d.plan.successor && !d.needsTurn(n)
	})
	progress, a := d.plan.Progress, &d.admission
	a.quota = min(a.quota, *d.roll.PauseAfter-(progress.Drained-earlier)-progress.Draining)
	a.slots = min(a.slots, a.quota)
	if a.quota > 0 || progress.Draining > 0 || progress.Drained == progress.OldNodes || progress.Cordoned < progress.OldNodes {
		return
	}
	a.resting = true
	h := report.Hold{Cause: paused, Effect: report.Stops, Reason: "drain.pauseAfter is reached", Outcome: report.Paused, Wording: report.Wording{
		Stop: "paused by drain.pauseAfter", WayOn: "Raise or remove drain.pauseAfter and run `pulumi up` to go on",
		Phase: "paused", Next: "pauses again, unless drain.pauseAfter is raised or removed",
	}}
	if d.plan.Holds.Halt() { // a pause would pass for good news
		h.Effect = report.Waits
	} else if until := d.taintDueAt(); !d.due(until) {
		h.Effect, h.Until, h.Reason = report.Waits, until, "the pause waits for EKS to taint the old nodes"
	}
	d.hold(h)
}
