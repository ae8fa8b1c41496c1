package drain

import (
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// NoSpare is waves with no extra node. Each ends its old instances before it launches as many, and a pod that
// fits nowhere meanwhile waits for those. So a wave begins only when the last has made every workload whole.
type NoSpare struct{ InWaves }

// Traits implements Strategy.
func (s NoSpare) Traits() Traits {
	traits := s.InWaves.Traits()
	traits.EndsFirst = true
	return traits
}

// Summary implements Strategy.
func (NoSpare) Summary() []string {
	return []string{"  Waves: with no spare node, so each old node ends before its replacement is launched. " + needsScalingActions()}
}

func (s NoSpare) rounds(pace int) int { return (s.Old + pace - 1) / pace }

func (s NoSpare) on(*snapshot.Cluster, Roll) Strategy { return s }

// goesOnWhileStarting lets the first wave begin with no new node, and any wave end that has begun.
func (s NoSpare) goesOnWhileStarting(d *decision, starting int) bool {
	return d.roll.New.Desired == 0 || starting > 0 && s.survey(d).inMidWave(d)
}

func (t trade) inMidWave(d *decision) bool {
	return t.draining-t.awaitingTurn+len(t.drained)+len(t.ending) > 0 || t.size > d.roll.New.Desired
}

// mayRest is false while a pod may be waiting for its node.
func (s NoSpare) mayRest(d *decision) bool {
	t := s.survey(d)
	return !t.inMidWave(d) && t.starting == 0 && !slices.ContainsFunc(d.moved(), d.isShort)
}

func (s NoSpare) resize(d *decision) (sized bool) {
	t := s.survey(d)
	t.resize(d, len(t.drained))
	if t.inMidWave(d) || t.draining+t.starting > 0 || len(t.waiting) == 0 || d.admission.resting || !d.policy.Reversed && !d.requireWhole(d.moved()) {
		return t.sized
	}
	var wave []*snapshot.Node
	var obstacles []report.Blocker
	slots := min(d.roll.Pace(d.plan.OldNodes), d.admission.quota)
	waiting := slices.DeleteFunc(t.waiting, func(n *snapshot.Node) bool { return !d.inZone(n) })
	for _, n := range d.nextToEnd(waiting, len(waiting)) {
		// On the way back, a node on which nothing serves costs no slot.
		costs := !d.policy.Reversed || slices.ContainsFunc(snapshot.ByName(n.Pods), func(p *snapshot.Pod) bool { return p.Movable() && p.Serving() })
		if costs && slots <= 0 {
			continue
		}
		if in := d.shortageOf(append(wave, n)).obstacles(d.view, true); len(in) > 0 {
			obstacles = append(obstacles, in...)
			continue
		}
		if wave = append(wave, n); costs {
			slots--
		}
	}
	for _, n := range wave {
		d.choose(n)
	}
	if len(wave) == 0 {
		d.plan.Blockers = append(d.plan.Blockers, obstacles...)
	}
	return t.sized
}

func (NoSpare) revive(*decision) {}

// nodesToCome is how many the new group has yet to launch.
func (s NoSpare) nodesToCome(groups Groups) int {
	if groups.New == nil { // in a preview
		return s.Size
	}
	return s.Size - groups.New.Desired
}
