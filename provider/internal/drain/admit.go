package drain

import (
	"math"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// A condition is one reason for which a roll may have to wait. It adds barriers to the plan, or narrows the admission.
type condition func(*decision)

// conditions are asked in this order, which is also that in which their barriers count. A rollback has its own in direction.go.
func conditions(stage Stage) []condition {
	toClose := []condition{
		(*decision).requireCredentials,
		(*decision).requireNoAbort,
		(*decision).requireNoHold,
		(*decision).requireLock,
		(*decision).requireHealthySuccessor,
		(*decision).requireSoundRemainder,
	}
	if !stage.Moves() {
		return toClose
	}
	return append(toClose,
		(*decision).requireRemainingNode,
		(*decision).requireDaemonSets,
		(*decision).requireNoStrandedVolume,
		(*decision).requireGates,
		(*decision).requireNoCrashLoop,
		(*decision).requireSoak,
		(*decision).requireNoPause,
		(*decision).requireOpenWindow,
		(*decision).requireSparePods,
		(*decision).requireEarlierMoves,
		(*decision).requireOneZone,
	)
}

// admission says which nodes may begin their turn, unless a barrier halts the roll.
type admission struct {
	// slots is how many may now, and quota how many more may in this run.
	slots, quota int
	// resting is true when the roll is to stay just as it is, sizes included.
	resting bool
	// finishesOnly is true when no pod may begin to move, even on a node that has its turn.
	finishesOnly bool
}

// admit is the one place that decides whether a node may go.
func (d *decision) admit() {
	d.admission = admission{slots: math.MaxInt, quota: math.MaxInt}
	for _, require := range d.conditions {
		before := len(d.plan.Barriers)
		require(d)
		d.noteBarriers(d.plan.Barriers[before:], require)
	}
}

func (d *decision) bar(h report.Barrier) { d.plan.Barriers = append(d.plan.Barriers, h) }

// admitted returns the nodes whose turn begins now.
func (d *decision) admitted() []*snapshot.Node {
	slots := min(d.admission.slots, d.freeSlots())
	if slots <= 0 {
		return nil
	}
	waiting := slices.DeleteFunc(d.waiting(), func(n *snapshot.Node) bool { return !d.mayDrain(n) || !d.inZone(n) })
	return d.nextInTurn(waiting, slots)
}

// waiting returns the old nodes that have yet to get a turn.
func (v *view) waiting() []*snapshot.Node {
	return slices.DeleteFunc(slices.Clone(v.old), func(n *snapshot.Node) bool { return !v.needsTurn(n) })
}
