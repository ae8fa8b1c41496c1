package drain

import (
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// SetAside overrules a stalled plan's blockers, where the roll may, and reports whether it can go on.
// Another group's roll may have done so since the plan was made, which serves as well.
func (m *Memory) SetAside(roll Roll, plan Plan, now time.Time) bool {
	if !roll.Force {
		return false
	}
	m.overrule(plan.Blockers)
	if len(m.overruled) == plan.setAside {
		return false
	}
	m.advancedAt = now
	return true
}

// overrule sets aside, for drain.force, just the rules that block.
func (m *Memory) overrule(blockers []report.Blocker) {
	for _, b := range blockers {
		switch b.Cause {
		case report.Unanswered, report.Webhook, report.Resizing:
		case report.Held, report.Job: // a Job with a sidecar is both
			m.overruled[override{cause: report.Held, workload: b.Workload}] = true
			m.overruled[override{cause: report.Job, workload: b.Workload}] = true
		case report.Volume:
			m.overruled[override{cause: report.Volume, node: b.Node}] = true
		case report.Misfit, report.Inadmissible: // its replacement is sure not to come
			m.overruled[override{cause: report.Replacement, workload: b.Workload}] = true
			fallthrough
		default:
			m.overruled[override{cause: b.Cause, workload: b.Workload}] = true
		}
	}
}

// stuckExemption lets drain.force go on past a pod that will not end.
func stuckExemption(v *view, p *snapshot.Pod) string {
	if p.Terminating() && v.overruled(report.Terminating, p.Workload) {
		return "drain.force does not wait for it to terminate"
	}
	return ""
}
