package fit

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	volumehelper "k8s.io/component-helpers/storage/volume"
	"k8s.io/klog/v2"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Suits reports whether a pod's selector, node affinity and tolerations let it onto a node.
func Suits(p *snapshot.Pod, n *snapshot.Node) bool { return Matches(p, n) && untolerated(p, n) == nil }

// Matches reports whether a node has what a pod's selector and node affinity ask for.
func Matches(p *snapshot.Pod, n *snapshot.Node) bool {
	ok, err := p.Affinity.Match(n.Object)
	return ok || err != nil
}

// Repels reports whether a taint keeps pods off.
func Repels(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }

func untolerated(p *snapshot.Pod, n *snapshot.Node) *corev1.Taint {
	if len(n.Object.Spec.Taints) == 0 {
		return nil
	}
	taint, found := schedulinghelper.FindMatchingUntoleratedTaint(klog.Logger{}, n.Object.Spec.Taints, p.Tolerations, Repels, true)
	if !found {
		return nil
	}
	return &taint
}

func unreachableVolume(c *snapshot.Cluster, p *snapshot.Pod, n *snapshot.Node) *corev1.PersistentVolume {
	for _, volume := range c.VolumesOf(p) {
		zone, nodeZone := volume.Labels[corev1.LabelTopologyZone], n.Object.Labels[corev1.LabelTopologyZone]
		elsewhere := zone != "" && nodeZone != "" && !slices.Contains(strings.Split(zone, "__"), nodeZone)
		if elsewhere || volumehelper.CheckNodeAffinity(volume, n.Object.Labels) != nil {
			return volume
		}
	}
	return nil
}

// Holds reports whether a node would take a pod if it ran nothing but its daemons.
func Holds(n *snapshot.Node, p *snapshot.Pod) bool {
	for name, amount := range p.Requests {
		if n.Allocatable != nil && amount > n.Allocatable[name]-n.Daemons[name] {
			return false
		}
	}
	return Suits(p, n)
}
