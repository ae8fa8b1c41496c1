package drain

import (
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// A roll owes a workload what that had before the roll: no less, and no more.

const (
	// crashTrial is how long a pod of a crash-looping workload has to be Ready before that counts.
	crashTrial = 2 * time.Minute
	// longUnready is how long a pod that does not crash may take to start, or to recover.
	longUnready = 10 * time.Minute
)

func (v *view) hasMoved(w snapshot.Workload) bool {
	_, inThisRun := v.memory.firstMove[w]
	_, recorded := v.roll.Ledger.Best[w]
	return inThisRun || recorded
}

func (v *view) faultsOf(w snapshot.Workload) snapshot.Faults {
	known := v.roll.Ledger.Faults[w].And(v.memory.faults[w])
	if v.hasMoved(w) {
		return known
	}
	var seen snapshot.Faults
	var placed int
	for _, p := range v.cluster.PodsOf(w) {
		switch {
		case p.Finished() || p.Terminating():
		case !v.memory.movedByOthers[w] && v.hadNoNode(p):
			seen.Unplaced++
		default:
			placed++
			seen.Crashing = seen.Crashing || !v.onSuccessor(p) && v.isCrashing(p)
		}
	}
	missing := 0
	if owner := v.cluster.Controllers[w]; owner != nil {
		missing = max(0, owner.Replicas-placed) // a rollout's extra pod is no replica
	}
	seen.Unplaced = min(seen.Unplaced, missing)
	return known.And(seen)
}

// isCrashing also takes in a pod that has just come back from its first crash, and may be about to have the second.
func (v *view) isCrashing(p *snapshot.Pod) bool {
	if !p.Serving() {
		return p.CrashLooping()
	}
	justCrashed := p.Restart != nil && p.Restart.Brief && !v.due(p.Restart.At.Add(longUnready))
	return (p.CrashLooping() || justCrashed) && !v.due(p.ReadySince.Add(crashTrial))
}

// faultsInTurn are kept beside a turn's floors, which outlast the ledger when an early drain is followed by another.
func (v *view) faultsInTurn(n *snapshot.Node) (faults map[snapshot.Workload]snapshot.Faults, restarting []snapshot.Workload) {
	faults = map[snapshot.Workload]snapshot.Faults{}
	for _, w := range sortedWorkloads(n.Turn.Best) {
		if f := v.tally(w).faults; f != (snapshot.Faults{}) {
			faults[w] = f
		}
		if v.roll.Ledger.Restarting[w] {
			restarting = append(restarting, w)
		}
	}
	return faults, restarting
}

func (v *view) onSuccessor(p *snapshot.Pod) bool {
	return v.roll.New != nil && p.Node.Group == v.roll.New.Name
}

// hadNoNode reports whether a pod was Pending before the roll gave the cluster more nodes.
func (v *view) hadNoNode(p *snapshot.Pod) bool {
	switch {
	case p.Unschedulable != "":
		return precedes(p, v.new)
	case v.onSuccessor(p):
		return precedes(p, v.new) || v.waitedForThisRun(p)
	}
	return v.roll.retires(p.Node) && v.givenUp(p.Node) && precedes(p, v.cluster.Groups[p.Node.Group])
}

func precedes(p *snapshot.Pod, nodes []*snapshot.Node) bool {
	return !slices.ContainsFunc(nodes, func(n *snapshot.Node) bool { return !p.CreationTimestamp.Before(&n.Object.CreationTimestamp) })
}

// waitedForThisRun reports whether a pod had no node until the run began, as when that has reopened a group after a rollback.
func (v *view) waitedForThisRun(p *snapshot.Pod) bool {
	return p.CreationTimestamp.Add(time.Minute).Before(v.roll.Connected) && (p.Started.IsZero() || p.Started.After(v.roll.Connected))
}

// isOnTrial reports whether a pod may be Ready only between two crashes. To wait for that counts towards a stall,
// or a pod that flaps would put the stop off for ever.
func (v *view) isOnTrial(p *snapshot.Pod, faults snapshot.Faults) bool {
	if !faults.Crashing {
		return false
	}
	_, movedEarlier := v.memory.movedEarlier[p.Workload]
	mayBeReplacement := !v.roll.retires(p.Node) || v.hasMoved(p.Workload) || movedEarlier || p.CreationTimestamp.After(v.roll.Connected)
	return (p.Restart != nil || mayBeReplacement) && !v.due(p.ReadySince.Add(crashTrial))
}

// trialRule keeps such a pod until it is known whether its workload counts on it.
func trialRule(v *view, move Move) verdict {
	p, t := move.Pod, v.tally(move.Pod.Workload)
	_, moved := v.memory.firstMove[p.Workload]
	isNewOnTrial := func(other *snapshot.Pod) bool { return other.Restart == nil && v.isOnTrial(other, t.faults) }
	switch {
	case !p.Serving() || p.Surged:
	case v.isOnTrial(p, t.faults):
		return wait(report.Replacement, "it has been crashing, and may be Ready only for a moment")
	case !moved && slices.ContainsFunc(t.settling, isNewOnTrial): // or that one would later pass for this one's replacement
		return wait(report.Replacement, "its workload has been crashing, and a new pod has yet to show that it stays Ready")
	}
	return verdict{}
}

// servedNobody reports whether a pod's workload was doing without it before the roll, and it is not about to recover.
func (v *view) servedNobody(p *snapshot.Pod) bool {
	t := v.tally(p.Workload)
	return !p.Serving() && t.ready >= t.best && (p.CrashLooping() || v.due(unreadySince(p).Add(longUnready)))
}

func unreadySince(p *snapshot.Pod) time.Time {
	return latest(p.UnreadySince, p.CreationTimestamp.Time)
}

// hasGained reports whether the new nodes have given a workload a pod that it had no room for, so that it can do without another.
func (v *view) hasGained(p *snapshot.Pod) bool {
	t, owner := v.tallyFor(p), v.cluster.Controllers[p.Workload]
	return owner != nil && t.faults.Unplaced > 0 && t.ready > owner.Replicas-t.faults.Unplaced && v.cluster.LocalVolume(p) == nil
}

// bestBeforeNewGroup counts the pods that others have moved onto the new nodes, where they are not Ready, before the first look.
func (v *view) bestBeforeNewGroup(w snapshot.Workload) int {
	t, owner := v.tally(w), v.cluster.Controllers[w]
	if v.hasMoved(w) || t.ready == 0 || t.faults.Crashing || owner != nil && owner.RollingOut {
		return t.best
	}
	displaced := countFunc(t.unready, func(p *snapshot.Pod) bool { return v.onSuccessor(p) && !precedes(p, v.new) })
	return max(t.best, t.ready+len(t.settling)+displaced)
}
