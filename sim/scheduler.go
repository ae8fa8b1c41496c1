package sim

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const nodeMilliCPU = 4000

// schedule binds each pod that waits to the best node that can run it.
func (w *World) schedule() {
	for _, wl := range w.workloads {
		for _, p := range wl.pods {
			if p.node != nil || p.terminating() {
				continue
			}
			if feasible := filter(w.nodes, p.fitsOn); len(feasible) > 0 {
				w.bind(p, slices.MaxFunc(feasible, func(a, b *node) int { return w.score(p, a) - w.score(p, b) }))
				continue
			}
			w.launchFor(p)
			if p.setCondition(corev1.PodScheduled, false) {
				p.Status.Conditions[0].Message = "0 nodes are available"
				w.put(p.Pod)
			}
		}
	}
}

func (p *pod) fitsOn(n *node) bool {
	wl := p.workload
	sibling := func(other *pod) bool { return other.workload == wl && !other.finished() }
	if (wl.OnePerNode || wl.HostPort > 0) && slices.ContainsFunc(n.pods, sibling) {
		return false
	}
	if v := wl.volumes[p.slot]; v != nil && !v.reaches(n) {
		return false
	}
	return n.suits(wl) && n.requested()+wl.milliCPU() <= nodeMilliCPU
}

// suits goes by the node's labels and taints. A DaemonSet's pods tolerate those that Kubernetes itself sets.
func (n *node) suits(wl *Workload) bool {
	for key, value := range wl.Selects {
		if n.Labels[key] != value {
			return false
		}
	}
	daemon := wl.Kind == DaemonSet
	repels := func(t corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule && (!daemon || !slices.Contains(conditionTaints, t.Key))
	}
	return wl.ToleratesAll || (daemon || !n.Spec.Unschedulable) && !slices.ContainsFunc(n.Spec.Taints, repels)
}

func (n *node) requested() (milliCPU int) {
	for _, p := range n.pods {
		if !p.finished() {
			milliCPU += p.workload.milliCPU()
		}
	}
	return milliCPU
}

// score weighs what the default plugins do: taints, the spread of a workload, and free room. The rest, such as a cached image, is chance.
func (w *World) score(p *pod, n *node) int {
	score := 100 * (nodeMilliCPU - n.requested()) / nodeMilliCPU
	score -= 60 * count(n.pods, func(other *pod) bool { return other.workload == p.workload && other.active() })
	if !p.workload.ToleratesAll && slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectPreferNoSchedule }) {
		score -= 300
	}
	return score + int(w.chance(string(p.UID)+n.Name, 0)%5)
}
