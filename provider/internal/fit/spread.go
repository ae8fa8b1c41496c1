package fit

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// skew is where one spread stands.
type skew struct {
	*snapshot.Spread
	// pods leaves out the domains that have none.
	pods map[string]int
	// most is how many pods a domain may already have, and still take this one.
	most int
}

// scope names a set of domains. Few of them serve all the workloads of a cluster.
type scope struct {
	spread  string
	settled bool
}

func (s *search) readSpreads() {
	for i := range s.pod.Placement.Spreads {
		spread := &s.pod.Placement.Spreads[i]
		k := skew{Spread: spread, pods: s.countPods(spread), most: spread.MaxSkew}
		if domains := s.countDomains(spread); domains >= spread.MinDomains && domains == len(k.pods) && domains > 0 {
			k.most += slices.Min(slices.Collect(maps.Values(k.pods)))
		}
		if s.room.cluster.Selects(&spread.Term, s.pod) {
			k.most--
		}
		s.skews = append(s.skews, k)
	}
}

func (s *search) countPods(spread *snapshot.Spread) map[string]int {
	pods := map[string]int{}
	if spread.Selector.Empty() { // it matches every pod, and yet the scheduler counts none
		return pods
	}
	for p := range s.selected(&spread.Term) {
		s.heed(p)
		if !s.going(p) && s.counts(spread, p.Node) {
			pods[p.Node.Object.Labels[spread.TopologyKey]]++
		}
	}
	return pods
}

func (s *search) countDomains(spread *snapshot.Spread) int {
	key, shared := scope{spread.Scope, s.settled}, s.unlabelled == nil
	existing, known := s.room.domains[key]
	if !known || !shared {
		existing = s.domainsAmong(s.room.cluster.Nodes, spread)
	}
	if shared {
		s.room.domains[key] = existing
	}
	count := len(existing)
	for value := range s.domainsAmong(s.room.added, spread) {
		if !existing[value] {
			count++
		}
	}
	return count
}

func (s *search) domainsAmong(nodes []*snapshot.Node, spread *snapshot.Spread) map[string]bool {
	values := map[string]bool{}
	for _, n := range nodes {
		if s.counts(spread, n) {
			values[n.Object.Labels[spread.TopologyKey]] = true
		}
	}
	return values
}

// counts reports whether a spread counts a node. It does so for a cordoned one too, unless it honors taints.
func (s *search) counts(spread *snapshot.Spread, n *snapshot.Node) bool {
	for i := range s.pod.Placement.Spreads { // one missing label takes a node out of them all
		key := s.pod.Placement.Spreads[i].TopologyKey
		if _, ok := n.Object.Labels[key]; !ok || key == corev1.LabelHostname && s.lostHostname(n) {
			return false
		}
	}
	if spread.HonorsTaints && (untolerated(s.pod, n) != nil || s.room.Leaving(n) && !s.pod.ToleratesCordon) {
		return false
	}
	return !spread.HonorsAffinity || Matches(s.pod, n)
}

// skewedOn returns a spread that keeps the pod off a node, or nil.
func (s *search) skewedOn(n *snapshot.Node) *skew {
	for i := range s.skews {
		k := &s.skews[i]
		if value, ok := n.Object.Labels[k.TopologyKey]; !ok || k.pods[value] > k.most {
			return k
		}
	}
	return nil
}
