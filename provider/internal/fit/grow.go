package fit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Growth is what an autoscaler could add.
type Growth struct {
	// Like has a node of each kind that it could add. Repeats do no harm.
	Like []*snapshot.Node
	// Nodes is how many a decision may count on.
	Nodes int
}

// Added is how many nodes that do not exist yet have been counted on.
func (r *Room) Added() int { return len(r.added) }

func (r *Room) isAdded(n *snapshot.Node) bool { return slices.Contains(r.added, n) }

// findByGrowing returns what holds a place on a node that an autoscaler could add, or nil.
func (r *Room) findByGrowing(want *replacement) (reserve func()) {
	if want.local != nil || !r.Preview && r.Victim(want.pod) != nil {
		return nil
	}
	if slices.ContainsFunc(r.nodes, func(n *snapshot.Node) bool {
		return n.Object.Labels[snapshot.KarpenterLabel] != "" && Suits(want.pod, n)
	}) {
		return func() {} // Karpenter picks a size and a zone to suit the pod
	}
	if len(r.added) >= r.growth.Nodes {
		return nil
	}
	for _, like := range r.kindsFor(want) {
		n := like.Twin(fmt.Sprint("new node ", len(r.added)+1))
		takeBack := r.add(n)
		s := r.search(want, moment{settled: r.Preview})
		takes := s.takes(n)
		takeBack()
		if takes {
			return func() { r.add(n); r.promise(s, n) }
		}
	}
	return nil
}

// Victim returns a pod that the scheduler may end to make room for another. It does that at once, and waits for no autoscaler.
func (r *Room) Victim(p *snapshot.Pod) *snapshot.Pod {
	for _, n := range r.nodes {
		if !p.Preempts || !Holds(n, p) {
			continue
		}
		for _, other := range snapshot.ByName(n.Pods) {
			if other.Priority < p.Priority && other.Movable() && !other.Placeholder && !other.Terminating() {
				return other
			}
		}
	}
	return nil
}

// add counts on a node, with its daemons.
func (r *Room) add(n *snapshot.Node) (takeBack func()) {
	r.added = append(r.added, n)
	for _, p := range n.Pods {
		r.expected.Add(p)
	}
	return func() {
		r.added = r.added[:len(r.added)-1]
		for _, p := range n.Pods {
			r.expected.Remove(p)
		}
	}
}

// kindsFor returns one node of each zone and instance type that suits a pod.
// The zone that has gained the fewest comes first, as in an Auto Scaling group.
func (r *Room) kindsFor(want *replacement) (kinds []*snapshot.Node) {
	zone := func(n *snapshot.Node) string { return n.Object.Labels[corev1.LabelTopologyZone] }
	seen := map[[2]string]bool{}
	for _, n := range r.growth.Like {
		kind := [2]string{zone(n), n.Object.Labels[corev1.LabelInstanceTypeStable]}
		if !seen[kind] && Suits(want.pod, n) && unreachableVolume(r.cluster, want.pod, n) == nil {
			kinds, seen[kind] = append(kinds, n), true
		}
	}
	gained := map[string]int{}
	for _, n := range r.added {
		gained[zone(n)]++
	}
	slices.SortStableFunc(kinds, func(a, b *snapshot.Node) int { return gained[zone(a)] - gained[zone(b)] })
	return kinds
}
