package e2e

// Stand-ins for operators, each cut down to what a drain meets of it.

import (
	"context"
	"fmt"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

func labelled(key, value string) lab.Option {
	return func(w *lab.Workload) { w.Pod.Labels[key] = value }
}

func selecting(key, value string) lab.BudgetOption {
	return func(b *policyv1.PodDisruptionBudget) { b.Spec.Selector.MatchLabels[key] = value }
}

func preferring(node string) lab.Option {
	return func(w *lab.Workload) {
		w.Pod.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 100, Preference: term(corev1.LabelHostname, node)}},
		}
	}
}

// database runs three instances, with the primary on a node and under a budget of zero. Once that node
// is cordoned it hands over, but only when every replica is Ready on a node that is not.
func database(s *story, name, primaryNode string) {
	s.t.Helper()
	operator := s.Operator(name)
	require.NoError(s.t, operator.CreatePod(s.t.Context(), name+"-0", lab.OnePerNode, labelled("role", "primary"), preferring(primaryNode)))
	s.AwaitReady(name, 1)
	open := func(ctx context.Context, pod *corev1.Pod) bool {
		node, err := s.Kube.CoreV1().Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
		return err == nil && !node.Spec.Unschedulable
	}
	operator.Reconcile(func(ctx context.Context, pods map[string]*corev1.Pod) {
		var primaries, candidates []string
		for _, instance := range []string{name + "-0", name + "-1", name + "-2"} {
			switch pod := pods[instance]; {
			case pod == nil:
				_ = operator.CreatePod(ctx, instance, lab.OnePerNode, labelled("role", "replica"))
			case kube.IsServing(pod) && open(ctx, pod):
				candidates = append(candidates, instance)
			case pod.Labels["role"] == "primary":
				primaries = append(primaries, instance)
			}
		}
		if len(primaries) == 1 && len(candidates) == 2 {
			for _, change := range [][2]string{{candidates[0], "primary"}, {primaries[0], "replica"}} {
				patch := fmt.Appendf(nil, `{"metadata": {"labels": {"role": %q}}}`, change[1])
				_, _ = s.Kube.CoreV1().Pods("default").Patch(ctx, change[0], types.MergePatchType, patch, metav1.PatchOptions{})
			}
		}
	})
	s.AwaitReady(name, 3)
	s.Budget(name, lab.MinAvailable(1), selecting("role", "primary"), lab.BudgetName(name+"-primary"))
	s.Budget(name, lab.MinAvailable(1), selecting("role", "replica"))
	s.guarded = append(s.guarded, name)
}

// perNode keeps a pod called <name>-<node> on every node that is open to pods.
func perNode(s *story, name string, placed func(node string) lab.Option) {
	s.t.Helper()
	operator := s.Operator(name)
	operator.Reconcile(func(ctx context.Context, pods map[string]*corev1.Pod) {
		nodes, err := s.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return
		}
		for _, node := range nodes.Items {
			if pod := name + "-" + node.Name; pods[pod] == nil && !node.Spec.Unschedulable && len(node.Spec.Taints) == 0 {
				_ = operator.CreatePod(ctx, pod, placed(node.Name))
			}
		}
	})
	s.AwaitReady(name, len(s.Nodes()))
}

func byAffinity(node string) lab.Option {
	return func(w *lab.Workload) {
		w.Pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: term(metav1.ObjectNameField, node).MatchExpressions}},
		}}}
	}
}

func byAnnotation(node string) lab.Option {
	return func(w *lab.Workload) {
		w.Pod.Spec.NodeSelector[corev1.LabelHostname], w.Pod.Annotations["cluster-autoscaler.kubernetes.io/daemonset-pod"] = node, "true"
	}
}

func likeAStorageEngine(node string) lab.Option {
	return func(w *lab.Workload) {
		w.Pod.Spec.NodeName, w.Pod.Spec.RestartPolicy, w.Pod.Labels[kube.PerNodeLabel] = node, corev1.RestartPolicyNever, node
	}
}
