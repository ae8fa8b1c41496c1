package drain

import (
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Decide says what a roll should do now. It changes nothing.
func Decide(c *snapshot.Cluster, m *Memory, roll Roll, now time.Time) Plan {
	d := newDecision(c, m, roll, now)
	d.advance()
	d.liftTaints()
	d.warnOfUnreadBindings()
	d.noteNodes()
	d.plan.Recheck, d.plan.balancersDue = d.recheck, d.fronts.due
	d.plan.balancersPatience = 2 * d.fronts.patience()
	d.plan.waitsUntil = d.meansToWaitUntil()
	return d.plan
}

// decision is one call to Decide: what it sees, and the plan so far.
type decision struct {
	*view
	plan      Plan
	admission admission
	hostnames hostnames
	// awaited is made on first use.
	awaited []*snapshot.Pod
	// hooksAwaited are the calls that have been found not to pass.
	hooksAwaited []Call
}

func newDecision(c *snapshot.Cluster, m *Memory, roll Roll, now time.Time) *decision {
	d := &decision{view: newView(c, m, roll, now)}
	ended := roll.countEnded(roll.Old)
	d.plan = Plan{parked: map[string]bool{}, tallies: d.tallies, setAside: len(m.overruled), successor: roll.newName(), soaks: roll.Stage == Soak, Status: report.Status{
		At: now, Progress: report.Progress{OldNodes: ended + len(d.old), Cordoned: ended, Drained: ended},
		Gates: roll.Gates, Back: roll.Back,
	}}
	return d
}

// advance takes the roll as far through its stage as it can go now.
func (d *decision) advance() {
	d.countProgress()
	if d.roll.Stopping {
		d.finish()
		return
	}
	d.admit()
	if d.plan.Barriers.Halt() {
		d.whileHalted()
		return
	}
	protected, closed := d.disableScaleDown(), d.plan.Cordoned == d.plan.OldNodes
	if !d.mayClose() {
		return
	}
	d.closeOldNodes()
	if !d.roll.Stage.Moves() {
		d.plan.Done = protected && closed
		return
	}
	if !closed {
		return // a pod evicted now could land on another old node
	}
	if d.undoSurges() {
		return
	}
	later := d.rescue()
	if d.roll.RescuesOnly {
		d.plan.Done = len(d.plan.Moves)+len(d.plan.Questions) == 0
		return
	}
	for _, n := range d.cluster.InTurn {
		if d.roll.retires(n) {
			d.drain(n)
		}
	}
	d.rescueIntoSpareRoom(later)
	d.beginTurns()
	d.leaveBalancers()
	sized := d.advanceWave()
	d.plan.Done = sized && d.plan.Drained == d.plan.OldNodes && d.mayEnd()
	d.clearHostnames()
}

// whileHalted does what can only help, and costs no floor.
func (d *decision) whileHalted() {
	switch barriers := d.plan.Barriers; {
	case barriers.HaltOnlyFor(report.UnhealthyGroup):
		d.refillSuccessor()
	case barriers.HaltOnlyFor(otherRun):
		d.closeOldNodes()
		if d.plan.Cordoned == d.plan.OldNodes && !d.admission.finishesOnly {
			d.rescue()
		}
	case barriers.HaltOnlyFor(report.OnHold, lockYielded) && d.plan.OnHold():
		d.disableScaleDown()
		if d.roll.Stage.Moves() {
			d.finishSurges()
		}
	}
}

func (d *decision) countProgress() {
	for _, n := range d.old {
		pods := n.Movable
		if n.TurnOver() && pods > 0 {
			toMove, left := d.podsToMove(n)
			pods, d.plan.Left = len(toMove), append(d.plan.Left, left...)
		}
		d.plan.PodsLeft += pods
		if d.isClosed(n) {
			d.plan.Cordoned++
		}
		switch {
		case n.InTurn():
			d.plan.Draining++
		case n.TurnOver() && pods == 0:
			d.plan.Drained++
		}
	}
	for _, g := range d.roll.Old {
		d.plan.turnover.old += len(g.Instances)
	}
	if s := d.roll.New; s != nil {
		d.plan.turnover.launched, d.plan.turnover.joined = len(s.Instances), len(d.new)
	}
}

// isClosed reports whether an old node keeps pods away, as far as it is meant to by now. It must keep the autoscaler
// off as well, which would drain it past our floors, and remove an empty one together with the record of its turn.
func (v *view) isClosed(n *snapshot.Node) bool {
	if v.mustBeCordoned(n) {
		return n.ScaleDownDisabled && n.Cordoned && n.Leaving
	}
	return n.ScaleDownDisabled && snapshot.HasTaint(n.Object, snapshot.WaitingTaint)
}

// mustBeCordoned is true of every node that was given up, or a rescued pod could land on one again.
func (v *view) mustBeCordoned(n *snapshot.Node) bool { return v.givenUp(n) || v.isDue(n) }

// mayDrain reports whether a node is cordoned, and is to be emptied now.
func (v *view) mayDrain(n *snapshot.Node) bool { return n.Leaving && v.isDue(n) }

func (d *decision) closeOldNodes() {
	for _, n := range d.old {
		if d.isClosed(n) {
			continue
		}
		mark := Mark{DisableScaleDown: !n.ScaleDownDisabled}
		switch {
		case !d.mustBeCordoned(n): // under a cordon, no pod could start until the new group had room
			mark.Waits, mark.Best = n.Object, d.bestOf(n)
		case !n.Cordoned, !n.Leaving:
			mark.Cordon = cordonFor(n)
		}
		d.mark(n, mark)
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

func cordonFor(n *snapshot.Node) string {
	if n.Cordoned {
		return snapshot.CordonedBefore
	}
	return snapshot.CordonedByRoll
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
