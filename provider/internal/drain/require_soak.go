package drain

import (
	"cmp"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

const harmInSoak report.BarrierCause = "harm-in-soak"

// requireSoak keeps the old nodes for drain.soak, and ends the roll if a moved workload comes to harm meanwhile.
func (d *decision) requireSoak() {
	if d.roll.Stage != Soak {
		return
	}
	moved := d.moved()
	if until := d.soakEnds(); !d.due(until) {
		stage := "soaking, " + report.Brief(roundSoak(until.Sub(d.now))) + " left"
		h := report.Barrier{Cause: report.Soaking, Effect: report.Waits, Reason: "drain.soak has yet to pass", Until: until, Wording: report.Wording{Stage: stage}}
		if !d.requireWhole(moved) { // a workload has drain.stallTimeout to recover, however long the soak is
			h.Effect = report.Stalls
		}
		d.bar(h)
	}
	if fallen := d.ailing(moved, d.belowFloor); len(fallen) > 0 {
		d.plan.Blockers = fallen
		d.bar(report.Barrier{Cause: harmInSoak, Effect: report.Harms, Reason: "a workload fell below its floor during the soak"})
	} else if restarted := d.restartedSince(d.soakClock().Since, moved); len(restarted) > 0 {
		d.plan.Blockers = restarted
		d.bar(report.Barrier{Cause: harmInSoak, Effect: report.Harms, Reason: "a pod restarted during the soak, and its workload did not on the old nodes"})
	}
}

func (v *view) soakClock() *SoakClock {
	return cmp.Or(v.roll.Ledger.Soak, &SoakClock{Since: v.roll.SoakNoted})
}

// soakEnds is when the soak does, if all stays well. With gates, only the time counts in which they were seen to pass.
func (v *view) soakEnds() time.Time {
	if len(v.roll.Gates) == 0 {
		return v.soakClock().Since.Add(v.roll.Soak)
	}
	return v.now.Add(v.roll.Soak - v.soakClock().watchedBy(v.now))
}

// roundSoak keeps a soak from printing a line every second.
func roundSoak(left time.Duration) time.Duration {
	return (left + time.Minute - 1).Truncate(time.Minute)
}
