package snapshot

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DaemonSet is what a drain needs to know about a DaemonSet.
type DaemonSet struct {
	metav1.ObjectMeta
	Template *Pod
}

// daemonCount is a DaemonSet's pods on one node.
type daemonCount struct{ Pods, Ready int }

func newDaemonSet(s *appsv1.DaemonSet) *DaemonSet {
	return &DaemonSet{ObjectMeta: identity(s), Template: NewPod(&corev1.Pod{Spec: s.Spec.Template.Spec})}
}

func (s *DaemonSet) workload() Workload { return Workload{KindDaemonSet, s.Namespace, s.Name} }
