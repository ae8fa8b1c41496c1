package drain

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	volumehelper "k8s.io/component-helpers/storage/volume"
	"k8s.io/klog/v2"
)

// resources holds amounts in thousandths.
type resources map[corev1.ResourceName]int64

func resourcesOf(list corev1.ResourceList) resources {
	r := make(resources, len(list)+1)
	for name, quantity := range list {
		r[name] = quantity.MilliValue()
	}
	return r
}

func (r resources) add(other resources, sign int) {
	for name, amount := range other {
		r[name] += int64(sign) * amount
	}
}

// room is the free space on the nodes that stay, less what one decision has given away.
//
// It checks what the scheduler's filters check of one pod and one node. Rules
// that involve other pods (pod affinity, topology spread, host ports) are not
// judged, because the answer changes when the pod itself leaves.
type room struct {
	cluster *Cluster
	nodes   []*Node
	// growing is the group that an autoscaler could add a node to.
	growing string
	// headroom is how many such nodes this decision may still count on.
	headroom int
	// unjudged is true in a preview that knows too little of the new nodes.
	unjudged bool
	taken    map[*Node]resources
}

func newRoom(c *Cluster, roll Roll) *room {
	r := &room{cluster: c, taken: map[*Node]resources{}}
	if s := roll.New; s != nil && s.Desired < s.Max {
		r.growing = s.Name
		r.headroom = min(s.Max-s.Desired, roll.Pace(s.Desired)) // there may be no autoscaler
	}
	for _, n := range c.sorted {
		if n.ready && !n.cordoned && !n.leaving && !roll.isOld(n.group) {
			r.nodes = append(r.nodes, n)
		}
	}
	return r
}

// take finds a place for a pod's replacement and holds it. It reports whether there was one.
func (r *room) take(p *Pod) bool {
	if r.pinned(p) {
		return false
	}
	p = r.replacement(p)
	tied := r.cluster.localVolume(p) != nil // no node that is yet to come will do
	if r.unjudged && !tied {
		return true
	}
	for _, n := range r.nodes {
		if lacking(p, n, n.used, r.taken[n]) == "" && r.admits(n, p) {
			if r.taken[n] == nil {
				r.taken[n] = resources{}
			}
			r.taken[n].add(p.requests, +1)
			return true
		}
	}
	return !tied && r.grow(p)
}

// pinned reports whether the pod's controller would put its replacement on the same node.
func (r *room) pinned(p *Pod) bool {
	owner := r.cluster.controllers[p.workload]
	return owner != nil && owner.nodeName != "" && owner.nodeName == p.node
}

// grow reports whether an autoscaler could add a node for the pod.
func (r *room) grow(p *Pod) bool {
	for _, n := range r.nodes {
		if n.object.Labels[karpenterLabel] != "" && matches(p, n) && untolerated(p, n) == nil {
			return true // Karpenter picks a size and a zone to suit the pod
		}
		if r.headroom > 0 && r.couldAdd(n, p) {
			r.headroom--
			r.nodes = append(r.nodes, &Node{object: n.object, nodeFacts: n.nodeFacts, used: n.daemons, daemons: n.daemons})
			return r.take(p)
		}
	}
	return false
}

// replacement is what is certain of the pod that comes next. Where that may differ
// from this one, or be placed by other rules, only its volumes are.
func (r *room) replacement(p *Pod) *Pod {
	owner := r.cluster.controllers[p.workload]
	outdated := owner != nil && owner.revision != "" && owner.revision != p.Labels[appsv1.ControllerRevisionHashLabelKey]
	if outdated || p.customScheduler || p.placeholder {
		return &Pod{node: p.node, claims: p.claims, tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}
	}
	return p
}

// couldAdd reports whether the autoscaler could add a node like n that takes the pod.
func (r *room) couldAdd(n *Node, p *Pod) bool {
	return r.growing != "" && n.group == r.growing && lacking(p, n, n.daemons, nil) == "" && r.admits(n, p)
}

func (r *room) admits(n *Node, p *Pod) bool {
	return matches(p, n) && untolerated(p, n) == nil && r.unreachableVolume(p, n) == nil
}

func matches(p *Pod, n *Node) bool {
	ok, err := p.affinity.Match(n.object)
	return ok || err != nil
}

func untolerated(p *Pod, n *Node) *corev1.Taint {
	if len(n.object.Spec.Taints) == 0 {
		return nil
	}
	taint, found := schedulinghelper.FindMatchingUntoleratedTaint(klog.Logger{}, n.object.Spec.Taints, p.tolerations, repels, true)
	if !found {
		return nil
	}
	return &taint
}

func (r *room) unreachableVolume(p *Pod, n *Node) *corev1.PersistentVolume {
	for _, volume := range r.cluster.volumesOf(p) {
		zone, nodeZone := volume.Labels[corev1.LabelTopologyZone], n.object.Labels[corev1.LabelTopologyZone]
		elsewhere := zone != "" && nodeZone != "" && !slices.Contains(strings.Split(zone, "__"), nodeZone)
		if elsewhere || volumehelper.CheckNodeAffinity(volume, n.object.Labels) != nil {
			return volume
		}
	}
	return nil
}

// lacking names a resource that the node has too little of, the first by name.
func lacking(p *Pod, n *Node, used, taken resources) (lacks corev1.ResourceName) {
	if n.allocatable == nil {
		return "" // a node that preview imagined, of unknown size
	}
	for name, amount := range p.requests {
		if amount > 0 && amount > n.allocatable[name]-used[name]-taken[name] && (lacks == "" || name < lacks) {
			lacks = name
		}
	}
	return lacks
}

// explain says why take failed. The cause is Misfit if waiting cannot help, and Room otherwise.
func (r *room) explain(p *Pod) (Cause, string) {
	if r.pinned(p) {
		return Misfit, p.workload.String() + " pins it to this node by spec.nodeName"
	}
	p = r.replacement(p)
	nodes, local := r.nodes, r.cluster.localVolume(p)
	keep := func(ok func(*Node) bool) bool {
		kept := slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return !ok(n) })
		if len(kept) > 0 {
			nodes = kept
		}
		return len(kept) > 0
	}
	switch {
	case local != nil && !keep(func(n *Node) bool { return r.unreachableVolume(p, n) == nil }):
		return Misfit, "its volume " + local.Name + " exists only on this node"
	case len(nodes) == 0:
		return Misfit, "no other node is Ready and schedulable"
	case !keep(func(n *Node) bool { return matches(p, n) }):
		return Misfit, "no node that stays matches its node selector or affinity"
	case !keep(func(n *Node) bool { return untolerated(p, n) == nil }):
		return Misfit, "it does not tolerate the taint " + untolerated(p, nodes[0]).ToString() + " on the nodes that stay"
	case !keep(func(n *Node) bool { return r.unreachableVolume(p, n) == nil }):
		return Misfit, "no node that stays is in the zone of its volume " + r.unreachableVolume(p, nodes[0]).Name
	case keep(func(n *Node) bool { return lacking(p, n, n.used, nil) == "" || r.couldAdd(n, p) }):
		return Room, "the free room is needed by pods that are on their way"
	}
	for _, name := range slices.Sorted(maps.Keys(p.requests)) {
		var most int64
		for _, n := range nodes {
			most = max(most, n.allocatable[name]-n.used[name])
		}
		if most < p.requests[name] {
			cause := Misfit
			if strings.Contains(string(name), "/") {
				cause = Room // a device plugin can take minutes to announce its devices
			}
			return cause, fmt.Sprintf("no node that stays has %s %s free (most: %s)", amount(name, p.requests[name]), name, amount(name, most))
		}
	}
	return Misfit, "no node that stays has room for all its requests at once"
}

func amount(name corev1.ResourceName, thousandths int64) string {
	if name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage {
		return strconv.FormatInt(thousandths/1000>>20, 10) + "Mi"
	}
	return strconv.FormatFloat(float64(thousandths)/1000, 'f', -1, 64)
}
