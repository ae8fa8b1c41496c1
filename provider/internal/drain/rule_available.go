package drain

import (
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// availableRule has floors count a Ready pod only when its controller does, and drain.settle has passed.
//
// It holds a workload with either delay to a budget of its own by our count. The budget's
// may be ahead of the watch of pods, and include a Ready pod that we do not know to be settling.
func availableRule(v *view, move Move) verdict {
	p, w := move.Pod, move.Pod.Workload
	if v.cluster.Controllers[w] == nil || minReady(v.cluster, w)+v.roll.Settle == 0 || len(move.budgets) != 1 || !p.Serving() {
		return verdict{}
	}
	b, t, replicas := move.budgets[0], v.tallyFor(p), v.cluster.Controllers[w].Replicas
	shared := b.Expected > max(replicas, len(v.cluster.Workloads[w]))
	if !shared && t.ready < replicas && t.ready+t.surged <= b.Needed {
		return wait(report.Budget, describeBudgets(move.budgets))
	}
	return verdict{}
}

func (v *view) isAvailable(p *snapshot.Pod) bool {
	delay := minReady(v.cluster, p.Workload)
	if !p.Node.Leaving {
		delay = max(delay, v.roll.Settle)
	}
	return delay == 0 || v.due(p.ReadySince.Add(delay))
}

// availabilitySetting names the setting that a workload's Ready pods wait for.
func (v *view) availabilitySetting(w snapshot.Workload) string {
	if delay := minReady(v.cluster, w); delay > v.roll.Settle {
		return "its minReadySeconds (" + report.Brief(delay) + ")"
	}
	return "drain.settle"
}

func availableNotice(v *view, p *snapshot.Pod) string {
	if delay := minReady(v.cluster, p.Workload); delay > 0 && delay >= v.roll.StallTimeout {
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
