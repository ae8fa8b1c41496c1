package drain

import (
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// floorRule keeps a workload within a step of its best, where no budget is its floor.
func floorRule(v *view, move Move) verdict {
	reason := v.floorShortage(move)
	if reason == "" {
		return verdict{}
	}
	if t := v.tally(move.Pod.Workload); t.asked > 0 && !t.down() {
		reason = "" // the sibling that was asked first has the real one
	}
	return wait(report.Replacement, reason)
}

// floorShortage says why the pod's workload cannot spare it now, if it cannot.
func (v *view) floorShortage(move Move) string {
	p, w, t := move.Pod, move.Pod.Workload, v.tallyFor(move.Pod)
	var spare bool
	switch {
	case !p.Replaced(), p.Node.Unreachable, v.needsRescue(p): // the workload does not have it to lose
		return ""
	case move.How == Surge: // nor does it lose this one
		return ""
	case w.Kind == snapshot.KindStatefulSet && len(t.going) > 0:
		return w.String() + " moves one pod at a time, and " + t.going[0].Name + " has yet to leave " + t.going[0].NodeName
	case !p.Serving():
		// It may be about to recover, as when a database that it needs has just moved.
		spare = t.best-t.ready-t.refused-t.unreadyOnOld-missingBehind(v, p) < t.step
	case len(move.budgets) > 0 && w.Kind != snapshot.KindStatefulSet:
		spare = true // the budget is the floor
	case p.Surged:
		spare = t.ready+t.surged > t.best-t.step
	default:
		spare = t.ready > t.best-t.step
	}
	if !spare {
		return w.String() + " can spare no more: " + t.shortfall()
	}
	return outOfOrder(v.cluster, p)
}
