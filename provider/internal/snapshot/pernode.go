package snapshot

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DaemonSetPodAnnotation has the cluster autoscaler take a pod for a DaemonSet's.
const DaemonSetPodAnnotation = "cluster-autoscaler.kubernetes.io/daemonset-pod"

// isPerNode reports whether a pod is marked as its node's, or an operator made it for that node.
// A built-in controller's pod is pinned by its user, a claim holds data that would
// be missed, and OnFailure is for work that ends: none of those passes for a daemon.
func isPerNode(p *corev1.Pod, w Workload) bool {
	if p.Annotations[DaemonSetPodAnnotation] == "true" {
		return true
	}
	claims := slices.ContainsFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
	return !w.builtIn() && !claims && p.Spec.RestartPolicy != corev1.RestartPolicyOnFailure && (requiresOneNode(p) || bypassedScheduler(p))
}

// requiresOneNode knows the affinity that the DaemonSet controller writes.
func requiresOneNode(p *corev1.Pod) bool {
	a := p.Spec.Affinity
	if a == nil || a.NodeAffinity == nil || a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return false
	}
	namesNode := func(r corev1.NodeSelectorRequirement) bool {
		return r.Key == metav1.ObjectNameField && r.Operator == corev1.NodeSelectorOpIn && slices.Equal(r.Values, []string{p.Spec.NodeName})
	}
	terms := a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	return len(terms) > 0 && !slices.ContainsFunc(terms, func(t corev1.NodeSelectorTerm) bool { return !slices.ContainsFunc(t.MatchFields, namesNode) })
}

// bypassedScheduler reports whether the pod's creator set spec.nodeName. A binding leaves that field with no manager.
func bypassedScheduler(p *corev1.Pod) bool {
	return slices.ContainsFunc(p.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		var fields struct {
			Spec struct {
				NodeName *struct{} `json:"f:nodeName"`
			} `json:"f:spec"`
		}
		return entry.Subresource == "" && entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) == nil && fields.Spec.NodeName != nil
	})
}

// reviewPerNodePods is for a budget that has come or gone. A per-node pod stays only while it has none.
func (c *Cluster) reviewPerNodePods(b *Budget) {
	for _, p := range c.perNode[b.Namespace] {
		if b.Covers(p) {
			p.Node.count(p, -1)
			p.stays = len(c.BudgetsCovering(p)) == 0
			p.Node.count(p, +1)
		}
	}
}
