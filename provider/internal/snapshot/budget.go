package snapshot

import (
	"cmp"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Budget is a PodDisruptionBudget.
type Budget struct {
	metav1.ObjectMeta
	anchor                             anchor
	selector                           labels.Selector
	Allowed, Needed, Healthy, Expected int
	// maxUnavailable and minAvailable are as the spec has them.
	maxUnavailable, minAvailable *intstr.IntOrString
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
		Uncounted: len(b.Status.DisruptedPods) > 0, maxUnavailable: b.Spec.MaxUnavailable, minAvailable: b.Spec.MinAvailable,
	}
	result.anchor.namespace = b.Namespace
	if b.Spec.Selector != nil {
		for label, value := range b.Spec.Selector.MatchLabels {
			if label > result.anchor.label {
				result.anchor.label, result.anchor.value = label, value
			}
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

// Spares is how many of so many pods the budget lets be down, rounded as its controller does.
func (b *Budget) Spares(pods int) int {
	if most, err := intstr.GetScaledValueFromIntOrPercent(b.maxUnavailable, pods, true); err == nil {
		return most
	}
	if least, err := intstr.GetScaledValueFromIntOrPercent(b.minAvailable, pods, true); err == nil {
		return pods - least
	}
	return pods - b.Needed
}

// AsksOwners reports whether Expected is what the pods' owners want, and no mere count of the pods.
func (b *Budget) AsksOwners() bool {
	return b.SyncFailure == "" && (b.maxUnavailable != nil || b.minAvailable != nil && b.minAvailable.Type == intstr.String)
}
