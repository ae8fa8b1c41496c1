package drain

import (
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// switchoverDelay is how long an operator is given to begin one, once a replica is Ready on a node that stays.
const switchoverDelay = 10 * time.Second

// switchoverRule is for a workload that one budget does not cover whole, as a database with one for its primary
// and one for its replicas. A switchover takes the primary down past both, so its siblings must leave room for that.
func switchoverRule(v *view, move Move) verdict {
	p, w := move.Pod, move.Pod.Workload
	if len(move.budgets) != 1 || !p.Serving() || p.Surged {
		return verdict{}
	}
	var split, primaryAwaits bool
	var lastArrival time.Time
	for _, other := range v.cluster.Workloads[w] {
		if other.Serving() && !other.Node.Leaving && other.ReadySince.After(lastArrival) {
			lastArrival = other.ReadySince // its operator may not have put it under a budget yet
		}
		if !other.Finished() && !move.budgets[0].Covers(other) {
			split = true
			primaryAwaits = primaryAwaits || other.Node.Leaving && other.Serving() &&
				slices.ContainsFunc(v.cluster.BudgetsOf(other), func(b *snapshot.Budget) bool { return b.Allowed == 0 })
		}
	}
	t := v.tallyFor(p)
	// Between a former primary's end and its successor's start, only the count shows that the budget leaves one out.
	split = split || !w.Watched() && move.budgets[0].Expected < t.best
	switch {
	case split && move.budgets[0].Allowed > 0 && t.ready <= t.best-t.step:
		return wait(report.Replacement, w.String()+" can spare no more: "+t.shortfall())
	case primaryAwaits && !v.due(lastArrival.Add(min(switchoverDelay, v.roll.StallTimeout/2))):
		return wait(report.Replacement, "the operator of "+w.String()+" may be about to switch over to a replica that has moved")
	}
	return verdict{}
}
