package kube

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
)

// IsReady reports whether the pod's Ready condition holds.
func IsReady(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}

// IsServing reports whether a Service would send the pod traffic.
func IsServing(pod *corev1.Pod) bool { return IsReady(pod) && pod.DeletionTimestamp == nil }

// IsFinished reports whether the pod has run to its end.
func IsFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// OperatorKind is the kind of object that owns the pods of a stand-in for an operator.
const OperatorKind = "ConfigMap"

// PerNodeLabel is how a test tells the judge that a pod belongs to its node. The product has to find that out.
const PerNodeLabel = "lab/per-node"

// IsMovable reports whether a drain has to get the pod off its node.
func IsMovable(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	perNode := pod.Labels[PerNodeLabel] != "" || pod.Annotations["cluster-autoscaler.kubernetes.io/daemonset-pod"] == "true" || isPinnedByOperator(pod)
	return !mirror && !perNode && !IsFinished(pod) && (owner == nil || owner.Kind != "DaemonSet")
}

// isPinnedByOperator knows the affinity that a DaemonSet writes, on a pod of a custom resource.
func isPinnedByOperator(pod *corev1.Pod) bool {
	owner, a := metav1.GetControllerOf(pod), pod.Spec.Affinity
	if owner == nil || owner.Kind != OperatorKind && !strings.Contains(owner.APIVersion, ".") ||
		a == nil || a.NodeAffinity == nil || a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return false
	}
	return slices.ContainsFunc(a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms,
		func(term corev1.NodeSelectorTerm) bool { return len(term.MatchFields) > 0 })
}

// NodeReadiness is the status of the node's Ready condition.
func NodeReadiness(node *corev1.Node) corev1.ConditionStatus {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status
		}
	}
	return corev1.ConditionUnknown
}

// ReadyCondition is a node's Ready condition, changed just now.
func ReadyCondition(status corev1.ConditionStatus) corev1.NodeCondition {
	now := metav1.Now()
	return corev1.NodeCondition{
		Type: corev1.NodeReady, Status: status, LastHeartbeatTime: now, LastTransitionTime: now,
		Reason: map[corev1.ConditionStatus]string{
			corev1.ConditionTrue: "KubeletReady", corev1.ConditionFalse: "KubeletNotReady", corev1.ConditionUnknown: "NodeStatusUnknown",
		}[status],
	}
}

// SetNodeReadiness changes the node's Ready condition. The node controller's taints follow.
func SetNodeReadiness(ctx context.Context, client kubernetes.Interface, name string, status corev1.ConditionStatus) error {
	patch, err := json.Marshal(map[string]any{"status": map[string]any{"conditions": []any{ReadyCondition(status)}}})
	if err != nil {
		return err
	}
	_, err = client.CoreV1().Nodes().Patch(ctx, name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

// EditNode applies edit to the node's metadata and spec, again if someone else got there first.
func EditNode(ctx context.Context, client kubernetes.Interface, name string, edit func(*corev1.Node)) error {
	backoff := retry.DefaultRetry
	backoff.Steps = 20
	return retry.RetryOnConflict(backoff, func() error {
		node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		edit(node)
		_, err = client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
}
