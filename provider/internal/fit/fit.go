package fit

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	volumehelper "k8s.io/component-helpers/storage/volume"
	"k8s.io/klog/v2"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Room is the free space on the nodes that stay, less what one decision has given away.
//
// It checks what the scheduler's filters check of one pod and one node. Rules
// that involve other pods (pod affinity, topology spread, host ports) are not
// judged, because the answer changes when the pod itself leaves.
type Room struct {
	cluster *snapshot.Cluster
	nodes   []*snapshot.Node
	// growing is the group that an autoscaler could add a node to.
	growing string
	// headroom is how many such nodes this decision may still count on.
	headroom int
	// Unjudged is true in a preview that knows too little of the new nodes.
	Unjudged bool
	taken    map[*snapshot.Node]snapshot.Resources
}

// Growth is what an autoscaler could add.
type Growth struct {
	Group string
	Nodes int
}

// NewRoom returns the free space on some nodes.
func NewRoom(c *snapshot.Cluster, nodes []*snapshot.Node, growth Growth) *Room {
	return &Room{cluster: c, nodes: nodes, growing: growth.Group, headroom: growth.Nodes, taken: map[*snapshot.Node]snapshot.Resources{}}
}

// GiveBack forgets what has been taken.
func (r *Room) GiveBack() { clear(r.taken) }

// Take finds a place for a pod's replacement and holds it. It reports whether there was one.
func (r *Room) Take(p *snapshot.Pod) bool {
	if r.pinned(p) {
		return false
	}
	p = r.replacement(p)
	tied := r.cluster.LocalVolume(p) != nil // no node that is yet to come will do
	if r.Unjudged && !tied {
		return true
	}
	for _, n := range r.nodes {
		if lacking(p, n, n.Used, r.taken[n]) == "" && r.admits(n, p) {
			if r.taken[n] == nil {
				r.taken[n] = snapshot.Resources{}
			}
			r.taken[n].Add(p.Requests, +1)
			return true
		}
	}
	return !tied && r.grow(p)
}

// pinned reports whether the pod's controller would put its replacement on the same node.
func (r *Room) pinned(p *snapshot.Pod) bool {
	owner := r.cluster.Controllers[p.Workload]
	return owner != nil && owner.NodeName != "" && owner.NodeName == p.NodeName
}

// grow reports whether an autoscaler could add a node for the pod.
func (r *Room) grow(p *snapshot.Pod) bool {
	for _, n := range r.nodes {
		if n.Object.Labels[snapshot.KarpenterLabel] != "" && Suits(p, n) {
			return true // Karpenter picks a size and a zone to suit the pod
		}
		if r.headroom > 0 && r.couldAdd(n, p) {
			r.headroom--
			r.nodes = append(r.nodes, snapshot.Imagine(n.Object.Labels, n.Object.Spec.Taints, n))
			return r.Take(p)
		}
	}
	return false
}

// replacement is what is certain of the pod that comes next. Where that may differ
// from this one, or be placed by other rules, only its volumes are.
func (r *Room) replacement(p *snapshot.Pod) *snapshot.Pod {
	owner := r.cluster.Controllers[p.Workload]
	outdated := owner != nil && owner.Revision != "" && owner.Revision != p.Labels[appsv1.ControllerRevisionHashLabelKey]
	if outdated || p.CustomScheduler || p.Placeholder {
		return &snapshot.Pod{NodeName: p.NodeName, Claims: p.Claims, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}
	}
	return p
}

// couldAdd reports whether the autoscaler could add a node like n that takes the pod.
func (r *Room) couldAdd(n *snapshot.Node, p *snapshot.Pod) bool {
	return r.growing != "" && n.Group == r.growing && lacking(p, n, n.Daemons, nil) == "" && r.admits(n, p)
}

// Suits reports whether a pod's selector, node affinity and tolerations let it onto a node.
func Suits(p *snapshot.Pod, n *snapshot.Node) bool { return Matches(p, n) && untolerated(p, n) == nil }

func (r *Room) admits(n *snapshot.Node, p *snapshot.Pod) bool {
	return Suits(p, n) && r.unreachableVolume(p, n) == nil
}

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

func (r *Room) unreachableVolume(p *snapshot.Pod, n *snapshot.Node) *corev1.PersistentVolume {
	for _, volume := range r.cluster.VolumesOf(p) {
		zone, nodeZone := volume.Labels[corev1.LabelTopologyZone], n.Object.Labels[corev1.LabelTopologyZone]
		elsewhere := zone != "" && nodeZone != "" && !slices.Contains(strings.Split(zone, "__"), nodeZone)
		if elsewhere || volumehelper.CheckNodeAffinity(volume, n.Object.Labels) != nil {
			return volume
		}
	}
	return nil
}

// lacking names a resource that the node has too little of, the first by name.
func lacking(p *snapshot.Pod, n *snapshot.Node, used, taken snapshot.Resources) (lacks corev1.ResourceName) {
	if n.Allocatable == nil {
		return "" // a node that preview imagined, of unknown size
	}
	for name, amount := range p.Requests {
		if amount > 0 && amount > n.Allocatable[name]-used[name]-taken[name] && (lacks == "" || name < lacks) {
			lacks = name
		}
	}
	return lacks
}
