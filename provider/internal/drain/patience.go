package drain

import (
	"math"
	"slices"
	"time"
)

const (
	// misfitGrace lets a passing shortage pass before it counts as proof.
	misfitGrace = time.Minute
	// A teardown waits this long for pods on their way, and this long for anything else.
	teardownStall, teardownGrace = 5 * time.Minute, 10 * time.Second
)

// patience decides when a roll has waited long enough.
type patience struct {
	roll     Roll
	best     Progress
	advanced time.Time
	// stuck is since when nothing in the way has been of a kind that ends by itself, or zero.
	stuck time.Time
	// waitsUntil is the end of a wait that the roll means to make.
	waitsUntil time.Time
}

func newPatience(roll Roll, now time.Time) *patience {
	if roll.Goal == Teardown {
		roll.StallTimeout = min(roll.StallTimeout, teardownStall)
	}
	return &patience{roll: roll, best: Progress{PodsLeft: math.MaxInt}, advanced: now}
}

func (p *patience) stallsAt() time.Time {
	if p.waitsUntil.After(p.advanced) {
		return p.waitsUntil.Add(p.roll.StallTimeout)
	}
	return p.advanced.Add(p.roll.StallTimeout)
}

func (p *patience) restart(now time.Time) { p.advanced, p.stuck = now, time.Time{} }

// observe returns when to give up if nothing changes, and why. Only a new best
// is progress: a pod that is evicted and comes back forever is not.
func (p *patience) observe(plan Plan, m *Memory, now time.Time) (time.Time, string) {
	best := Progress{
		NewNodes: max(p.best.NewNodes, plan.NewNodes), Cordoned: max(p.best.Cordoned, plan.Cordoned),
		Drained: max(p.best.Drained, plan.Drained), PodsLeft: min(p.best.PodsLeft, plan.PodsLeft),
	}
	if best != p.best {
		p.best, m.advancedAt = best, now
		p.restart(now)
	}
	// To wait for a floor is no stall while replacements turn Ready, or another group's roll uses it.
	sharing := len(plan.Blockers) == 0 || slices.ContainsFunc(plan.Blockers, func(b Blocker) bool { return b.Cause.shared() })
	if sharing && plan.Unhealthy == "" && m.advancedAt.After(p.advanced) {
		p.restart(m.advancedAt)
	}
	if plan.Draining == 0 && !plan.BalancersAt.IsZero() {
		p.waitsUntil = plan.BalancersAt
	}
	if len(plan.Blockers) == 0 || slices.ContainsFunc(plan.Blockers, func(b Blocker) bool { return b.Cause.passing() }) {
		p.stuck = time.Time{}
		return p.stallsAt(), p.stalled()
	}
	if p.stuck.IsZero() {
		p.stuck = now
	}
	onlyMisfits := !slices.ContainsFunc(plan.Blockers, func(b Blocker) bool { return b.Cause != Misfit })
	switch {
	case p.roll.Goal == Teardown:
		return earliest(p.stallsAt(), p.stuck.Add(teardownGrace)), "stopped: nothing more can move"
	case onlyMisfits && !p.roll.Force:
		return earliest(p.stallsAt(), p.stuck.Add(misfitGrace)), "stopped: some pods fit on no node that stays"
	}
	return p.stallsAt(), p.stalled()
}

func (p *patience) stalled() string {
	return "stopped: nothing moved for " + Brief(p.roll.StallTimeout)
}
