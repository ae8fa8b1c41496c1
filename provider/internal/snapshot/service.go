package snapshot

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// service is what a drain needs to know about a Service.
type service struct {
	metav1.ObjectMeta
	// Local selects the pods that a load balancer can reach only through their own node. It is nil for most.
	Local        labels.Selector
	loadBalancer bool
	selector     map[string]string
}

func newService(s *corev1.Service) *service {
	result := &service{ObjectMeta: identity(s), selector: s.Spec.Selector, loadBalancer: s.Spec.Type == corev1.ServiceTypeLoadBalancer}
	if s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal && len(s.Spec.Selector) > 0 {
		result.Local = labels.SelectorFromValidatedSet(s.Spec.Selector)
	}
	return result
}
