package drain

import (
	"maps"
	"math"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// The scheduler prefers empty nodes. So a pod that tolerates the cordon moves before any other, while those are the new ones.

// maxFirst is how many go ahead of their nodes' turns. More would empty the old nodes by themselves, and at a pace of one.
const maxFirst = 50

// moveTolerantPods moves such pods in the turn of a node, from one old node at a time. It reports whether that node's other pods must wait.
func (d *decision) moveTolerantPods(n *snapshot.Node) (busy bool) {
	pods := d.cordonTolerant()
	slices.SortFunc(pods, snapshot.CompareNames)
	if len(pods) > maxFirst {
		pods = slices.DeleteFunc(pods, func(p *snapshot.Pod) bool { return p.Node != n && !p.ToleratesWaitingTaint() })
	}
	many := len(pods) > maxFirst
	pods = slices.DeleteFunc(pods, func(p *snapshot.Pod) bool { return many && p.Node != n || !d.movesFirst(p) })
	if len(pods) > 0 && (d.steerAway(pods) || d.recordInTurn(n, pods)) {
		return true
	}
	var host *snapshot.Node
	for _, p := range pods {
		if d.cameBack(p) || d.hasBegunToMove(p) && !d.memory.wasRefused(p) {
			d.move(p)
			host, busy = p.Node, true
		}
	}
	for _, p := range pods {
		if host != nil && p.Node != host || d.moving[p] || d.cameBack(p) {
			continue
		}
		switch r := d.consider(p); {
		case !r.wait && r.reason == "" || r.question != nil:
			d.move(p)
			host, busy = p.Node, true
		case d.isAboutToMove(r):
			d.move(p) // which names what it waits for
			busy = true
		}
	}
	return busy || d.awaitsTolerantPod(sortedWorkloads(n.Turn.Best)) || d.awaitsAnotherRollsHook(n)
}

// awaitsAnotherRollsHook keeps a first turn from filling the new nodes while a roll beside it has such a pod behind a hook.
func (d *decision) awaitsAnotherRollsHook(n *snapshot.Node) bool {
	if d.memory.drains < 2 || d.plan.Drained > 0 {
		return false
	}
	for _, p := range d.cluster.CordonTolerant {
		behindHook := mayReturn(p) && p.Node.Leaving && !d.roll.retires(p.Node) && d.isHooked(p.Node)
		if behindHook && !d.due(latest(n.Turn.Began, p.CreationTimestamp.Time).Add(otherRollsPatience)) {
			return true
		}
	}
	return false
}

// holdsUpEveryTurn reports whether the nodes that have the slots wait for a pod, which can then wait for no slot.
func (d *decision) holdsUpEveryTurn(p *snapshot.Pod) bool {
	return mayReturn(p) && len(d.cordonTolerant()) <= maxFirst
}

// movesFirst leaves a pod to its own node's turn if it could not get a lasting place yet, or if that keeps a canary small at no risk.
func (d *decision) movesFirst(p *snapshot.Pod) bool {
	if held, _ := heldBy(p, d.roll.Options, d.now); held != "" && !d.overruled(report.Held, p.Workload) || !d.answersFor(p) {
		return false
	}
	if p.Node.InTurn() || d.cameBack(p) || d.hasBegunToMove(p) {
		return true
	}
	firstMove, moved := d.memory.firstMove[p.Workload]
	awaitsItsWave := moved && p.Seen > firstMove
	pauseIsNear := d.admission.quota < math.MaxInt
	return p.Serving() && !awaitsItsWave && (!pauseIsNear || p.ToleratesWaitingTaint()) && d.roomOffOldNodes().Take(p)
}

// steerAway gives the old nodes a taint that the scheduler avoids, unless the pods tolerate that too. It reports whether one lacks it.
func (d *decision) steerAway(pods []*snapshot.Pod) (pending bool) {
	if !slices.ContainsFunc(pods, func(p *snapshot.Pod) bool { return !p.ToleratesWaitingTaint() }) {
		return false
	}
	for _, n := range d.old {
		if snapshot.HasTaint(n.Object, snapshot.WaitingTaint) {
			continue
		}
		if pending = true; !slices.ContainsFunc(d.plan.Marks, func(m Mark) bool { return m.Node == n.Name }) {
			d.mark(n, Mark{Waits: n.Object})
		}
	}
	return pending
}

// recordInTurn makes some pods' floors part of a node's turn. It reports whether it had to.
func (d *decision) recordInTurn(n *snapshot.Node, pods []*snapshot.Pod) bool {
	turn := *n.Turn
	turn.Best = d.bestsFor(pods)
	maps.Copy(turn.Best, n.Turn.Best)
	if len(turn.Best) == len(n.Turn.Best) {
		return false
	}
	d.mark(n, Mark{Turn: &turn})
	return true
}

// isAboutToMove reports whether all that keeps a pod is the end of an empty node, or the move of a sibling, which the budget may have yet to count.
func (v *view) isAboutToMove(r ruling) bool {
	if r.cause == report.Resizing {
		return !v.roll.HasNoSpare() && v.emptyNodeToEnd() != nil // with no spare node, that end may wait for this turn
	}
	t := v.tally(r.move.Pod.Workload)
	if r.cause == report.Budget && len(r.move.budgets) == 1 {
		return t.ready < t.best || isCatchingUp(r.move.budgets[0], t)
	}
	return r.cause == report.Replacement && t.ready < t.best && t.unreadyOnOld == 0
}

// awaitsTolerantPod reports whether such a pod has gone, and its replacement has yet to get a node.
func (v *view) awaitsTolerantPod(among []snapshot.Workload) bool {
	for _, w := range among {
		if !v.memory.tolerant[w] || v.overruled(report.Replacement, w) {
			continue
		}
		t := v.tally(w)
		if p := t.unscheduled(); t.live() < t.best || p != nil && p.Unschedulable == "" {
			return true
		}
	}
	return false
}

// mayLandOnOldNode reports whether such a pod's replacement is about to be placed, whichever roll moves it. No last check could see it in time.
func (d *decision) mayLandOnOldNode() bool {
	going := func(p *snapshot.Pod) bool {
		return mayReturn(p) && (d.moving[p] || d.memory.mayGo(p) && !p.Terminating())
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(d.cluster.CordonTolerant)), going) || d.awaitsTolerantPod(sortedWorkloads(d.memory.tolerant))
}
