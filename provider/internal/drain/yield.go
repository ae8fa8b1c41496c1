package drain

import (
	"maps"
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// A node whose pods wait for their siblings yields its turn to those, one node's at a time. See siblingRule.

// awaitedPods lists the pods on this roll's waiting nodes that a refused eviction may be waiting for. That of another
// group's roll counts too: with a group in each zone, each may hold the replica that the other's primary needs.
func (d *decision) awaitedPods() []*snapshot.Pod {
	if d.awaited != nil {
		return d.awaited
	}
	// So may a spread, for the pods that keep their node's host name label in its way.
	staysPut := func(p *snapshot.Pod) bool { return !p.Replaced() || d.exempt(p) != "" }
	d.awaited = slices.DeleteFunc(append([]*snapshot.Pod{}, d.hostnames.users...), staysPut)
	for _, n := range d.cluster.InTurn {
		for _, p := range n.Pods {
			if last := d.memory.moves[p.UID]; last != nil && last.declined {
				d.awaited = append(d.awaited, d.siblings(p)...)
			}
		}
	}
	d.awaited = slices.DeleteFunc(d.awaited, func(p *snapshot.Pod) bool {
		if d.roll.retires(p.Node) {
			return p.Node.InTurn()
		}
		return !d.isLeftToUs(p)
	})
	d.awaited = append(d.awaited, d.cutOffSiblings()...)
	slices.SortFunc(d.awaited, snapshot.CompareNames)
	d.awaited = slices.Compact(d.awaited)
	return d.awaited
}

// cutOffSiblings lists the pods whose nodes another roll has taken out of the load balancers, and then left.
// Until one has moved, its sibling on our node is a target that cannot be spared.
func (d *decision) cutOffSiblings() (pods []*snapshot.Pod) {
	for _, n := range d.cluster.InTurn {
		for _, p := range n.Pods {
			if !d.roll.retires(n) || !p.Movable() || !p.Serving() || d.isLeavingBalancers(n) || !d.servesThroughNode(p) {
				continue
			}
			for _, other := range d.cluster.Workloads[p.Workload] {
				if other.Node.Exclusion != nil && !d.roll.retires(other.Node) && comesBackElsewhere(other) && d.otherRollIsIdle() {
					pods = append(pods, other)
				}
			}
		}
	}
	return pods
}

// otherRollsPatience is how long another roll is given to move a pod that this one waits for.
const otherRollsPatience = 3 * time.Minute

// isLeftToUs reports whether another roll, which has cordoned a pod's node, is not going to move it. That roll may be waiting for
// this one's lock, or for its end. A hold on it is heeded, and a surge is left to the roll that would have to undo it.
func (v *view) isLeftToUs(p *snapshot.Pod) bool {
	return p.Workload.Kind != snapshot.KindDeployment && v.otherRollIsIdle()
}

func (v *view) otherRollIsIdle() bool {
	asks := func(n *snapshot.Node) bool { return n.Request != nil }
	waitedLong := func(n *snapshot.Node) bool { return v.roll.retires(n) && v.due(n.Turn.Began.Add(otherRollsPatience)) }
	return !slices.ContainsFunc(v.cluster.Nodes, asks) && slices.ContainsFunc(v.cluster.InTurn, waitedLong)
}

// yield moves the awaited pods of one other node, if a node has pods left and none of them is in motion.
func (d *decision) yield(n *snapshot.Node, pods []*snapshot.Pod) {
	if n.Turn.Yielded {
		for _, p := range d.underWay(n) {
			d.move(p) // a surge has a second half
		}
	}
	if len(pods) == 0 || slices.ContainsFunc(pods, func(p *snapshot.Pod) bool { return d.moving[p] || p.Terminating() || d.memory.mayGo(p) }) {
		return
	}
	siblings := d.awaitedPods()
	if len(siblings) == 0 || !d.atRest(n) || d.recordSiblings(n, siblings) {
		return
	}
	var host *snapshot.Node
	for _, p := range siblings {
		if host == nil || p.Node == host {
			d.move(p)
			if d.moving[p] {
				host = p.Node
			}
		}
	}
}

// recordSiblings makes the siblings' floors part of the node's turn, before any of them moves. It reports whether it had to.
func (d *decision) recordSiblings(n *snapshot.Node, siblings []*snapshot.Pod) bool {
	turn := *n.Turn
	turn.Yielded, turn.Best = true, d.bestsFor(siblings)
	maps.Copy(turn.Best, n.Turn.Best)
	if n.Turn.Yielded && len(turn.Best) == len(n.Turn.Best) {
		return false
	}
	d.mark(n, Mark{Turn: &turn})
	return true
}
