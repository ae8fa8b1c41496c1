package drain

import (
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

const fellInSoak report.HoldCause = "fell-in-soak"

// requireSoak keeps the old nodes for drain.soak, and ends the roll if a moved workload falls below its floor meanwhile.
func (d *decision) requireSoak() {
	if !d.policy.Soaks {
		return
	}
	if until := d.roll.SoakUntil; !d.due(until) {
		stage := "soaking, " + report.Brief(roundSoak(until.Sub(d.now))) + " left"
		d.hold(report.Hold{Cause: report.Soaking, Effect: report.Waits, Reason: "drain.soak has yet to pass", Until: until, Wording: report.Wording{Stage: stage}})
	}
	if fallen := d.ailing(d.belowFloor); len(fallen) > 0 {
		d.plan.Blockers = fallen
		d.hold(report.Hold{Cause: fellInSoak, Effect: report.Harms, Reason: "a workload fell below its floor during the soak"})
	}
}

// soaked waits, past the soak's end, for a moved pod that is not Ready: a single replica has no floor to fall below.
func (d *decision) soaked() bool {
	if !d.policy.Soaks {
		return true
	}
	if !d.due(d.roll.SoakUntil) {
		return false
	}
	unready := d.ailing(d.unreadyAfterMove)
	d.plan.Blockers = append(d.plan.Blockers, unready...)
	return len(unready) == 0
}

// roundSoak keeps a long soak from printing a line every second.
func roundSoak(left time.Duration) time.Duration {
	unit := time.Second
	if left > time.Minute {
		unit = time.Minute
	}
	return (left + unit - 1).Truncate(unit)
}
