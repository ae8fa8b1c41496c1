package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/eksroll/pulumi-eksroll/provider/internal/blocking"
	"github.com/eksroll/pulumi-eksroll/provider/internal/preview"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/survey"
)

// Pulumi deletes in reverse order of dependency, so left to their old Drains, the groups of a chain would
// drain backwards. So a component that needs nodes first finishes the rolls of those that it depends on.

// link is one component, as those that depend on it see it. They are constructed only after it is.
type link struct {
	urn resource.URN
	// earlier are the components that it depends on, directly or through others, the first first.
	earlier []*link
	// postponed is true when it has edits that need nodes, and leaves them to a later run.
	postponed bool
	// forecast is nil unless a preview has found that it rolls.
	forecast *preview.Step
	// planned is closed once creation is known. That is nil unless the run makes the component's first group.
	planned   chan struct{}
	announced sync.Once
	creation  *creation
	// arrival is nil unless its new Drain has left a roll for the old one to finish.
	arrival *roll.Arrival

	once blocking.Once
	// unfinished is why the roll could not be finished early. mayRetry is true if the update can go on nevertheless.
	unfinished error
	mayRetry   bool
}

// link returns a component's.
func (r *run) link(component resource.URN) *link {
	shared, _ := r.links.LoadOrStore(component, &link{urn: component, planned: make(chan struct{})})
	return shared.(*link)
}

// follow records which components one depends on.
func (r *run) follow(component resource.URN, dependencies []string) *link {
	self := r.link(component)
	for _, urn := range dependencies {
		if known, ok := r.links.Load(resource.URN(urn)); ok {
			for _, l := range append(slices.Clone(known.(*link).earlier), known.(*link)) {
				if !slices.Contains(self.earlier, l) {
					self.earlier = append(self.earlier, l)
				}
			}
		}
	}
	return self
}

// postponement is why a component leaves the edits that need nodes to a later run. The zero value is no reason.
type postponement struct {
	outcome report.Outcome
	why     string
}

// awaitTurn returns when a component's nodes may be replaced, or says why that is not in this run.
func awaitTurn(ctx context.Context, run *run, c *component, groups *survey.Component, plan replace.Plan) (postponement, error) {
	if closed := forWindow(groups, plan); closed.why != "" {
		return closed, nil
	}
	if len(plan.NodeEdits) == 0 && !plan.Resumes || groups.Settings.Abort {
		return postponement{}, nil
	}
	for _, l := range run.link(c.urn).earlier {
		if l.arrival != nil {
			groups.Log.InfoStatus("waiting for the roll of " + l.urn.Name())
			l.finish(ctx, run)
		}
		waiting := postponement{report.Waiting, "the roll of " + l.urn.Name() + " comes first, and has not finished"}
		switch {
		case l.unfinished != nil && (!l.mayRetry || !plan.MayPostpone):
			run.report(l.urn).Edit(func(d *report.Document) { d.Fail(l.unfinished) })
			return waiting, fmt.Errorf("%w for %s: %w", errWaits, l.urn.Name(), l.unfinished)
		case plan.MayPostpone && !l.isOver():
			return waiting, nil
		}
	}
	return forWindow(groups, plan), nil // it may have closed during those rolls
}

func forWindow(groups *survey.Component, plan replace.Plan) postponement {
	if windows, now := groups.Settings.Windows, time.Now(); plan.MayPostpone && !windows.IsOpen(now) {
		return postponement{report.Deferred, windows.WhyClosed(now)}
	}
	return postponement{}
}

// errWaits is in the error of a component that is held up by another's.
var errWaits = errors.New("this group waits")

func (l *link) isOver() bool { return l.unfinished == nil && !l.postponed }

// finish runs once, however many components wait for it.
func (l *link) finish(ctx context.Context, run *run) {
	l.once.Do(func() {
		ctx, cancel := run.interruptible(ctx, l.arrival.Settings)
		defer cancel()
		file := run.report(l.urn)
		mayRetry, err := run.rolls.Finish(ctx, l.arrival, drainLog{run.log(l.urn), file})
		l.unfinished, l.mayRetry = explainDeadline(ctx, err, l.arrival.ARN, len(l.arrival.Predecessors)), mayRetry && ctx.Err() == nil
		l.unfinished = run.withCommands(l.unfinished, l.urn, true)
		if err == nil {
			noteRetirement(file, nil)
		}
	})
}

// hasWaited reports whether a component comes after one that has rolled in this run.
func (l *link) hasWaited() bool {
	return slices.ContainsFunc(l.earlier, func(earlier *link) bool { return earlier.arrival != nil })
}

// verdict is the error for the old Drain to return without another try. A stall gets one: the rest of
// the program has been applied by then, and may have relaxed the budget or mended the workload.
func (l *link) verdict() error {
	if stop := new(report.Stop); errors.As(l.unfinished, &stop) && stop.Barrier.Cause == "" && !stop.Status.Back {
		return nil
	}
	return l.unfinished
}

// steps returns the rolls that a preview has found to come before a component's.
func (l *link) steps() (steps []*preview.Step) {
	for _, earlier := range l.earlier {
		if earlier.forecast != nil {
			steps = append(steps, earlier.forecast)
		}
	}
	return steps
}

// previews gathers the rolls of a preview, so that their order is told once.
type previews struct {
	mu    sync.Mutex
	steps []*preview.Step
	// seen holds the Drain in state of each component that has had its preview.
	seen map[resource.URN]bool
}

// add takes a component's roll, or nil. It returns the order once every component in state has come. No other can roll.
func (p *previews) add(drain resource.URN, step *preview.Step, state stackState) (order []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.seen == nil {
		p.seen = map[resource.URN]bool{}
	}
	if p.seen[drain] = true; step != nil {
		p.steps = append(p.steps, step)
	}
	for urn := range state.ofType(drainType) {
		if !p.seen[urn] {
			return nil
		}
	}
	order, p.steps = preview.Order(p.steps), nil
	return order
}
