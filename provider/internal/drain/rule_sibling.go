package drain

import (
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// siblingRule is for a pod whose budget waits for other pods to move, as a database's primary does until a
// replica is on a node that stays. Its node goes last. If that is not enough, the node yields its turn to
// those pods, one node's at a time, so that no more nodes have pods in motion than have a turn.
//
// It keeps the pods of a node that has yielded while others are in motion in its place.
func siblingRule(v *view, move Move) verdict {
	p := move.Pod
	hasYielded := p.Node.InTurn() && p.Node.Turn.Yielded
	if hasYielded && p.Serving() && !v.memory.mayGo(p) && !v.atRest(p.Node) {
		return wait(report.Replacement, "")
	}
	return verdict{}
}

func siblingNotice(v *view, p *snapshot.Pod) string {
	if !v.awaitsSiblings(p) {
		return ""
	}
	return describeBudgets(v.cluster.BudgetsOf(p)) + ", so its siblings move first, and the roll stops unless that frees it"
}

// awaitsSiblings reports whether a pod's budget is at zero, and there are pods to move that may change that.
func (v *view) awaitsSiblings(p *snapshot.Pod) bool {
	return len(v.siblings(p)) > 0
}

// siblings lists those pods: the serving ones of the same workload or operator that are not
// under the budget, and the unready ones that are. To move any other would only spend it.
func (v *view) siblings(p *snapshot.Pod) (pods []*snapshot.Pod) {
	budgets := v.cluster.BudgetsOf(p)
	if len(budgets) != 1 || budgets[0].Allowed > 0 || budgets[0].SyncFailure != "" || !p.Serving() {
		return nil
	}
	b := budgets[0]
	add := func(other *snapshot.Pod) {
		onOldNode := other.Node.Leaving || v.roll.retires(other.Node)
		if onOldNode && comesBackElsewhere(other) && v.exempt(other) == "" {
			pods = append(pods, other)
		}
	}
	if b.Healthy < b.Expected {
		for _, other := range v.cluster.Unready[p.Namespace] {
			if other.Workload != p.Workload && b.Covers(other) { // makeWayFor sees to the workload's own
				add(other)
			}
		}
		return pods
	}
	for _, w := range v.cluster.Related(p.Workload) {
		for _, other := range v.cluster.Workloads[w] {
			if !b.Covers(other) {
				add(other)
			}
		}
	}
	return pods
}

// atRest reports whether every move that a node's turn answers for has been made good.
func (v *view) atRest(n *snapshot.Node) bool {
	for w := range n.Turn.Best {
		if v.tally(w).awaitsReplacement(n.Turn.Began) && !v.overruled(report.Replacement, w) {
			return false
		}
	}
	return len(v.underWay(n)) == 0
}

// underWay lists the pods of a turn's workloads that have begun to leave a node which has no turn.
func (v *view) underWay(n *snapshot.Node) (pods []*snapshot.Pod) {
	for _, w := range sortedWorkloads(n.Turn.Best) {
		t := v.tally(w)
		for _, p := range slices.Concat(t.going, t.surging) {
			if !p.Node.InTurn() && v.roll.retires(p.Node) && v.exempt(p) == "" {
				pods = append(pods, p)
			}
		}
	}
	return pods
}
