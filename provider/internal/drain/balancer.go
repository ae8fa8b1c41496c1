package drain

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// service is what a drain needs to know about a Service.
type service struct {
	metav1.ObjectMeta
	// local selects the pods that a load balancer can reach only through their own node. It is nil for most.
	local        labels.Selector
	loadBalancer bool
}

func newService(s *corev1.Service) *service {
	result := &service{ObjectMeta: identity(s), loadBalancer: s.Spec.Type == corev1.ServiceTypeLoadBalancer}
	if s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal && len(s.Spec.Selector) > 0 {
		result.local = labels.SelectorFromValidatedSet(s.Spec.Selector)
	}
	return result
}

// excludes reports whether a node in its turn should have our label that takes it
// out of load balancers. The label would cut off a pod behind a Local Service, which
// may wait long for its budget or its surge, so it then waits for that pod's eviction.
func (d *decision) excludes(n *Node) bool {
	if metav1.HasLabel(n.object.ObjectMeta, corev1.LabelNodeExcludeBalancers) {
		return n.turn != nil && n.turn.Excluded
	}
	for _, p := range n.pods {
		for _, s := range d.cluster.localServices[p.Namespace] {
			if p.movable() && p.serving() && s.local.Matches(labels.Set(p.Labels)) {
				return false
			}
		}
	}
	return true
}

// defaultBalancerDelay is about what a Network Load Balancer takes to register a target.
const defaultBalancerDelay = 3 * time.Minute

func (d *decision) balancerDelay() time.Duration {
	if len(d.cluster.loadBalancers) == 0 {
		return ptr.Deref(d.roll.LoadBalancerDelay, 0)
	}
	return ptr.Deref(d.roll.LoadBalancerDelay, defaultBalancerDelay)
}

// staysInBalancers reports whether a node's turn must wait, because it is the last
// old node in the load balancers, and they may not have registered the new ones yet.
func (d *decision) staysInBalancers(n *Node, waiting []*Node) bool {
	registered := func(n *Node) bool {
		return n.ready && !metav1.HasLabel(n.object.ObjectMeta, corev1.LabelNodeExcludeBalancers)
	}
	if d.plan.NewNodes == 0 || d.balancerDelay() == 0 || !registered(n) || slices.ContainsFunc(waiting, registered) {
		return false
	}
	readyAt, known := d.memory.readyAt[d.plan.successor]
	if !known {
		readyAt = d.plan.newNodesReadyAt
	}
	if until := readyAt.Add(d.balancerDelay()); !d.due(until) {
		d.plan.BalancersAt = until
		return true
	}
	return false
}
