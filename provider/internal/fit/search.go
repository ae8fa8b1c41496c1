package fit

import (
	"iter"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// moment says at what moment the cluster is judged. The zero value is now.
type moment struct {
	// settled looks ahead to when the pods that are going have gone, the pods that this one
	// must be near have moved, and the old nodes that can lose their host name have lost it.
	settled bool
	// unlabelled holds nodes that are taken to have lost their host name.
	unlabelled map[*snapshot.Node]bool
}

// search is one look for a node. Like the scheduler's PreFilter, it first reads the
// pods that bear on this one, so that each node then costs a few look-ups.
type search struct {
	room *Room
	*replacement
	moment

	repelled repulsion
	near     attraction
	skews    []skew
	// rival is a promised pod of another workload whose node, which only the scheduler knows, bears on this one.
	rival *snapshot.Pod
	// margin remembers the last answer of crowd.leaves.
	margin margin
}

func (r *Room) search(want *replacement, o moment) *search {
	s := &search{room: r, replacement: want, moment: o}
	if !want.unjudged {
		s.readAntiAffinity()
		s.readAffinity()
		s.readSpreads()
		s.readPorts()
	}
	return s
}

// find returns the first node that takes the pod, or nil.
func (s *search) find() *snapshot.Node {
	for n := range s.room.open {
		if s.takes(n) {
			return n
		}
	}
	return nil
}

func (s *search) takes(n *snapshot.Node) bool { return s.hasRoom(n, s.room.taken[n]) && s.admits(n) }

// admits applies every filter but the one for room.
func (s *search) admits(n *snapshot.Node) bool {
	return s.repelled.from(n) == nil && s.near.allows(n) && s.skewedOn(n) == nil && s.suits(n) && s.portInUse(n) == nil
}

// suits applies the filters that no other pod bears on.
func (s *search) suits(n *snapshot.Node) bool {
	return Suits(s.pod, n) && unreachableVolume(s.room.cluster, s.pod, n) == nil
}

// open yields the nodes that a pod can go to.
func (r *Room) open(yield func(*snapshot.Node) bool) {
	for _, nodes := range [][]*snapshot.Node{r.nodes, r.added} {
		for _, n := range nodes {
			if !yield(n) {
				return
			}
		}
	}
}

// selected yields the pods that a term selects, of those that hold a place on a node.
func (s *search) selected(t *snapshot.Term) iter.Seq[*snapshot.Pod] {
	return func(yield func(*snapshot.Pod) bool) {
		for _, index := range s.indexes() {
			for p := range index.Candidates(t) {
				if s.present(p) && s.room.cluster.Selects(t, p) && !yield(p) {
					return
				}
			}
		}
	}
}

func (s *search) indexes() [2]*snapshot.PodIndex {
	return [2]*snapshot.PodIndex{&s.room.cluster.Scheduled, &s.room.expected}
}

// present reports whether a pod still holds its place. To the scheduler, one that is terminating does.
func (s *search) present(p *snapshot.Pod) bool {
	return p != s.replaces && p.Node.Object != nil && (!s.settled || !s.going(p))
}

func (s *search) going(p *snapshot.Pod) bool { return p.Terminating() || s.room.going[p] }

// heed notes a pod that bears on this one, in case it is a rival.
func (s *search) heed(p *snapshot.Pod) {
	if s.room.promised[p] && p.Workload != s.pod.Workload {
		s.rival = first(s.rival, p)
	}
}

// first picks between two pods by name, so that a message does not change with the order of a map. a may be nil.
func first(a, b *snapshot.Pod) *snapshot.Pod {
	if a == nil || snapshot.CompareNames(b, a) < 0 {
		return b
	}
	return a
}
