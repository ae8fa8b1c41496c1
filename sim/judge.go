package sim

import (
	"fmt"
	"slices"
	"time"
)

// The judge is told of every event, and holds it against the promises. It goes by what is so in the models, and by
// the program. Of the product's own words it heeds only the line with which a rollback begins.
type judge struct {
	*World
	faults []Fault
	// lastAccident is when a node last ended by no stack's doing.
	lastAccident time.Time
	// doomed is true once a stack has begun to remove the cluster's last nodes, after which no pod can be saved.
	doomed bool
	// podsEnded is true once a stack has ended an instance with a pod on it, rightly or not.
	podsEnded bool
}

// verdicts is what the judge keeps of a run.
type verdicts struct {
	goingBack, created bool
	// shrank is true once it has ended an instance in a shrink.
	shrank bool
	// firstCordon is when the product first closed a node, and lastWord when it last returned to Pulumi.
	firstCordon, lastWord time.Time
}

const (
	// lag is how long the product may take to learn of something: a watch, a poll and a request.
	lag = 10 * time.Second
	// recovery is how long an accident may go on costing requests.
	recovery = 20 * time.Minute
	// detailsTold is how many single events a fault's timeline ends with.
	detailsTold = 12
)

func (j *judge) fault(breach Breach, format string, args ...any) {
	if !slices.ContainsFunc(j.faults, func(f Fault) bool { return f.Breach == breach }) {
		j.tell("FAULT %s: %s", breach, fmt.Sprintf(format, args...))
		j.faults = append(j.faults, Fault{breach, time.Since(j.began), retell(j.timeline, detailsTold)})
	}
}

// look checks what must hold at every moment, also between runs.
func (j *judge) look() {
	for _, s := range j.stacks {
		if r := s.running(); r != nil && !j.doomed && r.removes() && !slices.ContainsFunc(j.nodes, r.keeps) {
			j.doomed = true
		}
	}
	for _, wl := range j.workloads {
		if wl.started && !wl.deleted {
			j.lookAtWorkload(wl)
		}
	}
}

func (s *Stack) running() *Run {
	if n := len(s.runs); n > 0 && !s.runs[n-1].over() {
		return s.runs[n-1]
	}
	return nil
}

// declares returns a component as this run's program has it, or nil.
func (r *Run) declares(c *Component) *Component {
	if i := slices.IndexFunc(r.program, func(declared *Component) bool { return declared.self == c }); i >= 0 {
		return r.program[i]
	}
	return nil
}

// removes reports whether the run takes a whole component away.
func (r *Run) removes() bool {
	return slices.ContainsFunc(r.stack.state, func(s *stored) bool { return r.declares(s.component.self) == nil })
}

// keeps reports whether a node takes pods, and is no part of what the run removes.
func (r *Run) keeps(n *node) bool {
	removed := n.group != nil && n.group.component.stack == r.stack && r.declares(n.group.component) == nil
	return !removed && n.ready() && !n.Spec.Unschedulable
}

// settingsOf returns a component as it counts in the stack's latest run: as declared, or else as it last was.
func settingsOf(c *Component) *Component {
	for _, r := range slices.Backward(c.stack.runs) {
		if declared := r.declares(c); declared != nil && r.command == "up" {
			return declared
		}
	}
	return c
}

func (j *judge) runBegins(r *Run) {
	r.lastWord = time.Now()
	j.settleLateFailures(r.stack)
}

func (j *judge) runEnds(r *Run) {
	if r.preview() && r.writes > 0 {
		j.fault(NeedlessWrite, "a preview made %d changes", r.writes)
	}
	j.lookAtLastHooks(r)
	defer j.settleLateFailures(r.stack)
	if r.goingBack && !r.created && !r.result.names("rollback stopped") {
		j.settleWhatFailsElsewhere(r.stack)
	}
	for _, wl := range filter(j.workloads, func(wl *Workload) bool { return wl.movedBy == r.stack && r.result.names("rolled back: ") }) {
		wl.settledAt, wl.owed = time.Now(), 0 // what still crashes is on the nodes of another roll
	}
	if r.result.Err != nil || r.preview() || r.command == "refresh" || j.doomed {
		return
	}
	for _, g := range filter(j.groups, func(g *group) bool { return g.component.stack == r.stack }) {
		if kept := filter(g.spared, func(i *instance) bool { return !i.ending() }); len(kept) > 0 && j.lastAccident.IsZero() && !g.component.autoscaled {
			j.fault(FalseSuccess, "%s has ended a working node, and kept %s", r, kept[0])
		}
		g.spared = nil
	}
	if calls := filter(j.hookCalls, func(c HookCall) bool { return c.run == r && c.When == "afterRoll" }); len(calls) > 0 {
		last := calls[len(calls)-1]
		r.lastWord = last.at.Add(-last.Waited) // which cannot fail the update
	}
	unseen := lag
	if r.shrank || slices.ContainsFunc(r.program, func(c *Component) bool { return c.Drain["maxExtraNodes"] != nil }) {
		unseen += groupUpdate.most // after its last check, a shrink or a roll in waves gives the group its bounds
	}
	for _, wl := range j.workloads {
		// What fails after the product's last word, it cannot know.
		if wl.owed > 0 && !wl.deleted && !wl.ailedBefore && wl.movedBy == r.stack && wl.movedAt.After(wl.settledAt) && wl.owedSince.Add(unseen).Before(r.lastWord) && !j.excused(wl) {
			j.fault(FalseSuccess, "%s succeeded, and %s has %d of %d pods Ready", r, wl, count(wl.pods, (*pod).ready), wl.strength())
		}
		if wl.movedBy == r.stack && !slices.ContainsFunc(r.program, j.isRolling) {
			wl.settledAt, wl.owed = time.Now(), 0
		}
	}
}

// settleWhatFailsElsewhere follows a rollback, which cannot mend a pod on another stack's node.
func (j *judge) settleWhatFailsElsewhere(s *Stack) {
	for _, wl := range filter(j.workloads, func(wl *Workload) bool { return wl.movedBy == s && !slices.ContainsFunc(wl.pods, s.failsToRun) }) {
		wl.settledAt, wl.owed = time.Now(), 0
	}
}

// failsToRun reports whether a pod is not Ready, and is on no other stack's node.
func (s *Stack) failsToRun(p *pod) bool {
	return !p.ready() && (p.node == nil || p.node.group == nil || p.node.group.component.stack == s)
}

// settleLateFailures keeps a later run from answering for pods that broke only when their old group was past saving.
func (j *judge) settleLateFailures(s *Stack) {
	for _, wl := range filter(j.workloads, func(wl *Workload) bool { return wl.movedBy == s }) {
		wl.settleLateFailure()
	}
}

func (wl *Workload) settleLateFailure() {
	if s := wl.movedBy; s != nil && wl.movedAt.Before(s.lastDeletion) && wl.owedSince.After(s.lastDeletion) {
		wl.settledAt, wl.owed = time.Now(), 0
	}
}

func (j *judge) isRolling(c *Component) bool { return len(j.groupsOf(c.self)) > 1 }

// atRest checks that a stack whose last update succeeded is what its program says, with no trace of a roll.
func (j *judge) atRest(s *Stack) {
	last := s.runs[len(s.runs)-1]
	for _, g := range filter(j.groups, func(g *group) bool { return g.component.stack == s && !g.deleting }) {
		if c := last.declares(g.component); c == nil || len(j.groupsOf(g.component)) > 1 {
			j.leftBehind(g)
		} else {
			j.lookAtGroup(g, c)
		}
	}
}

// leftBehind excuses a group that Pulumi never recorded, if the user has been told to delete it.
func (j *judge) leftBehind(g *group) {
	inState := slices.ContainsFunc(g.component.stack.state, func(s *stored) bool { return nameOf(s.id) == g.name })
	told := slices.ContainsFunc(g.component.stack.runs, func(r *Run) bool { return r.result.names(g.name, "To delete it") })
	if !inState && !told {
		j.fault(Leftovers, "%s still stands, and nobody was told", g)
	}
}

func (j *judge) lookAtGroup(g *group, c *Component) {
	ready := count(g.running(), func(i *instance) bool { return i.node != nil && i.node.ready() })
	toldOfZones := slices.ContainsFunc(c.stack.runs, func(r *Run) bool { return r.result.names(g.name, "AZRebalance stays suspended") })
	// Waves grow a group past its size for a pod that fits nowhere else.
	isChoosy := func(wl *Workload) bool { return wl.Volume || wl.OnePerNode || wl.HostPort > 0 }
	toldOfSize := c.stack.runs[len(c.stack.runs)-1].result.names("it was raised, but to less than the group has now")
	mayBeLarger := (toldOfSize || c.Drain["maxExtraNodes"] != nil && slices.ContainsFunc(j.workloads, isChoosy)) && g.generation > 1
	switch {
	case g.image != c.Image || g.managed != nil && g.role != c.roleARN():
		j.fault(EditLost, "%s has image %d and the role %q, and the program asks for others", g, g.image, g.role)
	case g.min != c.Min || g.max != c.Max:
		j.fault(EditLost, "%s has the bounds %d and %d, and the program says %d and %d", g, g.min, g.max, c.Min, c.Max)
	case !c.autoscaled && (ready < c.Size || ready > c.Size && !mayBeLarger):
		j.fault(EditLost, "%s has %d Ready nodes, and the program says %d", g, ready, c.Size)
	case len(without(g.suspended, "AZRebalance")) > 0, len(g.suspended) > 0 && !toldOfZones:
		j.fault(Leftovers, "%s has %v suspended", g, g.suspended)
	case g.tags[discoveryTag] == "":
		j.fault(Leftovers, "%s is hidden from the autoscaler", g)
	case g.managed != nil && len(g.managed.taints) > 0:
		j.fault(Leftovers, "%s has the taint %s", g, g.managed.taints[0].Key)
	}
	for _, i := range g.running() {
		if mark := markOn(i.node); mark != "" {
			j.fault(Leftovers, "%s has %s", i, mark)
		}
	}
}
