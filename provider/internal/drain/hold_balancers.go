package drain

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// leavesBalancers reports whether a node in its turn should have our label that takes it
// out of load balancers. The label would cut off a pod behind a Local Service, which
// may wait long for its budget or its surge, so it then waits for that pod's eviction.
func (v *view) leavesBalancers(n *snapshot.Node) bool {
	if metav1.HasLabel(n.Object.ObjectMeta, corev1.LabelNodeExcludeBalancers) {
		return n.Turn != nil && n.Turn.Excluded
	}
	for _, p := range n.Pods {
		if p.Movable() && p.Serving() && v.behindLocalService(p) {
			return false
		}
	}
	return true
}

func (v *view) behindLocalService(p *snapshot.Pod) bool {
	for _, s := range v.cluster.LocalServices[p.Namespace] {
		if s.Local.Matches(labels.Set(p.Labels)) {
			return true
		}
	}
	return false
}

// defaultBalancerDelay is about what a Network Load Balancer takes to register a target.
const defaultBalancerDelay = 3 * time.Minute

func balancerDelay(c *snapshot.Cluster, o Options) time.Duration {
	if len(c.LoadBalancers) == 0 {
		return ptr.Deref(o.LoadBalancerDelay, 0)
	}
	return ptr.Deref(o.LoadBalancerDelay, defaultBalancerDelay)
}

const balancersRegistering report.HoldCause = "load-balancers"

// requireBalancers spares the last old node in the load balancers, while they may not have registered the new ones.
func (d *decision) requireBalancers() {
	if d.plan.NewNodes == 0 || d.plan.BalancerDelay == 0 || d.admission.slots <= 0 || !d.policy.Moves || d.plan.Holds.Halt() {
		return
	}
	readyAt, known := d.memory.readyAt[d.plan.successor]
	if !known {
		readyAt = d.plan.newNodesReadyAt
	}
	if reopenedAt := d.roll.New.ReopenedAt; reopenedAt.After(readyAt) {
		readyAt = reopenedAt
	}
	until := readyAt.Add(d.plan.BalancerDelay)
	if d.due(until) {
		return
	}
	unregistered := func(n *snapshot.Node) bool {
		return !n.Ready || metav1.HasLabel(n.Object.ObjectMeta, corev1.LabelNodeExcludeBalancers)
	}
	waiting := d.waiting()
	if slices.ContainsFunc(waiting, func(n *snapshot.Node) bool { return !d.mayDrain(n) }) {
		return // this is not the last wave
	}
	going := slices.DeleteFunc(d.admitted(), unregistered)
	if len(going) > 0 && len(going) == len(slices.DeleteFunc(waiting, unregistered)) {
		d.admission.spared = going[len(going)-1]
		d.hold(report.Hold{
			Cause: balancersRegistering, Effect: report.Waits, Until: until,
			Reason: "the last node waits for load balancers to register the new ones (drain.loadBalancerDelay)",
		})
	}
}
