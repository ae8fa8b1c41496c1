package drain

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Shrink drains a group's surplus nodes onto whichever others stay. It keeps their instances until the goal End.
type Shrink struct {
	WholeGroup
	// Size is what the group shrinks to.
	Size int
	// surplus holds the names of the nodes that leave.
	surplus map[string]bool
}

// Traits implements Strategy.
func (Shrink) Traits() Traits { return Traits{Shrinks: true} }

// Reversed implements Strategy.
func (Shrink) Reversed() Strategy { return Recall{} }

// on keeps to an earlier run's choice. Otherwise it takes from the fullest zone, and there the node that is cheapest to lose.
func (s Shrink) on(c *snapshot.Cluster, roll Roll) Strategy {
	nodes := slices.DeleteFunc(slices.Clone(c.NodesOf(roll.Old...)), roll.removed)
	perZone, cost := map[string]int{}, map[*snapshot.Node][]int{}
	v := newView(c, NewMemory(), Roll{Groups: roll.Groups, Options: roll.Options, PulumiPod: roll.PulumiPod}, time.Now())
	for _, n := range nodes {
		perZone[zoneOf(n)]++
	}
	s.surplus = map[string]bool{}
	for len(s.surplus) < roll.Old[0].Desired-s.Size && len(nodes) > 0 {
		for _, n := range nodes {
			if cost[n] == nil {
				cost[n] = []int{rankOf(!n.Leaving), rankOf(n.Ready), rankOf(v.keepsAPod(n)), 0, n.Movable}
			}
			cost[n][3] = -perZone[zoneOf(n)]
		}
		next := slices.MinFunc(nodes, func(a, b *snapshot.Node) int { return slices.Compare(cost[a], cost[b]) })
		nodes = slices.DeleteFunc(nodes, func(n *snapshot.Node) bool { return n == next })
		s.surplus[next.Name] = true
		perZone[zoneOf(next)]--
	}
	return s
}

func rankOf(later bool) int {
	if later {
		return 1
	}
	return 0
}

// keepsAPod reports whether a node has a pod that would hold up its drain, or data that would be lost with it.
func (v *view) keepsAPod(n *snapshot.Node) bool {
	for _, p := range n.Pods {
		if move := (Move{Pod: p}); p.Movable() && (bareRule(v, move).wait || dataRule(v, move).wait) {
			return true
		}
	}
	for _, volume := range v.cluster.LocalVolumes {
		if volume.Spec.ClaimRef != nil && v.cluster.HostOf(volume) == n {
			return true
		}
	}
	return v.holdsAPod(n)
}

func (s Shrink) retires(n *corev1.Node) bool { return s.surplus[n.Name] }

func (Shrink) ended(groups Groups, n *snapshot.Node) bool { return groups.removed(n) }

// resize ends the instances together, once all are drained and all that they held is whole.
func (s Shrink) resize(d *decision) (sized bool) {
	g := d.roll.Old[0]
	if nodeless := g.Desired - len(d.cluster.NodesOf(g)); d.policy.Ends && len(d.old) == 0 && s.Size == 0 && nodeless > 0 {
		d.awaitAWS("group "+g.Name, "it has "+report.Count(nodeless, "instance")+" with no node in this cluster (drain.skip ends those too)")
		return false
	}
	if !d.policy.Ends || len(d.old) == 0 {
		return true
	}
	if d.plan.Drained == d.plan.OldNodes && countFunc(d.old, d.isClear) == len(d.old) && d.requireWhole(d.moved()) {
		for _, n := range d.old {
			d.plan.Remove = append(d.plan.Remove, Removal{n.Name, n.Group, n.Instance})
		}
		d.awaitAWS("node "+d.old[0].Name, "its instance has yet to be terminated")
	}
	return false
}

// Recall is the way back to a group that has had no successor. The nodes that took its pods are not ours to cordon.
// So it moves the pods that went there, and counts on the scheduler to prefer the group's empty nodes.
type Recall struct {
	WholeGroup
	// since is when the group's first turn began.
	since time.Time
}

// Traits implements Strategy.
func (Recall) Traits() Traits { return Traits{Recalls: true} }

func (r Recall) on(c *snapshot.Cluster, roll Roll) Strategy {
	for _, n := range c.NodesOf(roll.New.Group) {
		if n.Turn != nil && (r.since.IsZero() || n.Turn.Began.Before(r.since)) {
			r.since = n.Turn.Began.Truncate(time.Second) // as a pod's age is
		}
	}
	return r
}

// resize gives each replica a few tries, since the scheduler may choose the same node again.
func (r Recall) resize(d *decision) (sized bool) {
	d.plan.recalls, sized = true, true
	for _, w := range d.moved() {
		for _, p := range snapshot.ByName(d.cluster.Workloads[w]) {
			strayed := p.Node.Object != nil && !p.CreationTimestamp.Time.Before(r.since) && p.Node.Group != d.roll.New.Name
			mayTry := d.memory.moves[p.UID] != nil || d.memory.recalled[w] < maxReturns*d.tally(w).best
			if !r.since.IsZero() && strayed && mayTry && p.Replaced() && !p.Terminating() && !p.Finished() {
				d.move(p)
				sized = false
			}
		}
	}
	return sized
}
