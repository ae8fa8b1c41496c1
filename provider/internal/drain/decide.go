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

// Decide says what a roll should do now. It changes nothing.
func Decide(c *snapshot.Cluster, m *Memory, roll Roll, now time.Time) Plan {
	d := newDecision(c, m, roll, now)
	d.advance()
	daemonRule{}.liftTaints(d)
	return d.plan
}

// advance takes the roll as far towards its goal as it can go now.
func (d *decision) advance() {
	d.plan.Unhealthy = successorTrouble(d)
	d.countProgress()
	if open := d.heedGates(); !d.watchSoak() || !open {
		return
	}
	if d.plan.Unhealthy != "" {
		waves{d}.regrow()
		return
	}
	protected, closed := d.disableScaleDown(), d.closeOldNodes()
	if d.roll.Goal == Cordon {
		d.plan.Done = protected && closed
		return
	}
	if !closed {
		return // a pod evicted now could land on another old node
	}
	for _, n := range d.cluster.InTurn {
		if d.roll.IsOld(n.Group) {
			turns{d}.drain(n)
		}
	}
	turns{d}.begin()
	if sized := d.roll.Waves == nil || (waves{d}).advance(); sized && d.plan.Drained == d.plan.OldNodes {
		d.finish()
	}
	d.clearHostnames()
}

// finish ends a roll whose known nodes are all drained, unless there is more to it than those.
func (d *decision) finish() {
	if doubts := unaccounted(d); len(doubts) > 0 {
		d.plan.Blockers = append(d.plan.Blockers, doubts...)
		return
	}
	d.plan.Done = d.soaked()
	if d.plan.Done {
		ownPodRule{}.finish(d)
	}
}

// decision is the scratch space of one call to Decide.
type decision struct {
	cluster *snapshot.Cluster
	memory  *Memory
	roll    Roll
	now     time.Time
	plan    Plan

	rules      []rule
	exemptions []exemption

	old, new []*snapshot.Node
	baseline baseline
	// promised holds the best of each workload, as recorded by every turn in the cluster, whichever roll began it.
	promised   map[snapshot.Workload]int
	promisedAt map[snapshot.Workload]time.Time
	moving     map[*snapshot.Pod]bool
	spent      map[*snapshot.Budget]int
	hostnames  hostnames
	// These are made on first use.
	unsettled map[*snapshot.Budget]int
	space     *fit.Room
	siblings  []*snapshot.Pod
	refuge    *refuge
}

func newDecision(c *snapshot.Cluster, m *Memory, roll Roll, now time.Time) *decision {
	d := &decision{
		cluster: c, memory: m, roll: roll, now: now,
		plan:     Plan{tallies: map[snapshot.Workload]*tally{}, setAside: m.setAside()},
		promised: map[snapshot.Workload]int{}, promisedAt: map[snapshot.Workload]time.Time{}, moving: map[*snapshot.Pod]bool{}, spent: map[*snapshot.Budget]int{},
		rules: rules(), exemptions: exemptions(), baseline: newBaseline(c, roll.Old),
	}
	d.old = c.NodesOf(roll.Old...)
	if roll.New != nil {
		d.new, d.plan.successor = c.NodesOf(roll.New.Group), roll.New.Name
	}
	if roll.Waves != nil {
		d.old, d.new = notRemoved(d.old, roll.Groups), notRemoved(d.new, roll.Groups)
		d.plan.Drained = removed(roll)
		d.plan.Cordoned = d.plan.Drained
	}
	for _, n := range c.InTurn {
		for w, best := range n.Turn.Best {
			d.promised[w] = max(d.promised[w], best)
			if n.Turn.Began.After(d.promisedAt[w]) {
				d.promisedAt[w] = n.Turn.Began
			}
		}
	}
	c.FoldRollouts(d.promised)
	d.plan.OldNodes, d.plan.BalancerDelay = d.plan.Drained+len(d.old), balancerDelay(c, roll.Options)
	d.plan.Gates, d.plan.Back = roll.Gates, roll.Goal == Back
	return d
}

// disableScaleDown keeps the autoscaler from removing new nodes while they are still empty.
func (d *decision) disableScaleDown() (done bool) {
	done = true
	for _, n := range d.new {
		if !n.ScaleDownDisabled {
			d.mark(n, Mark{DisableScaleDown: true})
			done = false
		}
	}
	return done
}

// closeOldNodes cordons them, and also keeps the autoscaler off the old nodes. It would drain them past
// our floors, and remove an empty one together with the record of its turn.
func (d *decision) closeOldNodes() (done bool) {
	for _, n := range d.old {
		switch {
		case d.roll.Waves != nil && !d.memory.inWave(n):
			waves{d}.discourage(n)
		case !n.Cordoned, !n.Leaving:
			d.mark(n, Mark{Cordon: cordonFor(n), DisableScaleDown: !n.ScaleDownDisabled})
		case !n.ScaleDownDisabled:
			d.mark(n, Mark{DisableScaleDown: true})
		default:
			d.plan.Cordoned++
		}
	}
	return d.plan.Cordoned == d.plan.OldNodes
}

func cordonFor(n *snapshot.Node) string {
	if n.Cordoned {
		return snapshot.CordonedBefore
	}
	return snapshot.CordonedByRoll
}

func (d *decision) countProgress() {
	for _, n := range d.old {
		pods := n.Movable
		if n.TurnOver() && pods > 0 {
			toMove, left := d.podsToMove(n)
			pods, d.plan.Left = len(toMove), append(d.plan.Left, left...)
		}
		d.plan.PodsLeft += pods
		switch {
		case n.InTurn():
			d.plan.Draining++
		case n.TurnOver() && pods == 0:
			d.plan.Drained++
		}
	}
}

// mark patches a node, unless the last patch has yet to show or is backing off.
func (d *decision) mark(n *snapshot.Node, mark Mark) {
	if a := d.memory.marks[n.Name]; a != nil {
		if a.err != nil {
			d.block(report.Blocker{Subject: "node " + n.Name, Cause: report.Unanswered, Reason: "it cannot be patched: " + a.err.Error()})
		}
		if a.inFlight || a.err == nil && a.version == n.Object.ResourceVersion || !d.due(a.retryAt) {
			return
		}
	}
	mark.Node, mark.version = n.Name, n.Object.ResourceVersion
	d.plan.Marks = append(d.plan.Marks, mark)
}

func (d *decision) block(b report.Blocker) { d.plan.Blockers = append(d.plan.Blockers, b) }

func (d *decision) warn(warning string) { d.plan.Warnings = append(d.plan.Warnings, warning) }

// due reports whether a time has come. If not, the plan asks to be made again then.
func (d *decision) due(t time.Time) bool {
	if !t.After(d.now) {
		return true
	}
	if d.plan.Recheck.IsZero() || t.Before(d.plan.Recheck) {
		d.plan.Recheck = t
	}
	return false
}

func sortedWorkloads(set map[snapshot.Workload]int) []snapshot.Workload {
	return slices.SortedFunc(maps.Keys(set), func(a, b snapshot.Workload) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
}
