package drain

import (
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// availableRule has floors count a Ready pod only when its controller does, and drain.settle has passed.
type availableRule struct{}

// judge holds a workload with minReadySeconds to a budget of its own by our count. The budget's
// may be ahead of the watch of pods, and include a Ready pod that we do not know to be settling.
func (availableRule) judge(d *decision, move *Move) verdict {
	p, w := move.Pod, move.Pod.Workload
	if minReady(d.cluster, w) == 0 || len(move.budgets) != 1 || !p.Serving() {
		return verdict{}
	}
	b, t, replicas := move.budgets[0], d.tallyFor(p), d.cluster.Controllers[w].Replicas
	shared := b.Expected > max(replicas, len(d.cluster.Workloads[w]))
	if !shared && t.ready < replicas && t.ready+t.surged <= b.Needed {
		return wait(report.Budget, describeBudgets(move.budgets))
	}
	return verdict{}
}

func (availableRule) counts(d *decision, p *snapshot.Pod) bool {
	delay := minReady(d.cluster, p.Workload)
	if !p.Node.Leaving {
		delay = max(delay, d.roll.Settle)
	}
	return delay == 0 || d.due(p.ReadySince.Add(delay))
}

// awaited names the setting that a workload's Ready pods wait for.
func (availableRule) awaited(d *decision, w snapshot.Workload) string {
	if delay := minReady(d.cluster, w); delay > d.roll.Settle {
		return "its minReadySeconds (" + report.Brief(delay) + ")"
	}
	return "drain.settle"
}

func (r availableRule) notice(d *decision, p *snapshot.Pod) string {
	if delay := minReady(d.cluster, p.Workload); delay > 0 && delay >= d.roll.StallTimeout {
		return "its replacement counts only after its minReadySeconds (" + report.Brief(delay) + "), so the roll stops unless drain.stallTimeout is longer"
	}
	return ""
}

func minReady(c *snapshot.Cluster, w snapshot.Workload) time.Duration {
	if owner := c.Controllers[w]; owner != nil {
		return owner.MinReady
	}
	return 0
}
