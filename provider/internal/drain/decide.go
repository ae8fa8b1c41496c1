package drain

import (
	"cmp"
	"fmt"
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
		if slices.Contains(roll.Old, n.group) {
			d.drain(n)
		}
	}
	d.beginTurns()
	d.plan.Done = d.plan.Drained == d.plan.OldNodes
	return d.plan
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
	// These two are made on first use.
	unsettled map[*budget]int
	space     *room
}

func newDecision(c *Cluster, m *Memory, roll Roll, now time.Time) *decision {
	d := &decision{
		cluster: c, memory: m, roll: roll, now: now,
		plan:     Plan{tallies: map[Workload]*tally{}},
		promised: map[Workload]int{}, promisedAt: map[Workload]time.Time{}, moving: map[*Pod]bool{}, spent: map[*budget]int{},
	}
	if d.old = c.nodesOf(roll.Old...); roll.New != nil {
		d.new = c.nodesOf(roll.New.Name)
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

// successorTrouble says why the new group is not healthy, if it is not.
func (d *decision) successorTrouble() string {
	s := d.roll.New
	if s == nil {
		return ""
	}
	var example string
	for _, n := range d.new {
		switch {
		case !n.ready:
			example = "; " + n.name + " is not Ready"
		case n.startupTaint != "":
			example = "; " + n.name + " still has the taint " + n.startupTaint
		default:
			d.plan.NewNodes++
		}
	}
	switch {
	case s.Trouble != "":
		return fmt.Sprintf("the new group %s is %s", s.Name, s.Trouble)
	case d.plan.NewNodes < s.Desired:
		return fmt.Sprintf("the new group %s has %d of %d nodes ready for pods%s", s.Name, d.plan.NewNodes, s.Desired, example)
	}
	return ""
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

func (d *decision) cordon() (done bool) {
	for _, n := range d.old {
		switch {
		case !n.cordoned:
			d.mark(n, Mark{Cordon: cordonedByRoll})
		case !n.leaving:
			d.mark(n, Mark{Cordon: cordonedBefore})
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
