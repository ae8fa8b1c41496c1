package drain

import (
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

const (
	// longestFlush bounds the time that an emptied node is kept for its DaemonSets.
	longestFlush = 2 * time.Minute
	// notableGrace is the shortest grace period that a preview names.
	notableGrace = 5 * time.Minute
)

// awaited is due, for a time that the roll means to wait for. Such a wait is no stall.
func (v *view) awaited(t time.Time) bool {
	if t.After(v.now) && t.After(v.waitsUntil) {
		v.waitsUntil = t
	}
	return v.due(t)
}

// meansToWaitUntil is zero while a moved pod is unready, so that a long wait does not put off the stop for that.
func (v *view) meansToWaitUntil() time.Time {
	if v.waitsUntil.IsZero() || len(v.ailing(sortedWorkloads(v.movedAndUnready()), v.unreadyAfterMove)) > 0 {
		return time.Time{}
	}
	return v.waitsUntil
}

// whyTerminating goes by the pod's deletionTimestamp, which is the end of its grace period.
func (v *view) whyTerminating(p *snapshot.Pod) string {
	if p.Terminating() && !v.awaited(p.DeletionTimestamp.Time) {
		return "it is still terminating, within its terminationGracePeriodSeconds"
	}
	return "it is still terminating"
}

func graceNotice(_ *view, p *snapshot.Pod) string {
	if p.Grace < notableGrace {
		return ""
	}
	return "it may take " + report.Brief(p.Grace) + " to end (terminationGracePeriodSeconds), and the roll waits for that"
}

// emptiedAt is when a node in its turn was first seen to have no pod left to move.
func (v *view) emptiedAt(n *snapshot.Node) time.Time {
	if at, seen := v.memory.emptiedAt[n.Name]; seen && !at.Before(n.Turn.Began) {
		return at
	}
	return v.now
}

// hasFlushed reports whether a drained node's DaemonSets have had their grace period to send what its last pods logged.
// The end of an instance gives them none.
func (v *view) hasFlushed(n *snapshot.Node) bool {
	if !n.TurnOver() || n.Turn.Emptied.IsZero() || !n.Ready {
		return true
	}
	return v.awaited(n.Turn.Emptied.Add(flushTime(n)))
}

func flushTime(n *snapshot.Node) (longest time.Duration) {
	for _, p := range n.Pods {
		if !p.Movable() && p.Running() {
			longest = max(longest, p.Grace)
		}
	}
	return min(longest, longestFlush)
}

// nodesHaveFlushed names the drained nodes that are kept for that.
func (d *decision) nodesHaveFlushed() (done bool) {
	done = true
	for _, n := range d.old {
		if !d.hasFlushed(n) {
			done = false
			d.block(report.Blocker{
				Subject: "node " + n.Name, Cause: report.Terminating,
				Reason: "it is drained, and its DaemonSets get their grace period to send the last logs",
			})
		}
	}
	return done
}
