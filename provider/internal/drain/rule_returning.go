package drain

import (
	"fmt"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// returningRule is for a pod that tolerates the cordon, and is put back on an old node every time
// that it is evicted. In the end it goes down with its node, if its workload can spare it.
type returningRule struct{}

// maxReturns is how often, for each replica, a pod that came back to an old node is evicted again.
const maxReturns = 3

func (r returningRule) judge(d *decision, move *Move) verdict {
	if p := move.Pod; r.applies(d, p) {
		return wait(report.Returning, r.describe(p)+"; "+r.brokenFloor(d, p))
	}
	return verdict{}
}

func (r returningRule) exempt(d *decision, p *snapshot.Pod) string {
	if r.applies(d, p) && (d.roll.Goal == Teardown || r.mayEndWithNode(d, p)) {
		return r.describe(p)
	}
	return ""
}

func (r returningRule) mayEndWithNode(d *decision, p *snapshot.Pod) bool {
	return !p.Terminating() && (webhookRule{}).dependent(d, p) == nil && (d.overruled(report.Returning, p.Workload) || r.brokenFloor(d, p) == "")
}

func (returningRule) applies(d *decision, p *snapshot.Pod) bool {
	m := d.memory
	return m.moves[p.UID] == nil && p.Node.Leaving && m.cameBack(p) && m.returns[p.Workload] >= maxReturns*max(1, d.tally(p.Workload).best)
}

func (returningRule) describe(p *snapshot.Pod) string {
	return p.Workload.String() + " tolerates the cordon, and its pods keep coming back"
}

// brokenFloor says which floor would break if the pods that keep coming back ended with their nodes.
func (r returningRule) brokenFloor(d *decision, p *snapshot.Pod) string {
	survivors := func(pods map[string]*snapshot.Pod, covers func(*snapshot.Pod) bool) (n int) {
		for _, other := range pods {
			if covers(other) && other.Serving() && !d.memory.mayGo(other) && !r.applies(d, other) {
				n++
			}
		}
		return n
	}
	if webhook := (webhookRule{}).dependent(d, p); webhook != nil {
		return "without them the webhook " + webhook.Name + " would let no pod be created"
	}
	budgets := d.cluster.BudgetsCovering(p)
	for _, b := range budgets {
		if n := survivors(d.cluster.Pods, b.Covers); n < b.Needed {
			return fmt.Sprintf("without them PodDisruptionBudget %s would have %d healthy, and it needs %d", snapshot.Key(b), n, b.Needed)
		}
	}
	t := d.tally(p.Workload)
	n := survivors(d.cluster.Workloads[p.Workload], func(*snapshot.Pod) bool { return true })
	if (len(budgets) == 0 || p.Workload.Kind == snapshot.KindStatefulSet) && n < t.best-t.step {
		return fmt.Sprintf("without them %d of its %d pods would be Ready", n, t.best)
	}
	return ""
}
