package snapshot

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
)

// Twin imagines another node of the same kind: a host of its own, with only the pods that every such node runs.
func (n *Node) Twin(name string) *Node {
	labels := map[string]string{}
	maps.Copy(labels, n.Object.Labels)
	maps.DeleteFunc(labels, func(_, value string) bool { return value != "" && value == n.Name }) // as a driver of local volumes sets
	labels[corev1.LabelHostname] = name

	twin := Imagine(labels, n.Object.Spec.Taints, nil)
	twin.Name, twin.Allocatable, twin.AttachLimits = name, n.Allocatable, n.AttachLimits
	twin.CopyDaemons(n, func(*Pod) bool { return true })
	return twin
}

// CopyDaemons gives an imagined node the wanted ones of the pods that stay on another.
func (n *Node) CopyDaemons(from *Node, wanted func(*Pod) bool) {
	for key, p := range from.Pods {
		if (p.stays || p.PerNode) && !p.Finished() && !p.Terminating() && wanted(p) {
			n.Pods[key] = p.On(n)
			n.count(p, +1)
		}
	}
}

// On returns a copy of a pod, as if it ran on another node. The node is not told.
func (p *Pod) On(n *Node) *Pod {
	moved := *p
	moved.Node, moved.NodeName, moved.DeletionTimestamp = n, n.Name, nil
	return &moved
}
