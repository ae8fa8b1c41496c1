package drain

import (
	"fmt"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// maxReturns is how often, for each replica, a pod that came back to an old node is evicted again.
const maxReturns = 3

// returningRule is for a pod that tolerates the cordon, and is put back on an old node every time
// that it is evicted. In the end it goes down with its node, if its workload can spare it.
func returningRule(v *view, move Move) verdict {
	if p := move.Pod; v.keepsReturning(p) {
		return wait(report.Returning, describeReturning(p)+"; "+v.brokenFloor(p))
	}
	return verdict{}
}

func returningExemption(v *view, p *snapshot.Pod) string {
	if v.keepsReturning(p) && v.mayEndWithNode(p) {
		return describeReturning(p)
	}
	return ""
}

func (v *view) mayEndWithNode(p *snapshot.Pod) bool {
	return !p.Terminating() && v.dependentWebhook(p) == nil && (v.overruled(report.Returning, p.Workload) || v.brokenFloor(p) == "")
}

func (v *view) keepsReturning(p *snapshot.Pod) bool {
	m := v.memory
	return m.moves[p.UID] == nil && p.Node.Leaving && m.cameBack(p) && m.returns[p.Workload] >= maxReturns*max(1, v.tally(p.Workload).best)
}

func describeReturning(p *snapshot.Pod) string {
	return p.Workload.String() + " tolerates the cordon, and its pods keep coming back"
}

// brokenFloor says which floor would break if the pods that keep coming back ended with their nodes.
func (v *view) brokenFloor(p *snapshot.Pod) string {
	survivors := func(pods map[string]*snapshot.Pod, covers func(*snapshot.Pod) bool) (n int) {
		for _, other := range pods {
			if covers(other) && other.Serving() && !v.memory.mayGo(other) && !v.keepsReturning(other) {
				n++
			}
		}
		return n
	}
	if webhook := v.dependentWebhook(p); webhook != nil {
		return "without them the webhook " + webhook.Name + " would let no pod be created"
	}
	budgets := v.cluster.BudgetsCovering(p)
	for _, b := range budgets {
		if n := survivors(v.cluster.Pods, b.Covers); n < b.Needed {
			return fmt.Sprintf("without them PodDisruptionBudget %s would have %d healthy, and it needs %d", snapshot.Key(b), n, b.Needed)
		}
	}
	t := v.tally(p.Workload)
	n := survivors(v.cluster.Workloads[p.Workload], func(*snapshot.Pod) bool { return true })
	if (len(budgets) == 0 || p.Workload.Kind == snapshot.KindStatefulSet) && n < t.best-t.step {
		return fmt.Sprintf("without them %d of its %d pods would be Ready", n, t.best)
	}
	return ""
}
