package drain

import (
	"maps"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// siblingRule is for a pod whose budget waits for other pods to move, as a database's primary does until a
// replica is on a node that stays. Its node goes last. If that is not enough, the node yields its turn to
// those pods, one node's at a time, so that no more nodes have pods in motion than have a turn.
type siblingRule struct{}

// judge keeps the pods of a node that has yielded while others are in motion in its place.
func (r siblingRule) judge(d *decision, move *Move) verdict {
	p := move.Pod
	if n := p.Node; n.InTurn() && n.Turn.Yielded && p.Serving() && !d.memory.mayGo(p) && !r.atRest(d, n) {
		return wait(report.Replacement, "")
	}
	return verdict{}
}

func (r siblingRule) notice(d *decision, p *snapshot.Pod) string {
	if !r.awaitsSiblings(d, p) {
		return ""
	}
	return describeBudgets(d.cluster.BudgetsOf(p)) + ", so its siblings move first, and the roll stops unless that frees it"
}

// awaitsSiblings reports whether a pod's budget is at zero, and there are pods to move that may change that.
func (r siblingRule) awaitsSiblings(d *decision, p *snapshot.Pod) bool {
	return len(r.siblings(d, p)) > 0
}

// siblings lists those pods: the serving ones of the same workload or operator that are not
// under the budget, and the unready ones that are. To move any other would only spend it.
func (siblingRule) siblings(d *decision, p *snapshot.Pod) (pods []*snapshot.Pod) {
	budgets := d.cluster.BudgetsOf(p)
	if len(budgets) != 1 || budgets[0].Allowed > 0 || budgets[0].SyncFailure != "" || !p.Serving() {
		return nil
	}
	b := budgets[0]
	add := func(other *snapshot.Pod) {
		if n := other.Node; (n.Leaving || d.roll.IsOld(n.Group)) && other.Movable() && other.Replaced() && !other.Terminating() && d.exempt(other) == "" {
			pods = append(pods, other)
		}
	}
	if b.Healthy < b.Expected {
		for _, other := range d.cluster.Unready[p.Namespace] {
			if other.Workload != p.Workload && b.Covers(other) { // makeWayFor sees to the workload's own
				add(other)
			}
		}
		return pods
	}
	for _, w := range d.cluster.Related(p.Workload) {
		for _, other := range d.cluster.Workloads[w] {
			if !b.Covers(other) {
				add(other)
			}
		}
	}
	return pods
}

// awaited lists the pods on this roll's waiting nodes that a refused eviction may be waiting for. That of another
// group's roll counts too: with a group in each zone, each may hold the replica that the other's primary needs.
func (r siblingRule) awaited(d *decision) []*snapshot.Pod {
	if d.siblings != nil {
		return d.siblings
	}
	// So may a spread, for the pods that keep their node's host name label in its way.
	d.siblings = slices.DeleteFunc(append([]*snapshot.Pod{}, d.hostnames.users...), func(p *snapshot.Pod) bool { return !p.Replaced() || d.exempt(p) != "" })
	for _, n := range d.cluster.InTurn {
		for _, p := range n.Pods {
			if last := d.memory.moves[p.UID]; last != nil && last.declined {
				d.siblings = append(d.siblings, r.siblings(d, p)...)
			}
		}
	}
	d.siblings = slices.DeleteFunc(d.siblings, func(p *snapshot.Pod) bool { return p.Node.InTurn() || !d.roll.IsOld(p.Node.Group) })
	slices.SortFunc(d.siblings, snapshot.CompareNames)
	d.siblings = slices.Compact(d.siblings)
	return d.siblings
}

// yield moves the awaited pods of one other node, if a node has pods left and none of them is in motion.
func (r siblingRule) yield(d *decision, n *snapshot.Node, pods []*snapshot.Pod) {
	if n.Turn.Yielded {
		for _, p := range r.underWay(d, n) {
			d.move(p) // a surge has a second half
		}
	}
	if len(pods) == 0 || slices.ContainsFunc(pods, func(p *snapshot.Pod) bool { return d.moving[p] || p.Terminating() || d.memory.mayGo(p) }) {
		return
	}
	siblings := r.awaited(d)
	if len(siblings) == 0 || !r.atRest(d, n) || r.record(d, n, siblings) {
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

// record makes the siblings' floors part of the node's turn, before any of them moves. It reports whether it had to.
func (siblingRule) record(d *decision, n *snapshot.Node, siblings []*snapshot.Pod) bool {
	turn := *n.Turn
	turn.Yielded, turn.Best = true, map[snapshot.Workload]int{}
	for _, p := range siblings {
		turn.Best[p.Workload] = d.tally(p.Workload).best
	}
	maps.Copy(turn.Best, n.Turn.Best)
	if n.Turn.Yielded && len(turn.Best) == len(n.Turn.Best) {
		return false
	}
	d.mark(n, Mark{Turn: &turn})
	return true
}

// atRest reports whether every move that a node's turn answers for has been made good.
func (r siblingRule) atRest(d *decision, n *snapshot.Node) bool {
	for w := range n.Turn.Best {
		if d.tally(w).awaitsReplacement(n.Turn.Began) && !(turns{d}).givenUpOn(w) {
			return false
		}
	}
	return len(r.underWay(d, n)) == 0
}

// underWay lists the pods of a turn's workloads that have begun to leave a node which has no turn.
func (siblingRule) underWay(d *decision, n *snapshot.Node) (pods []*snapshot.Pod) {
	for _, w := range sortedWorkloads(n.Turn.Best) {
		t := d.tally(w)
		for _, p := range slices.Concat(t.going, t.surging) {
			if !p.Node.InTurn() && d.roll.IsOld(p.Node.Group) && d.exempt(p) == "" {
				pods = append(pods, p)
			}
		}
	}
	return pods
}
