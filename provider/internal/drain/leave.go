package drain

import (
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
)

// A pod that tolerates the cordon may be put back on an old node every time that it is
// evicted. In the end it goes down with its node, if its workload can spare it.

// maxReturns is how often, for each replica, a pod that came back to an old node is evicted again.
const maxReturns = 3

func (d *decision) keepsComingBack(p *Pod) bool {
	m := d.memory
	return m.moves[p.UID] == nil && p.host.leaving && m.cameBack(p) && m.returns[p.workload] >= maxReturns*max(1, d.tally(p.workload).target)
}

func comesBack(w Workload) string {
	return w.String() + " tolerates the cordon, and its pods keep coming back"
}

// cannotBeLeft says which floor would break if the pods that keep coming back ended with their nodes.
func (d *decision) cannotBeLeft(p *Pod) string {
	survivors := func(pods map[string]*Pod, covers func(*Pod) bool) (n int) {
		for _, other := range pods {
			if covers(other) && other.serving() && !d.memory.claimed(other) && !d.keepsComingBack(other) {
				n++
			}
		}
		return n
	}
	budgets := d.cluster.budgetsCovering(p)
	for _, b := range budgets {
		covers := func(other *Pod) bool {
			return other.Namespace == b.Namespace && b.selector.Matches(labels.Set(other.Labels))
		}
		if n := survivors(d.cluster.pods, covers); n < b.needed {
			return fmt.Sprintf("without them PodDisruptionBudget %s would have %d healthy, and it needs %d", key(b), n, b.needed)
		}
	}
	t := d.tally(p.workload)
	n := survivors(d.cluster.workloads[p.workload], func(*Pod) bool { return true })
	if (len(budgets) == 0 || p.workload.Kind == kindStatefulSet) && n < t.target-t.step {
		return fmt.Sprintf("without them %d of its %d pods would be Ready", n, t.target)
	}
	return ""
}
