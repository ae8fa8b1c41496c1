package drain

import (
	"math"
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

const (
	// misfitGrace lets a passing shortage pass before it counts as proof.
	misfitGrace = time.Minute
)

// StallClock decides when a roll has waited long enough.
type StallClock struct {
	roll     Roll
	best     report.Progress
	turnover turnover
	// progressed is when the roll last reached a new best. advanced may be later, for the waits that it has had to make.
	progressed, advanced time.Time
	// balancersDue is until when the load balancers may take over what is awaited of them. Only the time that they do take is no stall.
	balancersDue time.Time
	// stuck is since when nothing in the way has been of a kind that ends by itself, or zero.
	stuck time.Time
	// waiting is true if all that the roll did when last observed was a wait that it means to make.
	waiting bool
	// repeating is when the roll was first seen to be stuck as in an earlier run, or zero.
	repeating time.Time
}

// NewStallClock starts the clock.
func NewStallClock(roll Roll, now time.Time) *StallClock {
	return &StallClock{roll: roll, best: report.Progress{PodsLeft: math.MaxInt}, turnover: turnover{old: math.MaxInt}, advanced: now}
}

// StallsAt is when drain.stallTimeout passes, if nothing advances.
func (p *StallClock) StallsAt() time.Time {
	return latest(p.advanced, p.balancersDue).Add(p.roll.StallTimeout)
}

// Restart counts a stall from now.
func (p *StallClock) Restart(now time.Time) { p.advanced, p.stuck = now, time.Time{} }

// Observe returns when to give up if nothing changes, and why. Only a new best
// is progress: a pod that is evicted and comes back forever is not.
func (p *StallClock) Observe(plan Plan, m *Memory, now time.Time) (time.Time, string) {
	best := report.Progress{
		NewNodes: max(p.best.NewNodes, plan.NewNodes), Cordoned: max(p.best.Cordoned, plan.Cordoned),
		Drained: max(p.best.Drained, plan.Drained), PodsLeft: min(p.best.PodsLeft, plan.PodsLeft),
	}
	seen := plan.turnover
	turned := turnover{min(p.turnover.old, seen.old), max(p.turnover.launched, seen.launched), max(p.turnover.joined, seen.joined)}
	if best != p.best || turned != p.turnover {
		p.best, p.turnover, p.progressed, m.advancedAt = best, turned, now, now
		p.Restart(now)
	}
	// A pod that keeps crashing is a new target each time that it is Ready, so the load balancers get only so long for one step.
	p.advanced = latest(p.advanced, Earliest(p.balancersDue, now))
	p.balancersDue = Earliest(plan.balancersDue, p.progressed.Add(plan.balancersPatience))
	// To wait for a floor is no stall while replacements turn Ready, or another group's roll uses it.
	sharing := len(plan.Blockers) == 0 || slices.ContainsFunc(plan.Blockers, func(b report.Blocker) bool { return shared(b.Cause) })
	if sharing && !plan.Barriers.Halt() && m.advancedAt.After(p.advanced) {
		p.Restart(m.advancedAt)
	}
	if _, frozen := plan.Barriers.Freeze(); frozen {
		p.Restart(now)
		p.waiting = true
		return p.StallsAt(), p.stalled()
	}
	// Such a wait counts as progress for as long as all is well.
	until := plan.Barriers.WaitsUntil()
	waiting := !until.IsZero() && !plan.Barriers.Halt() && plan.Draining == 0 && plan.Cordoned == plan.OldNodes
	if plan.waitsUntil.After(until) && !plan.Barriers.Halt() {
		until, waiting = plan.waitsUntil, true
	}
	if waiting || p.waiting {
		p.Restart(now)
	}
	p.waiting = waiting
	if waiting {
		return until.Add(p.roll.StallTimeout), p.stalled()
	}
	passing := slices.ContainsFunc(plan.Blockers, func(b report.Blocker) bool { return b.Cause.Passing() })
	if len(plan.Blockers) == 0 || plan.beginning || passing {
		p.stuck = time.Time{}
		return p.StallsAt(), p.stalled()
	}
	if p.stuck.IsZero() {
		p.stuck = now
	}
	uncertain := func(b report.Blocker) bool { why, _ := certainStop(b.Cause); return why == "" }
	if p.roll.Force || slices.ContainsFunc(plan.Blockers, uncertain) {
		return p.StallsAt(), p.stalled()
	}
	why, grace := certainStop(plan.Blockers[0].Cause)
	return Earliest(p.StallsAt(), p.stuck.Add(grace)), why
}

// certainStop says why the roll stops, and how soon, for a cause that no wait ends.
func certainStop(cause report.Cause) (why string, grace time.Duration) {
	switch cause {
	case report.Misfit:
		return "stopped: some pods fit on no node that stays", misfitGrace
	case report.Inadmissible:
		return "stopped: some pods could not come back", misfitGrace
	case report.LocalData:
		return "stopped: some pods would lose their data", 0
	case report.SurgeRefused:
		return "stopped: some pods cannot be surged", 0
	case report.Returning:
		return "stopped: some pods keep coming back", 0
	}
	return "", 0
}

func (p *StallClock) stalled() string {
	return "stopped: nothing moved for " + report.Brief(p.roll.StallTimeout)
}

// shared reports whether a cause may be that another group's roll is using a floor, a budget or room.
func shared(c report.Cause) bool {
	return c == report.Replacement || c == report.Budget || c == report.Room || c == report.Webhook
}

// Earliest ignores zero times after the first.
func Earliest(first time.Time, others ...time.Time) time.Time {
	for _, t := range others {
		if !t.IsZero() && t.Before(first) {
			first = t
		}
	}
	return first
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
