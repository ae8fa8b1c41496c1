package snapshot

import corev1 "k8s.io/api/core/v1"

// Resources holds amounts in thousandths.
type Resources map[corev1.ResourceName]int64

func resourcesOf(list corev1.ResourceList) Resources {
	r := make(Resources, len(list)+1)
	for name, quantity := range list {
		r[name] = quantity.MilliValue()
	}
	return r
}

// Add adds the amounts, or with a sign of -1 takes them away.
func (r Resources) Add(other Resources, sign int) {
	for name, amount := range other {
		r[name] += int64(sign) * amount
	}
}
