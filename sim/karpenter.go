package sim

import (
	"slices"
	"time"
)

const (
	nodePoolLabel = "karpenter.sh/nodepool"
	// nodePools has one of Auto Mode's, which takes any pod.
	nodePools = `{"items": [{"metadata": {"name": "default"},
		"spec": {"template": {"spec": {"nodeClassRef": {"group": "eks.amazonaws.com"}}}}}]}`
	// karpenterLaunch is from a Pending pod to its node's registration.
	karpenterLaunch = 45 * time.Second
)

type karpenter struct{ hasNodePool, launching bool }

// AddNodePool has Karpenter launch a node whenever a pod is Pending. It has none to begin with.
func (w *World) AddNodePool() { w.do(func() { w.hasNodePool = true }) }

func (w *World) launchFor(p *pod) {
	starting := func(n *node) bool { return n.Labels[nodePoolLabel] != "" && (!n.ready() || len(n.Spec.Taints) > 0) }
	if !w.hasNodePool || w.launching || p.workload.Selects != nil || slices.ContainsFunc(w.nodes, starting) {
		return
	}
	w.launching = true
	w.after(karpenterLaunch, func() {
		w.launching = false
		w.note("Karpenter launches %s", w.addNode(w.name("i-"), zones[0], map[string]string{nodePoolLabel: "default"}))
	})
}
