package drain

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/fit"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// rank says how soon an old node should go.
type rank int

const (
	rankChosen  rank = iota // its mark is on the way, or it has left the load balancers ahead of its turn
	rankUntried             // no new target can be healthy before one of its pods has moved
	rankSpent               // given up and empty, so its instance can make room at once
	rankBroken              // given up, and one of its pods does not serve
	rankSuspect             // it belongs to an attempt that was given up
	rankOrdinary
	rankNoCanary // it is empty, and so would prove nothing before the pause
	rankCramped  // one of its pods fits on no new node yet
	rankHeld     // a pod on it is blocked, or waits for its siblings
	rankEmpty    // it has no pod to move
)

// rank is the one order of nodes. room is what the new nodes have, when the node's instance is to end
// after its turn, and nil otherwise. An empty node is then as good as any, since it makes room soonest.
func (v *view) rank(n *snapshot.Node, room *fit.Room) rank {
	switch {
	case v.isChosen(n):
		return rankChosen
	case room != nil && slices.ContainsFunc(v.unproven, lacksTargets) && v.hasUntriedTarget(n):
		return rankUntried
	case v.hasPodToAwait(n):
		return rankHeld
	case room == nil && n.Movable == 0:
		return rankEmpty
	case room != nil:
		pods, _ := v.podsToMove(n)
		if slices.ContainsFunc(pods, func(p *snapshot.Pod) bool { return p.Replaced() && !room.Take(p) }) {
			return rankCramped
		}
		switch {
		case len(pods) == 0 && v.givenUp(n):
			return rankSpent
		case slices.ContainsFunc(pods, v.needsRescue):
			return rankBroken
		case len(pods) == 0 && v.roll.PauseAfter != nil:
			return rankNoCanary
		}
	}
	if v.givenUp(n) {
		return rankSuspect
	}
	return rankOrdinary
}

func (v *view) isChosen(n *snapshot.Node) bool {
	return v.memory.picked[n.Name] || (n.Exclusion != nil || v.memory.excluding[n.Name]) && v.hasServingTarget(n)
}

// nextInTurn returns up to so many of the waiting nodes. To rank a node reads its pods, so it
// stops once it has enough ordinary ones: the chosen are put first, and the suspect come first.
func (v *view) nextInTurn(waiting []*snapshot.Node, count int) []*snapshot.Node {
	chosen := slices.DeleteFunc(slices.Clone(waiting), func(n *snapshot.Node) bool { return !v.isChosen(n) })
	others := slices.DeleteFunc(slices.Clone(waiting), v.isChosen)
	var byRank [rankEmpty + 1][]*snapshot.Node
	missing := count
	for _, n := range slices.Concat(chosen, others) {
		if missing == 0 {
			break
		}
		r := v.rank(n, nil)
		byRank[r] = append(byRank[r], n)
		if r <= rankOrdinary {
			missing--
		}
	}
	return slices.Concat(byRank[:]...)[:min(count, len(waiting))]
}

// nextToEnd returns up to so many of the waiting nodes, whose instances are to end.
// Within a rank, it prefers a zone where a new node stands vacant.
func (v *view) nextToEnd(waiting []*snapshot.Node, count int) (next []*snapshot.Node) {
	room := v.roomOffOldNodes()
	vacant, ranks := map[string]int{}, map[*snapshot.Node]rank{}
	for _, n := range v.new {
		if n.Movable == 0 {
			vacant[zoneOf(n)]++
		}
	}
	for _, n := range waiting {
		ranks[n] = v.rank(n, room.Fresh())
	}
	hasVacancy := func(n *snapshot.Node) int { return min(max(vacant[zoneOf(n)], 0), 1) }
	for len(next) < count && len(waiting) > 0 {
		n := slices.MinFunc(waiting, func(a, b *snapshot.Node) int {
			return cmp.Or(cmp.Compare(ranks[a], ranks[b]), hasVacancy(b)-hasVacancy(a))
		})
		waiting = slices.DeleteFunc(waiting, func(other *snapshot.Node) bool { return other == n })
		vacant[zoneOf(n)]--
		next = append(next, n)
	}
	return next
}

func (v *view) roomOffOldNodes() *fit.Room {
	return fit.NewRoom(v.cluster, v.lastingNodes(), fit.Growth{})
}

// lastingNodes are the open nodes that are still there when the roll ends.
func (v *view) lastingNodes() []*snapshot.Node {
	return slices.DeleteFunc(open(v.cluster.Nodes, v.roll), v.roll.retires)
}

// canRescueANode reports whether one of some nodes was given up, and could be emptied now.
func (v *view) canRescueANode(nodes []*snapshot.Node) bool {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n *snapshot.Node) bool { return !v.givenUp(n) })
	if len(nodes) == 0 {
		return false
	}
	room := v.roomOffOldNodes()
	return slices.ContainsFunc(nodes, func(n *snapshot.Node) bool { return v.rank(n, room.Fresh()) < rankCramped })
}

func (v *view) hasPodToAwait(n *snapshot.Node) bool {
	for _, p := range n.Pods {
		if p.Movable() && (v.isBlocked(p) || v.roll.PulumiPod.is(p) || v.awaitsSiblings(p) || v.wouldLoseData(Move{Pod: p})) {
			return true
		}
	}
	return false
}

func zoneOf(n *snapshot.Node) string { return n.Object.Labels[corev1.LabelTopologyZone] }
