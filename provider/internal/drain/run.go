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
	// maxRequests bounds the node patches under way, and maxMoves the requests about pods.
	maxRequests, maxMoves = 32, 100
	requestTimeout        = 30 * time.Second
	requestGrace          = 2 * time.Second
	statusInterval        = time.Second

	// The loop rests in proportion to its work. In a large roll, where a decision takes
	// longer and changes come faster, one decision then answers many changes.
	restPerWorkload, restPerNode = time.Millisecond, 100 * time.Microsecond
	longestRest                  = time.Second

	confirmInterval = 2 * time.Second
	pollInterval    = 3 * time.Second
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

// Run carries a roll to its goal, or returns a *Stop. It keeps roll.Groups current through observe.
func Run(ctx context.Context, client *kube.Client, roll Roll, observe Observer, log Log) error {
	clock := newPatience(roll, time.Now())
	syncing, cancel := context.WithDeadline(ctx, clock.stallsAt())
	defer cancel()
	v, changed, leave, err := watch(syncing, client)
	if err != nil {
		return err
	}
	defer leave()
	r := &loop{client: client, view: v, roll: roll, observe: observe, log: log, announced: map[string]bool{}, patches: make(chan struct{}, maxRequests)}
	// Requests end before the view is left, so that none of them lands after a clean-up.
	defer r.requests.Wait()
	ctx, cancel = context.WithCancel(ctx)
	defer cancel()

	v.update(func() {
		v.cluster.Assign(roll.Groups)
		v.memory.Begin(v.cluster, roll, time.Now())
		v.memory.drains++
	})
	defer v.update(func() { v.memory.drains-- })
	if v.noDaemonSets && roll.New != nil && roll.Goal != Prepare {
		log.Warning("The cluster does not let this identity list daemonsets.apps, so a DaemonSet whose pods are missing from the new nodes goes unnoticed. " +
			"See the ClusterRole in eksroll's docs/permissions.md")
	}
	err = r.run(ctx, clock, changed)
	if stop := new(Stop); errors.As(err, &stop) {
		if stop.Groups = len(roll.Old) + 1; roll.Goal == Teardown {
			v.update(func() { stop.Plan.Left = append(stop.Plan.Left, unmoved(v.cluster, roll, stop.Plan)...) })
		}
	}
	return err
}

func (r *loop) run(ctx context.Context, clock *patience, changed <-chan struct{}) error {
	news := r.poll(ctx)
	for {
		plan := r.step(ctx)
		rested := time.Now().Add(restAfter(plan))
		r.report(plan)
		switch {
		case plan.Done && r.confirm(ctx, &plan):
			if r.roll.Goal != Ahead {
				r.warnOf("These pods were not moved, and end with their nodes:", plan.Left)
			}
			return nil
		case plan.Paused:
			return &Stop{Why: "paused by drain.pauseAfter", Plan: plan}
		case plan.OwnPod != "":
			return &Stop{Why: "stopped: " + plan.OwnPod, Plan: plan}
		case r.roll.New != nil && r.roll.New.Lost:
			return &Stop{Why: "stopped: the new group cannot become healthy", Plan: plan, SuccessorLost: true}
		}

		r.view.mu.Lock()
		giveUpAt, why := clock.observe(plan, r.view.memory, time.Now())
		r.view.mu.Unlock()
		if !time.Now().Before(giveUpAt) {
			if !r.overrule(plan) {
				return &Stop{Why: why, Plan: plan}
			}
			clock.restart(time.Now())
			continue
		}
		select {
		case <-changed:
		case latest := <-news:
			r.learn(latest)
		case <-time.After(time.Until(earliest(giveUpAt, plan.Recheck, r.statusDue))):
		case <-ctx.Done():
			return Interrupted(ctx, plan)
		}
		time.Sleep(time.Until(rested))
	}
}

// observation is one answer of an Observer.
type observation struct {
	groups Groups
	err    error
}

// poll stands in for a watch, which EKS does not have.
func (r *loop) poll(ctx context.Context) <-chan observation {
	news := make(chan observation)
	go func() {
		for {
			select {
			case <-time.After(pollInterval):
			case <-ctx.Done():
				return
			}
			select {
			case news <- r.ask(ctx):
			case <-ctx.Done():
			}
		}
	}()
	return news
}

func (r *loop) ask(ctx context.Context) observation {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	groups, err := r.observe(ctx)
	return observation{groups, err}
}

// learn has an error hold the roll until AWS answers again. A teardown has no successor to doubt.
func (r *loop) learn(latest observation) {
	if latest.err == nil {
		r.roll.Groups = latest.groups
		r.view.update(func() { r.view.cluster.Assign(latest.groups) })
	}
	if r.roll.Goal != Teardown {
		r.roll.Unread = latest.err
	}
}

// restAfter counts work instead of timing it: on a busy machine, a small decision can look slow.
func restAfter(plan Plan) time.Duration {
	return min(time.Duration(len(plan.tallies))*restPerWorkload+time.Duration(plan.OldNodes)*restPerNode, longestRest)
}

// loop is one call of Run.
type loop struct {
	client  *kube.Client
	view    *view
	roll    Roll
	observe Observer
	log     Log

	requests sync.WaitGroup
	patches  chan struct{}
	// moves counts those under way. The view's lock guards it.
	moves int

	announced   map[string]bool
	drained     int
	warnedOfLag bool

	status              string
	statusAt, statusDue time.Time

	doubt     error
	confirmAt time.Time
}

// step decides and starts the requests. Their answers wake the loop like any other change.
func (r *loop) step(ctx context.Context) Plan {
	v := r.view
	v.mu.Lock()
	defer v.mu.Unlock()
	now := time.Now()
	plan := Decide(v.cluster, v.memory, r.roll, now)
	// A move is sent now or decided again: after a wait in a queue, the rules may no longer allow it.
	plan.Moves = plan.Moves[:min(len(plan.Moves), maxMoves-r.moves)]
	r.moves += len(plan.Moves)
	v.memory.Sent(v.cluster, plan, now)
	for _, mark := range plan.Marks {
		var line string
		if mark.Turn != nil && mark.Turn.Over && !r.announced[mark.Node] {
			r.announced[mark.Node], r.drained = true, min(max(r.drained, plan.Drained)+1, plan.OldNodes)
			line = fmt.Sprintf("drained %s in %s (%d of %d)", mark.Node, Brief(now.Sub(mark.Turn.Began)), r.drained, plan.OldNodes)
			if mark.left > 0 {
				line = fmt.Sprintf("moved all but %s off %s (%d of %d)", Count(mark.left, "pod"), mark.Node, r.drained, plan.OldNodes)
			}
		}
		r.requests.Go(func() {
			r.patches <- struct{}{}
			defer func() { <-r.patches }()
			if line != "" {
				r.log.Info(line)
			}
			err := send(ctx, func(ctx context.Context) error { return applyMark(ctx, r.client, mark) })
			v.update(func() { v.memory.Marked(mark, err, time.Now()) })
		})
	}
	for _, move := range plan.Moves {
		r.requests.Go(func() {
			err := send(ctx, func(ctx context.Context) error { return applyMove(ctx, r.client, move) })
			v.update(func() {
				v.memory.Moved(move, err, time.Now())
				r.moves--
			})
		})
	}
	return plan
}

func send(ctx context.Context, request func(context.Context) error) error {
	sending, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	if ctx.Err() != nil {
		cancel()
	}
	// An eviction cut off halfway has spent its budget, for two minutes, on a pod that stays.
	defer context.AfterFunc(ctx, func() { time.AfterFunc(requestGrace, cancel) })()
	return request(sending)
}

// report updates the status line, at most once a second because CI logs print every one.
func (r *loop) report(plan Plan) {
	if plan.Lagging != "" && !r.warnedOfLag && r.roll.Goal != Prepare {
		r.warnedOfLag = true
		r.log.Warning("The roll goes on although " + plan.Lagging)
	}
	if r.statusDue = r.statusAt.Add(statusInterval); time.Now().Before(r.statusDue) {
		return
	}
	r.statusDue = time.Time{}
	if status := plan.Status(); status != r.status && !plan.Done {
		r.status, r.statusAt = status, time.Now()
		r.log.InfoStatus(status)
	}
}

// confirm checks a finished plan against AWS and the API server, since the group may be deleted next.
func (r *loop) confirm(ctx context.Context, plan *Plan) bool {
	if r.roll.Goal == Prepare || r.roll.Goal == Ahead {
		return true
	}
	if !time.Now().Before(r.confirmAt) {
		r.learn(r.ask(ctx))
		if *plan = r.step(ctx); !plan.Done {
			return false
		}
		r.doubt, r.confirmAt = confirmEmpty(ctx, r.client, r.roll.Groups, plan.Left), time.Now().Add(confirmInterval)
	}
	if r.doubt != nil {
		plan.Blockers = append(plan.Blockers, Blocker{Subject: "the last check", Cause: Unanswered, Reason: r.doubt.Error()})
		plan.Recheck = r.confirmAt
	}
	return r.doubt == nil
}

func (r *loop) overrule(plan Plan) (goOn bool) {
	if r.view.update(func() { goOn = r.view.memory.SetAside(r.roll, plan, time.Now()) }); goOn && r.roll.Goal != Teardown {
		r.warnOf("drain.force overrides:", plan.Blockers)
	}
	return goOn
}

func (r *loop) warnOf(heading string, blockers []Blocker) {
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
