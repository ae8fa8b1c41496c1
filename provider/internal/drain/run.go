package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
)

const (
	maxRequests    = 32
	requestTimeout = 30 * time.Second
	statusInterval = time.Second
)

// Log is where a roll tells the user how it is going.
type Log interface {
	// InfoStatus replaces the status line.
	InfoStatus(string)
	Info(string)
	Warning(string)
}

// ErrTimeout is the cause with which to end Run's context when drain.timeout has passed.
var ErrTimeout = errors.New("drain.timeout has passed")

// Run carries a roll to its goal, or returns a *Stop. updates delivers news of roll.New.
func Run(ctx context.Context, client *kube.Client, roll Roll, updates <-chan Successor, log Log) error {
	clock := newPatience(roll, time.Now())
	syncing, cancel := context.WithDeadline(ctx, clock.stallsAt())
	defer cancel()
	v, changed, leave, err := watch(syncing, client)
	if err != nil {
		return err
	}
	defer leave()
	r := &runner{client: client, view: v, roll: roll, log: log, slots: make(chan struct{}, maxRequests)}
	// Requests end before the view is left, so that none of them lands after a clean-up.
	defer r.requests.Wait()
	ctx, cancel = context.WithCancel(ctx)
	defer cancel()

	v.update(func() { v.memory.Begin(v.cluster, roll, time.Now()) })
	for {
		plan := r.step(ctx)
		r.report(plan)
		switch {
		case plan.Done && (roll.Goal != Empty || r.confirmEmpty(ctx, plan)):
			r.warnOf("These pods were not moved, and end with their nodes:", plan.Left)
			return nil
		case plan.Done:
			plan.Recheck = time.Now().Add(time.Second)
		case plan.Paused:
			return &Stop{Why: "paused by drain.pauseAfter", Plan: plan}
		case r.roll.New != nil && r.roll.New.Lost:
			return &Stop{Why: "stopped: the new group cannot become healthy", Plan: plan}
		}

		giveUpAt, why := clock.observe(plan, time.Now())
		if !time.Now().Before(giveUpAt) {
			if !r.overrule(plan) {
				return &Stop{Why: why, Plan: plan}
			}
			clock.restart(time.Now())
			continue
		}
		select {
		case <-changed:
		case successor := <-updates:
			r.roll.New = &successor
		case <-time.After(time.Until(earliest(giveUpAt, plan.Recheck, r.statusDue))):
		case <-ctx.Done():
			return Interrupted(ctx, plan)
		}
	}
}

type runner struct {
	client *kube.Client
	view   *view
	roll   Roll
	log    Log

	requests sync.WaitGroup
	slots    chan struct{}

	status              string
	statusAt, statusDue time.Time
}

// step decides and starts the requests. Their answers wake the loop like any other change.
func (r *runner) step(ctx context.Context) Plan {
	v := r.view
	v.mu.Lock()
	defer v.mu.Unlock()
	now := time.Now()
	plan := Decide(v.cluster, v.memory, r.roll, now)
	v.memory.Sent(v.cluster, plan, now)
	ended := plan.Drained
	for _, mark := range plan.Marks {
		var line string
		if mark.Turn != nil && mark.Turn.Over {
			ended++
			line = fmt.Sprintf("drained %s in %s (%d of %d)", mark.Node, brief(now.Sub(mark.Turn.Began)), ended, plan.OldNodes)
		}
		r.request(ctx, func(ctx context.Context) {
			err := applyMark(ctx, r.client, mark)
			if err == nil && line != "" {
				r.log.Info(line)
			}
			v.update(func() { v.memory.Marked(mark, err, time.Now()) })
		})
	}
	for _, move := range plan.Moves {
		r.request(ctx, func(ctx context.Context) {
			err := applyMove(ctx, r.client, move)
			v.update(func() { v.memory.Moved(move, err, time.Now()) })
		})
	}
	return plan
}

func (r *runner) request(ctx context.Context, send func(context.Context)) {
	r.requests.Go(func() {
		r.slots <- struct{}{}
		defer func() { <-r.slots }()
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		send(ctx)
	})
}

// report updates the status line, at most once a second because CI logs print every one.
func (r *runner) report(plan Plan) {
	if r.statusDue = r.statusAt.Add(statusInterval); time.Now().Before(r.statusDue) || plan.Done {
		return
	}
	r.statusDue = time.Time{}
	if status := plan.Status(); status != r.status {
		r.status, r.statusAt = status, time.Now()
		r.log.InfoStatus(status)
	}
}

// overrule applies drain.force to a stalled plan. It reports whether the roll can go on.
func (r *runner) overrule(plan Plan) (changed bool) {
	if !r.roll.Force || r.roll.Goal != Empty {
		return false
	}
	r.view.update(func() { changed = r.view.memory.Overrule(plan.Blockers) })
	if changed {
		r.warnOf("drain.force overrides:", plan.Blockers)
	}
	return changed
}

func (r *runner) warnOf(heading string, blockers []Blocker) {
	if len(blockers) > 0 {
		r.log.Warning(List(heading, blockers))
	}
}

// Interrupted is the stop of a roll whose context has ended.
func Interrupted(ctx context.Context, plan Plan) *Stop {
	plan.Blockers = slices.DeleteFunc(plan.Blockers, func(b Blocker) bool { return b.Cause.passing() })
	if errors.Is(context.Cause(ctx), ErrTimeout) {
		return &Stop{Why: "stopped: " + ErrTimeout.Error(), Plan: plan}
	}
	return &Stop{Why: "interrupted", Plan: plan}
}

// earliest ignores zero times after the first.
func earliest(first time.Time, others ...time.Time) time.Time {
	for _, t := range others {
		if !t.IsZero() && t.Before(first) {
			first = t
		}
	}
	return first
}
