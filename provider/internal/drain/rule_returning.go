package drain

import (
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// How often, for each replica, a pod that came back to an old node is evicted again.
const (
	maxReturns = 10
	// maxLateReturns is for a node of another roll whose Drain may be done, so that no stop of ours would save the pod.
	maxLateReturns = 40
)

// returningRule is for a pod that tolerates the cordon. A replacement that lands on an old node does not count:
// it goes again, and until it has, no other pod of its workload does.
func returningRule(v *view, move Move) verdict {
	p := move.Pod
	if v.keepsReturning(p) {
		return wait(report.Returning, describeReturning(p))
	}
	if p.ToleratesCordon && v.awaitsNewNode() {
		return wait(report.Resizing, "it tolerates the cordon, and would land on an old node before the new one has joined")
	}
	if !p.ToleratesCordon || v.cameBack(p) || !p.Serving() {
		return verdict{}
	}
	if n := v.emptyNodeToEnd(); n != nil {
		return wait(report.Resizing, "it tolerates the cordon, and would land on "+n.Name+", which is empty and has yet to end")
	}
	for _, other := range v.cluster.Workloads[p.Workload] {
		if v.cameBack(other) && !other.Terminating() && v.exempt(other) == "" {
			return wait(report.Replacement, "")
		}
	}
	return verdict{}
}

// awaitsNewNode reports whether a roll with no spare node has asked for one that has yet to be Ready.
func (v *view) awaitsNewNode() bool {
	return v.roll.HasNoSpare() && v.roll.New != nil && !v.roll.New.LacksCapacity && countFunc(v.new, isReady) < v.roll.New.Desired
}

// shutdownTime is how long the node of a terminated instance is expected to look Ready.
const shutdownTime = 2 * time.Minute

// emptyNodeToEnd returns a node that any roll is ending. With no spare node, no new one is emptier, so it also returns one that is next.
func (v *view) emptyNodeToEnd() *snapshot.Node {
	for _, n := range v.cluster.Nodes {
		at, ending := v.memory.endingAt[n.Name]
		if !ending && n.TurnOver() && (!v.roll.retires(n) || v.roll.removed(n)) { // the run before this one may have ended it
			at, ending = latest(v.roll.Connected, v.roll.LockFreedAt), true
		}
		if ending && n.Ready && !v.due(at.Add(shutdownTime)) {
			return n
		}
	}
	if !v.roll.HasNoSpare() {
		return nil
	}
	for _, n := range v.cluster.NodesOf(v.roll.Old...) {
		if n.Leaving && n.Ready && n.Movable == 0 && n.Turn != nil {
			return n
		}
	}
	return nil
}

// returningExemption lets drain.force leave such a pod to end with its node.
func returningExemption(v *view, p *snapshot.Pod) string {
	if v.keepsReturning(p) && !p.Terminating() && v.dependentWebhook(p) == nil && v.overruled(report.Returning, p.Workload) {
		return describeReturning(p)
	}
	return ""
}

// wayBackExemption keeps such a pod from stopping a rollback, which leaves its node standing.
func wayBackExemption(v *view, p *snapshot.Pod) string {
	if v.keepsReturning(p) && !p.Terminating() {
		return describeReturning(p)
	}
	return ""
}

func (v *view) cameBack(p *snapshot.Pod) bool { return p.Node.Leaving && v.memory.cameBack(p) }

func (v *view) keepsReturning(p *snapshot.Pod) bool {
	m, tries := v.memory, maxReturns
	if p.Node.TurnOver() && !v.roll.retires(p.Node) {
		tries = maxLateReturns
	}
	return m.moves[p.UID] == nil && v.cameBack(p) && m.returns[p.Workload] >= tries*max(1, v.tally(p.Workload).best)
}

func describeReturning(p *snapshot.Pod) string {
	return p.Workload.String() + " tolerates the cordon, and its pods keep coming back"
}

func returningNotice(_ *view, p *snapshot.Pod) string {
	if !mayReturn(p) {
		return ""
	}
	return "it tolerates the cordon, so it moves first, and again if it lands on an old node; the roll stops if it keeps doing so"
}

func mayReturn(p *snapshot.Pod) bool { return p.ToleratesCordon && p.Movable() && p.Replaced() }

// cordonTolerant lists the pods on the old nodes that may come back to them. One that we have moved onto another
// roll's old node is among them, since that roll may have made its last check.
func (v *view) cordonTolerant() (pods []*snapshot.Pod) {
	for _, p := range v.cluster.CordonTolerant {
		if mayReturn(p) && !p.Terminating() && (v.roll.retires(p.Node) || v.cameBack(p) && p.Node.TurnOver()) && v.exempt(p) == "" {
			pods = append(pods, p)
		}
	}
	return pods
}
