package drain

import (
	"reflect"
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Ledger is what a roll has moved. It is kept in the roll's Lease, which outlasts any node and any run.
// As JSON it is part of the state format.
type Ledger struct {
	// Best is how many Ready pods each moved workload must get back to.
	Best map[snapshot.Workload]int `json:"best,omitempty"`
	// Restarting holds those of them whose pods restarted on the old nodes too.
	Restarting map[snapshot.Workload]bool `json:"restarting,omitempty"`
	// Faults holds those of them that were not whole to begin with.
	Faults map[snapshot.Workload]snapshot.Faults `json:"faults,omitempty"`
	Soak   *SoakClock                            `json:"soak,omitempty"`
	// DaemonSets holds those that failed on some old nodes.
	DaemonSets map[snapshot.Workload]Share `json:"daemonSets,omitempty"`
	// Zone is the one that drain.byZone has the roll in. In waves, no node may be left to show that it has been begun.
	Zone string `json:"zone,omitempty"`
	// Course is that of a shrink, whose surplus nothing else records.
	Course Course `json:"course,omitzero"`
	// Hold is the one that was last seen, which outlasts its node.
	Hold Request `json:"hold,omitzero"`
	Ramp Ramp    `json:"ramp,omitzero"`
	// Hooked names the old groups, if a hook is to be called before a pod leaves one of their nodes.
	Hooked []string `json:"hooked,omitempty"`
	// Stall is the Standstill of the last run that stalled.
	Stall string `json:"stall,omitempty"`

	// Version rises with each change.
	Version int `json:"-"`
	// lastProof is the node that Ramp last counted, whose patch may be repeated.
	lastProof string
}

// SoakClock is how far a soak has come.
type SoakClock struct {
	// Noted is the journal's time for the soak that this is about.
	Noted time.Time `json:"noted"`
	// Since is that time, or else when a pod last moved.
	Since time.Time `json:"since"`
	// Watched is for how long since then every gate has been seen to pass.
	Watched time.Duration `json:"watched,omitempty"`
	// watchedAt is the end of that, while they still pass.
	watchedAt time.Time
}

// restartMemory is how recently a pod must have restarted on an old node for its restarts to be no news.
const restartMemory = 24 * time.Hour

func (l *Ledger) raise(bests map[snapshot.Workload]int) {
	for w, best := range bests {
		if before, known := l.Best[w]; !known || best > before {
			if l.Best == nil {
				l.Best = map[snapshot.Workload]int{}
			}
			l.Best[w] = best
			l.Version++
		}
	}
}

// begin takes in what the nodes' marks say, which is all that a roll of an earlier release has, and starts a soak's clock.
func (l *Ledger) begin(v *view) {
	l.noteDaemonSets(v)
	for _, n := range slices.Concat(v.old, v.new) {
		if n.Turn != nil {
			l.raise(n.Turn.Best)
			for w, faults := range n.Turn.Faults {
				l.addFaults(w, faults)
			}
			for _, w := range n.Turn.Restarting {
				l.addRestarting(w)
			}
		}
		if !snapshot.HasTaint(n.Object, snapshot.WaitingTaint) {
			for w := range n.Best {
				l.noteRestarts(v.cluster, w, v.now, func(p *snapshot.Pod) bool { return p.Node.Group == v.origin })
			}
			l.raise(n.Best)
		}
	}
	if hooked := v.roll.hookedGroups(); !slices.Equal(hooked, l.Hooked) {
		l.Hooked = hooked
		l.Version++
	}
	if course := v.roll.Course; course.Shrinks && !reflect.DeepEqual(course, l.Course) {
		l.Course = course
		l.Version++
	}
	if noted := v.roll.SoakNoted; v.roll.Stage == Soak && (l.Soak == nil || !l.Soak.Noted.Equal(noted)) {
		l.Soak = &SoakClock{Noted: noted, Since: noted}
		l.Version++
	}
}

// Record notes what a plan is about to do.
func (l *Ledger) Record(c *snapshot.Cluster, plan Plan) {
	defer l.noteFaults(plan)
	isOffSuccessor := func(p *snapshot.Pod) bool { return plan.successor == "" || p.Node.Group != plan.successor }
	for _, mark := range plan.Marks {
		if mark.Turn != nil {
			for w := range mark.Turn.Best {
				l.noteRestarts(c, w, plan.At, isOffSuccessor)
			}
			l.raise(mark.Turn.Best)
			l.noteProof(mark.Node, mark.Turn)
		}
	}
	for _, move := range plan.Moves {
		if w := move.Pod.Workload; move.Pod.Replaced() {
			l.raise(map[snapshot.Workload]int{w: plan.tallies[w].best})
		}
	}
	if plan.zone != nil && *plan.zone != l.Zone {
		l.Zone = *plan.zone
		l.Version++
	}
	if plan.hold != l.Hold {
		l.Hold = plan.hold
		l.Version++
	}
	if l.Soak != nil && l.Soak.tick(plan) {
		l.Version++
	}
}

func (l *Ledger) noteFaults(plan Plan) {
	for w, t := range plan.tallies {
		if _, moved := l.Best[w]; moved {
			l.addFaults(w, t.faults)
		}
	}
}

func (l *Ledger) addFaults(w snapshot.Workload, faults snapshot.Faults) {
	if faults = faults.And(l.Faults[w]); faults != l.Faults[w] {
		if l.Faults == nil {
			l.Faults = map[snapshot.Workload]snapshot.Faults{}
		}
		l.Faults[w] = faults
		l.Version++
	}
}

// noteRestarts looks at a workload once, before its first pod moves.
func (l *Ledger) noteRestarts(c *snapshot.Cluster, w snapshot.Workload, now time.Time, counts func(*snapshot.Pod) bool) {
	if _, moved := l.Best[w]; moved {
		return
	}
	for _, p := range c.PodsOf(w) {
		if p.Restart != nil && now.Sub(p.Restart.At) < restartMemory && counts(p) {
			l.addRestarting(w)
		}
	}
}

func (l *Ledger) addRestarting(w snapshot.Workload) {
	if l.Restarting == nil {
		l.Restarting = map[snapshot.Workload]bool{}
	}
	l.Restarting[w] = true
}

func (s *SoakClock) tick(plan Plan) (changed bool) {
	doesNotPass := func(a gate.Answer) bool { return a.Verdict != gate.Pass }
	watching := plan.soaks && len(plan.Gates) > 0 && !slices.ContainsFunc(plan.Gates, doesNotPass)
	switch {
	case len(plan.Moves) > 0:
		*s = SoakClock{Noted: s.Noted, Since: plan.At}
	case watching:
		s.Watched, s.watchedAt = s.watchedBy(plan.At), plan.At
	default:
		s.watchedAt = time.Time{}
		return false
	}
	return true
}

func (s *SoakClock) watchedBy(now time.Time) time.Duration {
	if s.watchedAt.IsZero() {
		return s.Watched
	}
	return s.Watched + now.Sub(s.watchedAt)
}

// Page returns what the ledger has on some of its workloads. A large one is stored as several pages.
func (l *Ledger) Page(workloads []snapshot.Workload) *Ledger {
	return &Ledger{Best: subset(l.Best, workloads), Restarting: subset(l.Restarting, workloads), Faults: subset(l.Faults, workloads)}
}

// Head is Page together with all that is about the roll as a whole.
func (l *Ledger) Head(workloads []snapshot.Workload) *Ledger {
	head := l.Page(workloads)
	head.Soak, head.Zone, head.Course, head.Hold = l.Soak, l.Zone, l.Course, l.Hold
	head.DaemonSets, head.Ramp, head.Hooked, head.Stall = l.DaemonSets, l.Ramp, l.Hooked, l.Stall
	return head
}

// Workloads lists, by name, those that the roll has begun to move.
func (l *Ledger) Workloads() []snapshot.Workload { return sortedWorkloads(l.Best) }

func subset[V any](all map[snapshot.Workload]V, workloads []snapshot.Workload) map[snapshot.Workload]V {
	some := map[snapshot.Workload]V{}
	for _, w := range workloads {
		if v, ok := all[w]; ok {
			some[w] = v
		}
	}
	return some
}
