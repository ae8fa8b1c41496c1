package drain

import (
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

const (
	crashLoop report.BarrierCause = "crash-loop"
	// crashLimit leaves a pod a restart or two for a node that has only just started.
	crashLimit = 3
)

// requireNoCrashLoop ends the roll as soon as a replacement keeps crashing where the old pods did not.
//
// A pod may also crash for want of another workload that the roll has taken down for a moment, such as its database.
// So a crash counts only once no such gap is open, and no other node begins until that is known.
func (d *decision) requireNoCrashLoop() {
	if d.reverts() || d.roll.Force && !d.roll.RollsBack {
		return
	}
	suspects := slices.DeleteFunc(sortedWorkloads(d.movedAndUnready()), func(w snapshot.Workload) bool { return d.lastNewCrash(w).IsZero() })
	if len(suspects) == 0 {
		return
	}
	d.admission.slots = 0
	countsFrom := d.roll.Connected
	for w, at := range d.memory.gapAt {
		if !slices.Contains(suspects, w) {
			countsFrom = latest(countsFrom, at.Add(longestBlip))
		}
	}
	if crashing := d.ailing(suspects, func(w snapshot.Workload) bool { return d.lastNewCrash(w).After(countsFrom) }); len(crashing) > 0 {
		d.plan.Blockers = crashing
		d.bar(report.Barrier{Cause: crashLoop, Effect: report.Harms, Reason: "a pod keeps crashing, and its workload did not on the old nodes"})
	}
}

// lastNewCrash is when a workload's replacement last did, if it has reached the limit and only the move can explain that. Otherwise it is zero.
func (v *view) lastNewCrash(w snapshot.Workload) (last time.Time) {
	if owner := v.cluster.Controllers[w]; owner != nil && owner.RollingOut || !v.isShort(w) || v.restartedBefore(w) {
		return time.Time{}
	}
	for _, p := range v.tally(w).unready {
		switch {
		case !p.CrashLooping() || v.givenUp(p.Node) && len(v.roll.Old) > 0:
		case v.roll.retires(p.Node):
			return time.Time{}
		case v.roll.receives(p.Node) && p.Restart.Count >= crashLimit:
			last = latest(last, p.Restart.At)
		}
	}
	return last
}
