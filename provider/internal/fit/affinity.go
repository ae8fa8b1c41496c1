package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// domain is the nodes that have one value of a label.
type domain struct{ key, value string }

func domainOf(n *snapshot.Node, key string) (domain, bool) {
	value, ok := n.Object.Labels[key]
	return domain{key, value}, ok
}

// conflict is a pod that another may not share a domain with.
type conflict struct {
	with *snapshot.Pod
	key  string
	// own is true if the term is the judged pod's, and false if it is the other's.
	own bool
}

// repulsion is where anti-affinity, the pod's own or that of others, keeps it from going.
type repulsion struct {
	keys      []string
	conflicts map[domain]*conflict
}

func (s *search) readAntiAffinity() {
	for i := range s.pod.Placement.AntiAffinity {
		term := &s.pod.Placement.AntiAffinity[i]
		for other := range s.selected(term) {
			s.repel(conflict{other, term.TopologyKey, true})
		}
	}
	for _, index := range s.indexes() {
		for other := range index.Repelling(s.pod) {
			for i := range other.Placement.AntiAffinity {
				if term := &other.Placement.AntiAffinity[i]; s.present(other) && s.room.cluster.Selects(term, s.pod) {
					s.repel(conflict{other, term.TopologyKey, false})
				}
			}
		}
	}
	slices.Sort(s.repelled.keys)
}

func (s *search) repel(c conflict) {
	s.heed(c.with)
	d, ok := domainOf(c.with.Node, c.key)
	if !ok || c.with.Placeholder && c.key == corev1.LabelHostname { // the scheduler would preempt it
		return
	}
	r := &s.repelled
	if r.conflicts == nil {
		r.conflicts = map[domain]*conflict{}
	}
	if known := r.conflicts[d]; known == nil || known.own == c.own && first(known.with, c.with) == c.with {
		r.conflicts[d] = new(c)
	}
	if !slices.Contains(r.keys, c.key) {
		r.keys = append(r.keys, c.key)
	}
}

// from returns a conflict that keeps the pod off a node, or nil.
func (r *repulsion) from(n *snapshot.Node) *conflict {
	for _, key := range r.keys {
		if d, ok := domainOf(n, key); ok && r.conflicts[d] != nil {
			return r.conflicts[d]
		}
	}
	return nil
}

// attraction is where a pod's affinity lets it go.
type attraction struct {
	terms []snapshot.Term
	// partnered holds the domains with a partner: a pod that all the terms select.
	partnered map[domain]bool
	// anywhere is true when any node with the terms' labels will do.
	anywhere bool
}

func (s *search) readAffinity() {
	c, terms := s.room.cluster, s.pod.Placement.Affinity
	if len(terms) == 0 {
		return
	}
	isPartner := func(p *snapshot.Pod) bool {
		return !slices.ContainsFunc(terms, func(t snapshot.Term) bool { return !c.Selects(&t, p) })
	}
	s.near = attraction{terms: terms, partnered: map[domain]bool{}}
	for p := range s.selected(&terms[0]) {
		// The scheduler counts a partner that is terminating, but it may be gone by then.
		if s.going(p) || !isPartner(p) {
			continue
		}
		s.heed(p)
		for _, t := range terms {
			if d, ok := domainOf(p.Node, t.TopologyKey); ok {
				s.near.partnered[d] = true
			}
		}
		if s.settled && p.Workload != s.pod.Workload && p.Movable() && s.room.Leaving(p.Node) {
			s.near.anywhere = true // it will move too, and this pod can follow
		}
	}
	if len(s.near.partnered) == 0 && isPartner(s.pod) {
		s.near.anywhere = true // the first of some pods that want each other
	}
}

func (a *attraction) allows(n *snapshot.Node) bool {
	for i := range a.terms {
		if d, ok := domainOf(n, a.terms[i].TopologyKey); !ok || !a.anywhere && !a.partnered[d] {
			return false
		}
	}
	return true
}
