package snapshot

import (
	"cmp"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Budget is a PodDisruptionBudget.
type Budget struct {
	metav1.ObjectMeta
	anchor                             anchor
	selector                           labels.Selector
	Allowed, Needed, Healthy, Expected int
	// Uncounted is true while the budget's controller has yet to see an eviction.
	Uncounted bool
	// SyncFailure is why that controller cannot work the numbers out, if it cannot.
	SyncFailure string
}

// anchor is one label that every pod under a budget has, or only the namespace if there is no such label.
type anchor struct{ namespace, label, value string }

func newBudget(b *policyv1.PodDisruptionBudget) *Budget {
	selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
	if err != nil {
		selector = labels.Nothing() // as the API server reads it
	}
	result := &Budget{
		ObjectMeta: identity(b), selector: selector,
		Needed: int(b.Status.DesiredHealthy), Healthy: int(b.Status.CurrentHealthy), Expected: int(b.Status.ExpectedPods),
		Uncounted: len(b.Status.DisruptedPods) > 0,
	}
	result.anchor.namespace = b.Namespace
	if b.Spec.Selector != nil {
		for label, value := range b.Spec.Selector.MatchLabels {
			result.anchor.label, result.anchor.value = label, value
		}
	}
	if c := meta.FindStatusCondition(b.Status.Conditions, policyv1.DisruptionAllowedCondition); c != nil && c.Reason == policyv1.SyncFailedReason {
		result.SyncFailure = cmp.Or(c.Message, "no reason given")
	}
	if b.Status.ObservedGeneration >= b.Generation {
		result.Allowed = int(b.Status.DisruptionsAllowed)
	}
	return result
}

// Covers reports whether the budget selects a pod.
func (b *Budget) Covers(p *Pod) bool {
	return p.Namespace == b.Namespace && b.selector.Matches(labels.Set(p.Labels))
}
