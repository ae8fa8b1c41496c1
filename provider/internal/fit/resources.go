package fit

import (
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

const (
	// slotPrefix makes a resource of a CSI driver's attach limit. No real resource has a space in its name.
	slotPrefix = "slots of "
	// slot is one volume, in the thousandths that Resources count.
	slot      = 1000
	unlimited = math.MaxInt64 / 2
)

// load is what a node carries besides its pods' requests.
type load struct {
	// daemons are the DaemonSet pods that belong on the node and have yet to come, and awaited is what they request.
	daemons []*snapshot.Pod
	awaited snapshot.Resources
	// volumes are true if a pod uses them, and false if they are merely attached. It is nil until a pod needs it.
	volumes map[snapshot.CSIVolume]bool
}

func (s *site) loadOf(n *snapshot.Node) *load {
	if l := s.loads[n]; l != nil {
		return l
	}
	l := &load{awaited: snapshot.Resources{}}
	for w, set := range s.cluster.DaemonSets {
		if p := set.Template; n.DaemonSets[w].Pods == 0 && (p.NodeName == "" || p.NodeName == n.Name) && Suits(p, n) {
			p = s.sample(w, p)
			if mayStart(p, n) {
				l.daemons = append(l.daemons, p)
				l.awaited.Add(p.Requests, +1)
			}
		}
	}
	s.loads[n] = l
	return l
}

// sample prefers a DaemonSet's newest pod to its template, which lacks the requests that admission adds.
func (s *site) sample(w snapshot.Workload, template *snapshot.Pod) *snapshot.Pod {
	if s.samples[w] == nil {
		s.samples[w] = template
		for _, p := range s.cluster.Workloads[w] {
			if p.Seen > s.samples[w].Seen {
				s.samples[w] = p
			}
		}
	}
	return s.samples[w]
}

// mayStart is false for a daemon that is too large for what is left of a node, and so will take none of it.
func mayStart(daemon *snapshot.Pod, n *snapshot.Node) bool {
	for name, amount := range daemon.Requests {
		if n.Allocatable != nil && amount > n.Allocatable[name]-n.Used[name] {
			return false
		}
	}
	return true
}

func (s *search) hasRoom(n *snapshot.Node, taken snapshot.Resources) bool {
	for name := range s.needs {
		if left := s.left(n, name); left != unlimited && left < taken[name] {
			return false
		}
	}
	return true
}

// left is how much of a resource a node would have with the pod on it, and none of those promised.
func (s *search) left(n *snapshot.Node, name corev1.ResourceName) int64 {
	if driver, ok := strings.CutPrefix(string(name), slotPrefix); ok {
		return s.slotsLeft(n, driver)
	}
	if n.Allocatable == nil || s.needs[name] == 0 { // the first is a node that preview imagined, of unknown size
		return unlimited
	}
	return n.Allocatable[name] - n.Used[name] - s.room.loadOf(n).awaited[name] - s.needs[name]
}

func (s *search) slotsLeft(n *snapshot.Node, driver string) int64 {
	limit, limited := n.AttachLimits[driver]
	if !limited {
		return unlimited
	}
	held, added := s.room.volumesOn(n), 0
	for _, v := range s.volumes {
		if v.Driver == driver && !held[v] {
			added++
		}
	}
	if added == 0 {
		return unlimited
	}
	for v := range held {
		if v.Driver == driver {
			limit--
		}
	}
	return int64(limit-added) * slot
}

func (s *site) volumesOn(n *snapshot.Node) map[snapshot.CSIVolume]bool {
	l := s.loadOf(n)
	if l.volumes != nil {
		return l.volumes
	}
	l.volumes = map[snapshot.CSIVolume]bool{}
	for _, v := range s.cluster.CSIVolumesAttached(n) {
		l.volumes[v] = false
	}
	for _, p := range n.Pods {
		if !p.Finished() {
			for _, v := range s.cluster.CSIVolumesOf(p) {
				l.volumes[v] = true
			}
		}
	}
	return l.volumes
}

func withSlots(requests snapshot.Resources, volumes []snapshot.CSIVolume) snapshot.Resources {
	if len(volumes) == 0 {
		return requests
	}
	needs := snapshot.Resources{}
	maps.Copy(needs, requests)
	for _, v := range volumes {
		needs[corev1.ResourceName(slotPrefix+v.Driver)] += slot
	}
	return needs
}

func distinct[T comparable](items []T) (kept []T) {
	for _, item := range items {
		if !slices.Contains(kept, item) {
			kept = append(kept, item)
		}
	}
	return kept
}
