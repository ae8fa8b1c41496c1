package fit

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Room is the place that the nodes which stay have for pods, less what one decision has given away.
// It checks what the scheduler's filters check, of the cluster as a pod's replacement will find it.
type Room struct {
	*site
	// added are the nodes that this decision counts on an autoscaler for.
	added []*snapshot.Node
	// going holds the pods that were asked to go, though the snapshot may not show it.
	going map[*snapshot.Pod]bool
	// expected holds the pods that do not exist yet: the promised replacements, and the daemons of added nodes.
	expected snapshot.PodIndex
	promised map[*snapshot.Pod]bool
	// listening lists the promised pods that have host ports.
	listening []*snapshot.Pod
	taken     map[*snapshot.Node]snapshot.Resources
	crowd     crowd
}

// site is what does not change as room is given away.
type site struct {
	cluster *snapshot.Cluster
	nodes   []*snapshot.Node
	growth  Growth
	// Leaving reports whether a node is an old one, which is cordoned by the time that a pod moves.
	Leaving func(*snapshot.Node) bool
	// Preview is true in a preview, where a pod that only has to wait fits.
	Preview bool
	// Unjudged is true in a preview that knows too little of the new nodes.
	Unjudged bool

	// These are filled on first use.
	domains map[scope]map[string]bool
	loads   map[*snapshot.Node]*load
	samples map[snapshot.Workload]*snapshot.Pod
	users   map[*snapshot.Node][]*snapshot.Pod
}

// NewRoom returns the free space on some nodes.
func NewRoom(c *snapshot.Cluster, nodes []*snapshot.Node, growth Growth) *Room {
	s := &site{
		cluster: c, nodes: nodes, growth: growth, Leaving: func(n *snapshot.Node) bool { return n.Leaving && n.Cordoned },
		domains: map[scope]map[string]bool{}, loads: map[*snapshot.Node]*load{},
		samples: map[snapshot.Workload]*snapshot.Pod{}, users: map[*snapshot.Node][]*snapshot.Pod{},
	}
	return s.Fresh()
}

// Fresh returns a Room on the same nodes, of which nothing has been given away.
func (s *site) Fresh() *Room {
	return &Room{site: s, going: map[*snapshot.Pod]bool{}, promised: map[*snapshot.Pod]bool{}, taken: map[*snapshot.Node]snapshot.Resources{}}
}

// Finding says why a pod must not go now. The zero value says that it may.
type Finding struct {
	Reason string
	// Lasting is true if waiting cannot help.
	Lasting bool
	// Unlabel lists the old nodes whose host name label is all that is in the way.
	Unlabel []*snapshot.Node
	// Awaits is a pod that has to leave one of those nodes first.
	Awaits *snapshot.Pod

	reserve func()
}

// Reserve takes the place that was found, if one was.
func (v Finding) Reserve() {
	if v.reserve != nil {
		v.reserve()
	}
}

// Fits reports whether the pod may go.
func (v Finding) Fits() bool { return v.Reason == "" }

// Place looks for a place that the scheduler is sure to find for a pod's replacement, were the pod asked to go now.
// Under a surge, the pod still runs when its replacement is scheduled. Nothing is given away before Finding.Reserve.
func (r *Room) Place(p *snapshot.Pod, surge bool) Finding {
	v := r.place(r.replace(p, surge))
	if place := v.reserve; v.Fits() && (!surge || r.Preview) {
		v.reserve = func() { place(); r.Leaves(p) }
	}
	return v
}

func (r *Room) place(want *replacement) Finding {
	if r.Preview || want.pinned {
		if reserve := r.findEventually(want); reserve != nil {
			return Finding{reserve: reserve}
		}
		return r.refuse(want)
	}
	if len(r.crowd.pods) >= MaxUnscheduled {
		return Finding{Reason: "many replacements have yet to be scheduled"}
	}
	now := r.search(want, moment{})
	if n := now.find(); n != nil {
		if reason := r.contest(now, n); reason != "" {
			return Finding{Reason: reason}
		}
		return Finding{reserve: func() { r.promise(now, n) }}
	}
	// What time or a patch will cure is surer than an autoscaler, which there may not be.
	hostnames := now.hostnamesInTheWay()
	switch {
	case !hostnames.Fits() && !hostnames.Lasting:
		return hostnames
	case r.search(want, moment{settled: true}).find() != nil:
		return Finding{Reason: now.explain().Reason}
	}
	if reserve := r.findByGrowing(want); reserve != nil {
		return Finding{reserve: reserve}
	}
	if hostnames.Lasting {
		return hostnames
	}
	refusal := r.refuse(want)
	if victim := r.Victim(want.pod); victim != nil {
		refusal.Reason += ", and its replacement would preempt pods such as " + victim.String()
	}
	return refusal
}

// Take holds a place for a pod's replacement, if there will be one once the pods
// that are on their way out have gone. It reports whether there was.
func (r *Room) Take(p *snapshot.Pod) bool { return r.take(r.replace(p, false)) }

// Expect holds a place, if there is one, for a pod like p that is already on its way.
func (r *Room) Expect(p *snapshot.Pod) { r.take(r.replace(p, true)) }

// Leaves records that a pod has been asked to go.
func (r *Room) Leaves(p *snapshot.Pod) { r.going[p] = true }

func (r *Room) take(want *replacement) bool {
	reserve := r.findEventually(want)
	if reserve != nil {
		reserve()
	}
	return reserve != nil
}

// findEventually returns what holds a place that there is or will be, or nil.
func (r *Room) findEventually(want *replacement) (reserve func()) {
	if want.pinned {
		return nil
	}
	if r.Unjudged && want.local == nil {
		return func() {}
	}
	for _, at := range []moment{{}, {settled: true}} {
		s := r.search(want, at)
		if n := s.find(); n != nil {
			return func() { r.promise(s, n) }
		}
	}
	return r.findByGrowing(want)
}

func (r *Room) promise(s *search, n *snapshot.Node) {
	if r.taken[n] == nil {
		r.taken[n] = snapshot.Resources{}
	}
	r.taken[n].Add(s.needs, +1)
	if !s.unjudged {
		placed := s.pod.On(n)
		r.promised[placed] = true
		r.expected.Add(placed)
		if len(placed.Placement.Ports) > 0 {
			r.listening = append(r.listening, placed)
		}
	}
	if !r.isAdded(n) {
		r.crowd = r.crowd.with(s)
	}
}

// replacement is what is certain of the pod that comes next.
type replacement struct {
	pod *snapshot.Pod
	// replaces is gone by the time that it is scheduled. It is nil under a surge.
	replaces *snapshot.Pod
	// unjudged is true where it may differ from the last, or be placed by other rules. Then only its volumes count.
	unjudged bool
	// pinned is true when its controller would put it on the same node.
	pinned bool
	// local is a volume that no other node, and none that is yet to come, can reach.
	local   *corev1.PersistentVolume
	volumes []snapshot.CSIVolume
	// needs are its requests, and a slot for each volume.
	needs snapshot.Resources
}

func (r *Room) replace(p *snapshot.Pod, surge bool) *replacement {
	owner := r.cluster.Controllers[p.Workload]
	outdated := owner != nil && owner.Revision != "" && owner.Revision != p.Labels[appsv1.ControllerRevisionHashLabelKey]
	want := &replacement{
		pod: p, unjudged: outdated || p.CustomScheduler || p.Placeholder,
		pinned: owner != nil && owner.NodeName != "" && owner.NodeName == p.NodeName,
		local:  r.cluster.LocalVolume(p), volumes: distinct(r.cluster.CSIVolumesOf(p)),
	}
	if !surge {
		want.replaces = p
	}
	if hash, surged := p.SurgedFrom(); want.unjudged {
		want.pod = &snapshot.Pod{Workload: p.Workload, Claims: p.Claims, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}
	} else if surged { // its replacement has the label that the surge took
		want.pod = p.On(p.Node)
		want.pod.Labels = map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: hash}
		maps.Copy(want.pod.Labels, p.Labels)
	}
	want.needs = withSlots(want.pod.Requests, want.volumes)
	return want
}
