package drain

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Decide says what a roll should do now. It changes nothing.
func Decide(c *Cluster, m *Memory, roll Roll, now time.Time) Plan {
	d := newDecision(c, m, roll, now)
	if d.plan.Unhealthy = d.successorTrouble(); d.plan.Unhealthy != "" {
		d.countProgress()
		return d.plan
	}
	shielded, cordoned := d.shield(), d.cordon()
	d.countProgress()
	if roll.Goal == Prepare {
		d.plan.Done = shielded && cordoned
		return d.plan
	}
	if !cordoned {
		return d.plan // a pod evicted now could land on another old node
	}
	for _, n := range c.inTurn {
		if roll.isOld(n.group) {
			d.drain(n)
		}
	}
	d.beginTurns()
	if d.plan.Drained == d.plan.OldNodes {
		d.finish()
	}
	return d.plan
}

// finish ends a roll whose known nodes are all drained, unless there is more to it than those.
func (d *decision) finish() {
	if unaccounted := d.unaccounted(); len(unaccounted) > 0 {
		d.plan.Blockers = append(d.plan.Blockers, unaccounted...)
		return
	}
	d.plan.Done = true
	if p := d.ownPod(); p != nil && d.roll.Goal != Teardown {
		d.moveOwnPod(p)
	}
}

// decision is the scratch space of one call to Decide.
type decision struct {
	cluster *Cluster
	memory  *Memory
	roll    Roll
	now     time.Time
	plan    Plan

	old, new []*Node
	// promised holds the targets of every turn in the cluster, whichever roll began it.
	promised   map[Workload]int
	promisedAt map[Workload]time.Time
	moving     map[*Pod]bool
	spent      map[*budget]int
	keptTaints map[string]bool
	// These two are made on first use.
	unsettled map[*budget]int
	space     *room
}

func newDecision(c *Cluster, m *Memory, roll Roll, now time.Time) *decision {
	d := &decision{
		cluster: c, memory: m, roll: roll, now: now,
		plan:     Plan{tallies: map[Workload]*tally{}, setAside: m.setAside()},
		promised: map[Workload]int{}, promisedAt: map[Workload]time.Time{}, moving: map[*Pod]bool{}, spent: map[*budget]int{},
		keptTaints: map[string]bool{},
	}
	if d.old = c.nodesOf(roll.Old...); roll.New != nil {
		d.new, d.plan.successor = c.nodesOf(roll.New.Group), roll.New.Name
	}
	for _, n := range c.inTurn {
		for w, target := range n.turn.Targets {
			d.promised[w] = max(d.promised[w], target)
			if n.turn.Began.After(d.promisedAt[w]) {
				d.promisedAt[w] = n.turn.Began
			}
		}
	}
	d.plan.OldNodes = len(d.old)
	return d
}

// shield keeps the autoscaler from removing new nodes while they are still empty.
func (d *decision) shield() (done bool) {
	done = true
	for _, n := range d.new {
		if !n.shielded {
			d.mark(n, Mark{Shield: true})
			done = false
		}
	}
	return done
}

// cordon also keeps the autoscaler off the old nodes. It would drain them past
// our floors, and remove an empty one together with the record of its turn.
func (d *decision) cordon() (done bool) {
	for _, n := range d.old {
		switch {
		case !n.cordoned:
			d.mark(n, Mark{Cordon: cordonedByRoll, Shield: !n.shielded})
		case !n.leaving:
			d.mark(n, Mark{Cordon: cordonedBefore, Shield: !n.shielded})
		case !n.shielded:
			d.mark(n, Mark{Shield: true})
		default:
			d.plan.Cordoned++
		}
	}
	return d.plan.Cordoned == len(d.old)
}

func (d *decision) countProgress() {
	for _, n := range d.old {
		pods := n.movable
		if n.turnOver() && pods > 0 {
			toMove, left := d.podsToMove(n)
			pods, d.plan.Left = len(toMove), append(d.plan.Left, left...)
		}
		d.plan.PodsLeft += pods
		switch {
		case n.inTurn():
			d.plan.Draining++
		case n.turnOver() && pods == 0:
			d.plan.Drained++
		}
	}
}

// mark patches a node, unless the last patch has yet to show or is backing off.
func (d *decision) mark(n *Node, mark Mark) {
	if a := d.memory.marks[n.name]; a != nil {
		if a.err != nil {
			d.block(Blocker{Subject: "node " + n.name, Cause: Unanswered, Reason: "it cannot be patched: " + a.err.Error()})
		}
		if a.inFlight || a.err == nil && a.version == n.object.ResourceVersion || !d.due(a.retryAt) {
			return
		}
	}
	mark.Node, mark.version = n.name, n.object.ResourceVersion
	d.plan.Marks = append(d.plan.Marks, mark)
}

func (d *decision) block(b Blocker) { d.plan.Blockers = append(d.plan.Blockers, b) }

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

func sortedWorkloads(set map[Workload]int) []Workload {
	return slices.SortedFunc(maps.Keys(set), func(a, b Workload) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
}
