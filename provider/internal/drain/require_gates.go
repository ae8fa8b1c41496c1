package drain

import (
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

const (
	gateFailed  report.BarrierCause = "gate-failed"
	gateWaiting report.BarrierCause = "gate-waiting"
	gateUnknown report.BarrierCause = "gate-unknown"
)

// requireGates stops the roll for each gate that does not pass. Nothing sets one aside.
func (d *decision) requireGates() {
	for _, a := range d.roll.Gates {
		h := report.Barrier{
			Cause: gateUnknown, Effect: report.Stalls, Subject: a.Gate, Reason: report.GateLine(a), Detail: a.Detail, Unsure: true,
			Remedy: "Make the gate answer, or take it out of drain.gates.",
		}
		switch {
		case a.Verdict == gate.Pass:
			continue
		case a.Verdict == gate.Fail && a.Waits:
			h.Cause, h.Remedy = gateWaiting, "Wait until the gate passes. If that takes longer, raise drain.stallTimeout."
		case a.Verdict == gate.Fail:
			h.Cause, h.Effect, h.Unsure, h.Wording.Stop = gateFailed, report.Harms, false, "stopped: a gate fails"
			h.Remedy = "Mend what the gate reports, or set drain.abort to move the pods back."
		case a.Broken:
			h.Effect, h.Wording.Stop = report.Stops, "stopped: a gate cannot be asked"
		}
		d.bar(h)
	}
}

// ForgetGates is for a plan whose gates were cut off, and so have said nothing.
func (p *Plan) ForgetGates() {
	p.Gates = nil
	p.Barriers = slices.DeleteFunc(p.Barriers, func(h report.Barrier) bool {
		return h.Cause == gateFailed || h.Cause == gateWaiting || h.Cause == gateUnknown
	})
}
