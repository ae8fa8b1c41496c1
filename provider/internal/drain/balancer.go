package drain

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// service is what a drain needs to know about a Service.
type service struct {
	metav1.ObjectMeta
	// local selects the pods that a load balancer can reach only through their own node. It is nil for most.
	local labels.Selector
}

func newService(s *corev1.Service) *service {
	result := &service{ObjectMeta: identity(s)}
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
