package drain

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// daemonSet is what a drain needs to know about a DaemonSet.
type daemonSet struct {
	metav1.ObjectMeta
	template *Pod
}

// daemonCount is a DaemonSet's pods on one node.
type daemonCount struct{ pods, ready int }

func newDaemonSet(s *appsv1.DaemonSet) *daemonSet {
	return &daemonSet{ObjectMeta: identity(s), template: newPod(&corev1.Pod{Spec: s.Spec.Template.Spec})}
}

func (s *daemonSet) workload() Workload { return Workload{kindDaemonSet, s.Namespace, s.Name} }

// belongsOn reports whether the DaemonSet's controller means to run a pod on a node. One that we cannot see does not.
func (s *daemonSet) belongsOn(n *Node) bool {
	return s != nil && (s.template.node == "" || s.template.node == n.name) && matches(s.template, n) && untolerated(s.template, n) == nil
}
