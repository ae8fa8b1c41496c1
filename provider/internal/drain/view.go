package drain

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/fit"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// view is the cluster and the roll as one decision sees them. A rule gets only this, so it can
// ask but not act. A question changes nothing here but what is remembered of its answer.
type view struct {
	cluster *snapshot.Cluster
	memory  *Memory
	roll    Roll
	now     time.Time
	direction

	old, new []*snapshot.Node
	baseline baseline
	fronts   fronts
	// promised holds each workload's best, as recorded by every turn in the cluster, whichever roll began it.
	promised   map[snapshot.Workload]int
	promisedAt map[snapshot.Workload]time.Time
	// moving and spent are what the decision has asked for so far.
	moving map[*snapshot.Pod]bool
	spent  map[*snapshot.Budget]int
	// injectorsMoving are those of the moving pods that a mutating webhook loses.
	injectorsMoving []*snapshot.Pod

	// recheck is when time alone could change an answer, or zero.
	recheck time.Time
	// waitsUntil is the latest time that has been awaited, or zero.
	waitsUntil time.Time
	// These are made on first use.
	tallies      map[snapshot.Workload]*tally
	pools        map[snapshot.Workload]bool
	unsettled    map[*snapshot.Budget]int
	endObstacles map[*snapshot.Node][]report.Blocker
	space        *fit.Room
	starting     []startingNode
}

func newView(c *snapshot.Cluster, m *Memory, roll Roll, now time.Time) *view {
	v := &view{
		cluster: c, memory: m, roll: roll, now: now,
		direction: directionOf(roll), baseline: newBaseline(c, roll.Old), fronts: newFronts(c, roll, now),
		promised: map[snapshot.Workload]int{}, promisedAt: map[snapshot.Workload]time.Time{},
		moving: map[*snapshot.Pod]bool{}, spent: map[*snapshot.Budget]int{}, tallies: map[snapshot.Workload]*tally{},
		pools: map[snapshot.Workload]bool{}, endObstacles: map[*snapshot.Node][]report.Blocker{},
	}
	if roll.Ledger == nil {
		v.roll.Ledger = &Ledger{}
	}
	ended := func(n *snapshot.Node) bool { return roll.endsInstances() && roll.removed(n) }
	v.old = slices.DeleteFunc(roll.OldNodes(c), ended)
	if roll.New != nil {
		v.new = slices.DeleteFunc(slices.Clone(c.NodesOf(roll.New.Group)), ended)
	}
	for _, n := range c.InTurn {
		for w, best := range n.Turn.Best {
			v.promised[w] = max(v.promised[w], best)
			if n.Turn.Began.After(v.promisedAt[w]) {
				v.promisedAt[w] = n.Turn.Began
			}
		}
	}
	for w := range m.rescued { // their replacements need room too, although no turn waits for them
		v.promised[w] = max(v.promised[w], m.best[w])
	}
	c.FoldRollouts(v.promised)
	return v
}

// due reports whether a time has come. If not, the plan asks to be made again then.
func (v *view) due(t time.Time) bool {
	if !t.After(v.now) {
		return true
	}
	v.recheck = Earliest(t, v.recheck)
	return false
}

func sortedWorkloads[V any](set map[snapshot.Workload]V) []snapshot.Workload {
	return slices.SortedFunc(maps.Keys(set), compareWorkloads)
}

func compareWorkloads(a, b snapshot.Workload) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
}

func isReady(n *snapshot.Node) bool { return n.Ready }

func countFunc[T any](items []T, counts func(T) bool) (n int) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}
