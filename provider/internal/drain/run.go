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
	requestGrace   = 2 * time.Second
	statusInterval = time.Second

	// The loop rests in proportion to its work. In a large roll, where a decision takes
	// longer and changes come faster, one decision then answers many changes.
	restPerWorkload, restPerNode = time.Millisecond, 100 * time.Microsecond
	longestRest                  = time.Second

	confirmInterval = 2 * time.Second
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
	r := &runner{client: client, view: v, roll: roll, log: log, announced: map[string]bool{}, slots: make(chan struct{}, maxRequests)}
	// Requests end before the view is left, so that none of them lands after a clean-up.
	defer r.requests.Wait()
	ctx, cancel = context.WithCancel(ctx)
	defer cancel()

	v.update(func() { v.memory.Begin(v.cluster, roll, time.Now()) })
	for {
		plan := r.step(ctx)
		rested := time.Now().Add(restAfter(plan))
		r.report(plan)
		switch {
		case plan.Done && r.confirm(ctx, &plan):
			if roll.Goal != Ahead {
				r.warnOf("These pods were not moved, and end with their nodes:", plan.Left)
			}
			return nil
		case plan.Paused:
			return &Stop{Why: "paused by drain.pauseAfter", Plan: plan}
		case r.roll.New != nil && r.roll.New.Lost:
			return &Stop{Why: "stopped: the new group cannot become healthy", Plan: plan, SuccessorLost: true}
		}

		giveUpAt, why := clock.observe(plan, time.Now())
		if !time.Now().Before(giveUpAt) {
			if !r.overrule(plan, time.Now().Before(clock.stallsAt())) {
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
		time.Sleep(time.Until(rested))
	}
}

// restAfter counts work instead of timing it: on a busy machine, a small decision can look slow.
func restAfter(plan Plan) time.Duration {
	return min(time.Duration(len(plan.tallies))*restPerWorkload+time.Duration(plan.OldNodes)*restPerNode, longestRest)
}

type runner struct {
	client *kube.Client
	view   *view
	roll   Roll
	log    Log

	requests sync.WaitGroup
	slots    chan struct{}

	announced map[string]bool
	drained   int

	status              string
	statusAt, statusDue time.Time

	doubt     error
	confirmAt time.Time
}

// step decides and starts the requests. Their answers wake the loop like any other change.
func (r *runner) step(ctx context.Context) Plan {
	v := r.view
	v.mu.Lock()
	defer v.mu.Unlock()
	now := time.Now()
	plan := Decide(v.cluster, v.memory, r.roll, now)
	v.memory.Sent(v.cluster, plan, now)
	for _, mark := range plan.Marks {
		var line string
		if mark.Turn != nil && mark.Turn.Over && !r.announced[mark.Node] {
			r.announced[mark.Node], r.drained = true, min(max(r.drained, plan.Drained)+1, plan.OldNodes)
			line = fmt.Sprintf("drained %s in %s (%d of %d)", mark.Node, brief(now.Sub(mark.Turn.Began)), r.drained, plan.OldNodes)
		}
		r.request(ctx, func(ctx context.Context) {
			if line != "" {
				r.log.Info(line)
			}
			err := applyMark(ctx, r.client, mark)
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
		sending, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
		defer cancel()
		if ctx.Err() != nil {
			cancel()
		}
		// An eviction cut off halfway has spent its budget, for two minutes, on a pod that stays.
		defer context.AfterFunc(ctx, func() { time.AfterFunc(requestGrace, cancel) })()
		send(sending)
	})
}

// report updates the status line, at most once a second because CI logs print every one.
func (r *runner) report(plan Plan) {
	if r.statusDue = r.statusAt.Add(statusInterval); time.Now().Before(r.statusDue) {
		return
	}
	r.statusDue = time.Time{}
	if status := plan.Status(); status != r.status && !plan.Done {
		r.status, r.statusAt = status, time.Now()
		r.log.InfoStatus(status)
	}
}

// confirm checks a finished plan against the API server. If they differ, the plan gains a blocker.
func (r *runner) confirm(ctx context.Context, plan *Plan) bool {
	if r.roll.Goal != Empty {
		return true
	}
	if !time.Now().Before(r.confirmAt) {
		r.doubt, r.confirmAt = confirmEmpty(ctx, r.client, r.roll.Old, plan.Left), time.Now().Add(confirmInterval)
	}
	if r.doubt != nil {
		plan.Blockers = append(plan.Blockers, Blocker{Subject: "the last check", Cause: Unanswered, Reason: r.doubt.Error()})
		plan.Recheck = r.confirmAt
	}
	return r.doubt == nil
}

// overrule sets a plan's blockers aside where the roll may, and reports whether it can go on.
// A teardown leaves the workloads that will not move, unless it has stalled altogether.
func (r *runner) overrule(plan Plan, early bool) (changed bool) {
	switch {
	case r.roll.Goal == Teardown && early:
		r.view.update(func() { changed = r.view.memory.Abandon(plan.Blockers) })
	case r.roll.Goal == Empty && r.roll.Force:
		if r.view.update(func() { changed = r.view.memory.Overrule(plan.Blockers) }); changed {
			r.warnOf("drain.force overrides:", plan.Blockers)
		}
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
