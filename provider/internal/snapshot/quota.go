package snapshot

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// quota is a ResourceQuota.
type quota struct {
	metav1.ObjectMeta
	hard, left Resources
	scopes     []corev1.ScopedResourceSelectorRequirement
}

// quotaFacts are what a quota asks of a pod, besides its requests.
type quotaFacts struct {
	limits        Resources
	priorityClass string
	bestEffort    bool
}

func newQuota(q *corev1.ResourceQuota) *quota {
	result := &quota{ObjectMeta: identity(q), hard: resourcesOf(q.Status.Hard), left: resourcesOf(q.Status.Hard)}
	result.left.Add(resourcesOf(q.Status.Used), -1)
	for _, scope := range q.Spec.Scopes {
		result.scopes = append(result.scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if selector := q.Spec.ScopeSelector; selector != nil {
		result.scopes = append(result.scopes, selector.MatchExpressions...)
	}
	return result
}

func quotaFactsOf(p *corev1.Pod) quotaFacts {
	facts := quotaFacts{priorityClass: p.Spec.PriorityClassName, bestEffort: p.Status.QOSClass == corev1.PodQOSBestEffort}
	if slices.ContainsFunc(p.Spec.Containers, func(c corev1.Container) bool { return len(c.Resources.Limits) > 0 }) {
		facts.limits = resourcesOf(resourcehelper.PodLimits(p, resourcehelper.PodResourcesOptions{}))
	}
	return facts
}

// inScope is for a Deployment's pod, which never has a deadline.
func (f quotaFacts) inScope(scope corev1.ScopedResourceSelectorRequirement) bool {
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeNotTerminating:
		return true
	case corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort:
		return f.bestEffort == (scope.ScopeName == corev1.ResourceQuotaScopeBestEffort)
	case corev1.ResourceQuotaScopePriorityClass:
		has := f.priorityClass != "" && (len(scope.Values) == 0 || slices.Contains(scope.Values, f.priorityClass))
		return has == (scope.Operator == corev1.ScopeSelectorOpIn || scope.Operator == corev1.ScopeSelectorOpExists)
	}
	return false
}

func (q *quota) covers(p *Pod) bool {
	return !slices.ContainsFunc(q.scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool { return !p.quota.inScope(scope) })
}

// charge is how much of a quota's resource a pod uses.
func (p *Pod) charge(name corev1.ResourceName) int64 {
	if limited, ok := strings.CutPrefix(string(name), "limits."); ok {
		return p.quota.limits[corev1.ResourceName(limited)]
	}
	return p.Requests[corev1.ResourceName(strings.TrimPrefix(strings.TrimPrefix(string(name), corev1.DefaultResourceRequestsPrefix), "count/"))]
}

// QuotaWithoutRoom names a ResourceQuota that would refuse so many more pods like p. With
// none more, that is one which is overdrawn, and would refuse even the pod's replacement.
func (c *Cluster) QuotaWithoutRoom(p *Pod, more int) (name string) {
	for _, q := range c.quotas[p.Namespace] {
		if !q.covers(p) {
			continue
		}
		for resource, left := range q.left {
			if charge := p.charge(resource); charge > 0 && int64(more)*charge > left && (name == "" || Key(q) < name) {
				name = Key(q)
			}
		}
	}
	return name
}

// FillsQuota reports whether those of a namespace's pods that count leave a quota no room for one more like p.
func (c *Cluster) FillsQuota(p *Pod, counts func(*Pod) bool) bool {
	var neighbours []*Pod
	for w, pods := range c.Workloads {
		if w.Namespace == p.Namespace {
			neighbours = slices.AppendSeq(neighbours, maps.Values(pods))
		}
	}
	for _, q := range c.quotas[p.Namespace] {
		for resource, left := range q.hard {
			for _, other := range neighbours {
				// Only the count of objects takes in the pods that have finished.
				if counts(other) && q.covers(other) && (!other.Finished() || resource == "count/pods") {
					left -= other.charge(resource)
				}
			}
			if charge := p.charge(resource); q.covers(p) && charge > 0 && charge > left {
				return true
			}
		}
	}
	return false
}
