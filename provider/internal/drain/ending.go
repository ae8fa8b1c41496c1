package drain

import (
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// An ending is asked once every old node is drained. It reports whether the stage may end, and otherwise does or names what is left.
type ending func(*decision) bool

// endings are asked in this order, until one says no.
func endings() []ending {
	return []ending{
		(*decision).nodesAreAccountedFor,
		(*decision).noNodeIsJoining,
		(*decision).pulumiPodStays,
		(*decision).workloadsAreWhole,
		(*decision).runIsWhole,
		(*decision).nodesHaveLeftBalancers,
		(*decision).nodesHaveFlushed,
		(*decision).soakHasPassed,
		(*decision).pulumiPodIsElsewhere,
		(*decision).instancesHaveEnded,
	}
}

func (d *decision) mayEnd() bool {
	return !slices.ContainsFunc(d.endings, func(reached ending) bool { return !reached(d) })
}

func (d *decision) nodesAreAccountedFor() bool {
	doubts := d.unaccounted()
	d.plan.Blockers = append(d.plan.Blockers, doubts...)
	return len(doubts) == 0
}

func (d *decision) workloadsAreWhole() bool {
	return d.requireWhole(slices.Concat(d.moved(), d.collateral(d.view, d.now)))
}

// runIsWhole looks at what the run's other rolls have moved. One that has ended cannot, and its old group may still be saved.
func (d *decision) runIsWhole() bool {
	return d.requireWhole(slices.Concat(sortedWorkloads(d.memory.firstMove), sortedWorkloads(d.memory.movedEarlier)))
}

func (d *decision) nodesHaveLeftBalancers() bool { return countFunc(d.old, d.isClear) == len(d.old) }

func (d *decision) soakHasPassed() bool { return d.roll.Stage != Soak || d.due(d.soakEnds()) }

const maxStrayTries = 3

// straysAreBack is for a rollback with no group to drain: the nodes that took the pods are not ours to cordon. So it moves each
// pod that went there, and counts on the scheduler to prefer the origin's empty nodes. Each replica gets a few tries.
func (d *decision) straysAreBack() bool {
	since := d.firstTurnOf(d.new)
	if len(d.roll.Old) > 0 || since.IsZero() {
		return true
	}
	back := true
	for _, w := range d.moved() {
		for _, p := range snapshot.ByName(d.cluster.Workloads[w]) {
			strayed := p.Node.Object != nil && d.givenUp(p.Node) && !p.CreationTimestamp.Time.Before(since)
			running := p.Replaced() && !p.Terminating() && !p.Finished()
			mayTry := d.memory.moves[p.UID] != nil || d.memory.strayTries[w] < maxStrayTries*d.tally(w).best
			// Nor is that node ours to take out of the load balancers, so a pod that they reach through it stays.
			isTarget := p.Serving() && (d.servesThroughNode(p) || d.fronts.attached != nil && d.cluster.IsReachedLocally(p))
			if strayed && running && mayTry && !isTarget {
				d.move(p)
				back, d.plan.movesStrays = false, true
			}
		}
	}
	return back
}

// firstTurnOf is when the first of some nodes began its turn, or zero.
func (*view) firstTurnOf(nodes []*snapshot.Node) (first time.Time) {
	for _, n := range nodes {
		if n.Turn != nil {
			first = Earliest(n.Turn.Began.Truncate(time.Second), first) // as a pod's age is
		}
	}
	return first
}
