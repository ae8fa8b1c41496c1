package drainer

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

const (
	// maxRequests bounds the node patches under way, and maxMoves the requests about pods.
	maxRequests, maxMoves = 32, 100
	requestTimeout        = 30 * time.Second
	requestGrace          = 2 * time.Second
	tidyTimeout           = 10 * time.Second
	// The status line is shown at most once in statusInterval, and at least once in quietInterval.
	statusInterval, quietInterval = time.Second, time.Minute

	// The loop rests in proportion to its work. In a large roll, where a decision takes
	// longer and changes come faster, one decision then answers many changes.
	restPerWorkload, restPerNode = 2 * time.Millisecond, 100 * time.Microsecond
	longestRest                  = time.Second

	confirmInterval = 2 * time.Second
)

// Run takes a roll through its stage, or returns a *report.Stop. It keeps roll.Groups and roll.Gates current.
func (d *Drainer) Run(ctx context.Context, roll drain.Roll, outside Outside, log report.Log) error {
	clock := drain.NewStallClock(roll, time.Now())
	live, done := d.watch()
	defer done()
	syncing, cancel := context.WithDeadline(ctx, clock.StallsAt())
	defer cancel()
	if err := live.AwaitSync(syncing, roll.StallTimeout); err != nil {
		return err
	}
	leases, err := d.listLeases(syncing)
	if err != nil {
		return err
	}
	lease, err := d.openLedger(leases, live, roll.Owner)
	if err != nil {
		return err
	}
	_ = learnFromOthers(leases, live, roll.Owner, d.memory.LearnCrashes) // readLock reports one that cannot be read
	roll.Ledger, roll.Reopened, roll.Debug = lease.ledger, d.reopenedNodes(), debugging()
	roll.DryRuns, roll.Connected = drain.NewDryRuns(), d.connected
	changed, unsubscribe := live.Subscribe()
	defer unsubscribe()
	live.Update(func(c *snapshot.Cluster) {
		c.Assign(roll.All()...)
		roll.Surplus = roll.ChooseSurplus(c, time.Now())
		d.memory.Begin(c, roll, time.Now())
	})
	defer live.Update(func(*snapshot.Cluster) { d.memory.End() })

	r := &loop{Drainer: d, live: live, roll: roll, outside: outside, log: log, lease: lease, overheardAt: time.Now()}
	r.announced, r.patches = map[string]bool{}, make(chan struct{}, maxRequests)
	r.events = d.recordEvents(roll, log)
	defer r.events.flush()
	if roll.Stage.Moves() {
		defer d.Lock(roll.Owner)()
		r.takeLock(syncing)
	}
	var started bool
	if r.heartbeat, started = d.beat(roll); started {
		r.events.began()
	}
	running, cancel := context.WithCancel(ctx)
	err = r.run(running, clock, changed)
	// Requests end before the drain does, so that none of them lands after a clean-up.
	cancel()
	r.requests.Wait()
	var stop *report.Stop
	errors.As(err, &stop)
	if stop != nil && !stop.CallsForRollback(roll.RollsBack) {
		r.finishSurges(ctx, changed)
	}
	r.tidy(ctx, stop)
	if stop != nil {
		stop.Groups = len(roll.All())
		live.Locked(func(c *snapshot.Cluster) {
			stop.Status.Roster = drain.Roster(c, r.roll)
			if stop.Barrier.Cause == report.NoNodeStays {
				stop.Status.Left = drain.Unmoved(c, roll, stop.Barrier.Reason)
			} else if stop.Outcome() == report.Stopped && !stop.CallsForRollback(roll.RollsBack) && !roll.Force && ctx.Err() == nil {
				stop.Status.Ahead = drain.Ahead(c, r.roll, stop.Status, time.Now())
			}
			r.events.stopped(c, stop)
		})
	}
	return err
}

// tidy leaves the cluster fit to be left, also after an interrupt.
func (r *loop) tidy(ctx context.Context, stop *report.Stop) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
	defer cancel()
	_ = r.lease.write(ctx) // the nodes' turns hold what this could add, but for some of a soak
	if stop != nil {
		r.rejoinSurged(ctx, stop)
		r.silence(r.roll.Owner)
		r.heartbeat.signOff(ctx, stop)
	}
}

func (r *loop) run(ctx context.Context, clock *drain.StallClock, changed <-chan struct{}) error {
	news := r.poll(ctx)
	for {
		r.noticeEndedNodes(ctx)
		plan := r.act(ctx)
		rested := time.Now().Add(restAfter(plan))
		r.tell(plan)
		if r.followHold(ctx, plan) || r.resize(ctx, &plan) {
			continue
		}
		if plan.Done && r.confirm(ctx, &plan) {
			r.conclude(plan)
			return nil
		}
		if ctx.Err() != nil { // the gates that it cut off have said nothing
			plan.ForgetGates()
			return report.Interrupted(ctx, plan.Status)
		}
		if stop := plan.Stop(); stop != nil {
			return stop
		}

		giveUpAt, why := r.patience(clock, plan)
		if !time.Now().Before(giveUpAt) {
			if stop := r.assess(&report.Stop{Why: why, Status: plan.Status}); stop.CallsForRollback(r.roll.RollsBack) || !r.overrule(plan) {
				r.live.Locked(func(c *snapshot.Cluster) { r.roll.Ledger.NoteStall(drain.Standstill(c, r.roll, plan)) })
				return stop
			}
			clock.Restart(time.Now())
			continue
		}
		select {
		case <-changed:
		case <-r.lockNews:
		case apply := <-news:
			apply()
		case <-time.After(time.Until(drain.Earliest(giveUpAt, plan.Recheck, r.statusDue))):
		case <-ctx.Done():
			return report.Interrupted(ctx, plan.Status)
		}
		time.Sleep(time.Until(rested))
	}
}

// patience returns when to give up if nothing changes, and why.
func (r *loop) patience(clock *drain.StallClock, plan drain.Plan) (giveUpAt time.Time, why string) {
	r.live.Locked(func(c *snapshot.Cluster) {
		giveUpAt, why = clock.Observe(plan, r.memory, time.Now())
		if at := clock.Repeats(c, r.memory, r.roll, plan, time.Now()); !at.IsZero() && at.Before(giveUpAt) {
			giveUpAt, why = at, report.StalledAgain
		}
	})
	return giveUpAt, why
}

// assess finds out whether a stop leaves moved pods unready, and names them if its plan does not.
func (r *loop) assess(stop *report.Stop) *report.Stop {
	r.live.Locked(func(c *snapshot.Cluster) {
		unready := drain.Unready(c, r.memory, r.roll, time.Now())
		stop.Harmful = len(unready) > 0
		if len(stop.Status.Blockers) == 0 {
			stop.Status.Blockers = unready
		}
	})
	return stop
}

// restAfter counts work instead of timing it: on a busy machine, a small decision can look slow.
func restAfter(plan drain.Plan) time.Duration {
	return min(time.Duration(plan.Size())*restPerWorkload+time.Duration(plan.OldNodes)*restPerNode, longestRest)
}

// loop is one call of Run.
type loop struct {
	*Drainer
	live    *snapshot.Live
	roll    drain.Roll
	outside Outside
	events  *events
	lease   *leaseWriter
	log     report.Log

	heartbeat *heartbeat
	// lock is nil in a stage that moves no pod, and during a hold. floorsKnown is true once the other ledgers were read under it.
	lock        *clusterLock
	lockNews    <-chan struct{}
	floorsKnown bool
	onHold      bool
	// overheardAt is when the other ledgers were last read without the lock.
	overheardAt time.Time

	requests sync.WaitGroup
	patches  chan struct{}
	// moves counts those under way. The snapshot's lock guards it.
	moves int

	announced   map[string]bool
	drained     int
	warnedOfLag bool
	// noted holds the last decision that EKSROLL_DEBUG has logged about each subject.
	noted map[string]drain.Note

	// gist is that of the last line. It was news at changedAt, and was last shown at statusAt.
	gist                           string
	changedAt, statusAt, statusDue time.Time
	// timeLeft is as it was estimated at estimatedAt.
	timeLeft    time.Duration
	estimatedAt time.Time

	doubt     error
	confirmAt time.Time

	learntAt, gatesAskedAt time.Time
	// signs are those of an instance's end that AWS has been asked about.
	signs []string
	// resized is the last request to AWS, and resizeErr why it failed. It is not repeated before resizeAt.
	resizeErr error
	resized   string
	resizeAt  time.Time
}

// act decides and starts the requests. Their answers wake the loop like any other change.
func (r *loop) act(ctx context.Context) drain.Plan {
	r.readLock(ctx)
	r.overhear(ctx)
	plan, stands := r.decide(len(r.roll.Gates) == 0)
	if !stands {
		r.askGates(ctx)
		r.readLock(ctx)
		plan, _ = r.decide(true)
	}
	r.logDecisions(plan)
	for _, mark := range plan.Marks {
		line := r.announcement(plan, mark)
		r.requests.Go(func() {
			r.patches <- struct{}{}
			defer func() { <-r.patches }()
			if line != "" {
				r.log.Info(line)
			}
			err := send(ctx, func(ctx context.Context) error { return r.mark(ctx, mark) })
			r.live.Update(func(*snapshot.Cluster) { r.memory.Marked(mark, err, time.Now()) })
			if err == nil {
				r.events.marked(mark)
			}
		})
	}
	r.ask(ctx, plan.Questions)
	r.giveBack(ctx, plan.Rejoins)
	for _, call := range plan.Calls {
		r.requests.Go(func() {
			reply := r.outside.CallHook(ctx, call)
			r.live.Update(func(*snapshot.Cluster) { r.roll.Calls.Answered(call, reply, time.Now()) })
		})
	}
	for _, move := range plan.Moves {
		r.requests.Go(func() {
			err := send(ctx, func(ctx context.Context) error { return applyMove(ctx, r.client, move) })
			r.live.Update(func(c *snapshot.Cluster) {
				r.memory.Moved(move, err, time.Now())
				r.moves--
				if err == nil {
					r.events.moved(c, move)
				}
			})
		})
	}
	return plan
}

// mark writes the ledger first, so that nothing is recorded on a node alone, which may be reclaimed.
func (r *loop) mark(ctx context.Context, mark drain.Mark) error {
	if err := r.lease.write(ctx); err != nil {
		return err
	}
	// The mark comes first, as what tells a rollback to register the instance again.
	if err := applyMark(ctx, r.client, mark); err != nil || mark.Exclusion == nil || mark.Exclusion.Instance == "" {
		return err
	}
	return r.outside.Deregister(ctx, mark.Exclusion.Group, mark.Exclusion.Instance)
}

// decide makes a plan, and records it as sent. One that disrupts stands only if it is cleared to.
func (r *loop) decide(cleared bool) (plan drain.Plan, stands bool) {
	r.roll.Expired = cmp.Or(r.roll.Expired, r.heartbeat.credentialsErr())
	r.live.Locked(func(c *snapshot.Cluster) {
		now := time.Now()
		plan = drain.Decide(c, r.memory, r.roll, now)
		stands = cleared || !plan.Disrupts()
		if !stands {
			return
		}
		// A move is sent now or decided again: after a wait in a queue, the rules may no longer allow it.
		plan.Moves = plan.Moves[:min(len(plan.Moves), maxMoves-r.moves)]
		r.moves += len(plan.Moves)
		plan.Questions = r.roll.DryRuns.Ask(plan.Questions, maxRequests)
		for _, call := range plan.Calls {
			r.roll.Calls.Sent(call, now)
		}
		r.memory.Sent(c, plan, now)
		r.roll.Ledger.Record(c, plan)
	})
	return plan, stands
}

func (r *loop) overrule(plan drain.Plan) (goOn bool) {
	r.live.Update(func(*snapshot.Cluster) { goOn = r.memory.SetAside(r.roll, plan, time.Now()) })
	if goOn && len(plan.Blockers) > 0 {
		r.log.Warning(plan.Overridden())
	}
	return goOn
}
