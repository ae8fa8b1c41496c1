package drain

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// leavesBalancers reports whether a node in its turn should have our label that takes it
// out of load balancers. The label would cut off a pod behind a Local Service, which
// may wait long for its budget or its surge, so it then waits for that pod's eviction.
func (d turns) leavesBalancers(n *snapshot.Node) bool {
	if metav1.HasLabel(n.Object.ObjectMeta, corev1.LabelNodeExcludeBalancers) {
		return n.Turn != nil && n.Turn.Excluded
	}
	for _, p := range n.Pods {
		if p.Movable() && p.Serving() && d.behindLocalService(p) {
			return false
		}
	}
	return true
}

func (d *decision) behindLocalService(p *snapshot.Pod) bool {
	for _, s := range d.cluster.LocalServices[p.Namespace] {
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

// staysInBalancers reports whether a node's turn must wait, because it is the last
// old node in the load balancers, and they may not have registered the new ones yet.
func (d turns) staysInBalancers(n *snapshot.Node, waiting []*snapshot.Node) bool {
	registered := func(n *snapshot.Node) bool {
		return n.Ready && !metav1.HasLabel(n.Object.ObjectMeta, corev1.LabelNodeExcludeBalancers)
	}
	if d.plan.NewNodes == 0 || d.plan.BalancerDelay == 0 || !registered(n) || slices.ContainsFunc(waiting, registered) {
		return false
	}
	readyAt, known := d.memory.readyAt[d.plan.successor]
	if !known {
		readyAt = d.plan.newNodesReadyAt
	}
	if s := d.roll.New; s != nil && s.ReopenedAt.After(readyAt) {
		readyAt = s.ReopenedAt
	}
	if until := readyAt.Add(d.plan.BalancerDelay); !d.due(until) {
		d.plan.BalancersAt = until
		return true
	}
	return false
}
