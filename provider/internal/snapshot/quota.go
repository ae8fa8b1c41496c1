package snapshot

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// quota is a ResourceQuota.
type quota struct {
	metav1.ObjectMeta
	left corev1.ResourceList
}

func quotaSources() []source {
	return []source{{resource: "resourcequotas", example: &corev1.ResourceQuota{}}}
}

func newQuota(q *corev1.ResourceQuota) *quota {
	left := corev1.ResourceList{}
	for name, hard := range q.Status.Hard {
		hard = hard.DeepCopy()
		hard.Sub(q.Status.Used[name])
		left[name] = hard
	}
	return &quota{identity(q), left}
}

// quotaUse is what a pod is charged, under every name that a quota may have for it.
func quotaUse(p *corev1.Pod) corev1.ResourceList {
	one := resource.MustParse("1")
	use := corev1.ResourceList{corev1.ResourcePods: one, "count/pods": one}
	for name, amount := range resourcehelper.PodRequests(p, resourcehelper.PodResourcesOptions{}) {
		use[name], use[corev1.DefaultResourceRequestsPrefix+name] = amount, amount
	}
	for name, amount := range resourcehelper.PodLimits(p, resourcehelper.PodResourcesOptions{}) {
		use["limits."+name] = amount
	}
	return use
}

// FullQuota names a ResourceQuota with no room for a second pod like a surged one, whatever its scopes.
func (c *Cluster) FullQuota(p *Pod) (name string) {
	for _, q := range c.quotas[p.Namespace] {
		for resource, left := range q.left {
			if use, charged := p.quotaUse[resource]; charged && use.Cmp(left) > 0 && (name == "" || Key(q) < name) {
				name = Key(q)
			}
		}
	}
	return name
}
