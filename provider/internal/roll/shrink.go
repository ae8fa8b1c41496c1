package roll

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

// departure takes the pods off some nodes, or all, of a group that has no successor.
type departure struct {
	*handover
	// size is what the group is left with.
	size int
	// drainGoal and soakGoal are those of its two stages.
	drainGoal, soakGoal drain.Goal
}

// resize gives the Drain's own group its size. To lower that in AWS would end instances of its choosing, with their pods.
func (s *arriving) resize(ctx context.Context) (outcome, error) {
	want := *s.arrival.Resize
	if err := s.site.Trim(ctx, s.own); err != nil {
		return finished, err
	}
	capacity, err := s.site.Capacity(ctx, s.own)
	if err != nil {
		return finished, err
	}
	if capacity.Desired > want.Size {
		err = s.shrink(ctx, want.Size)
	} else {
		err = s.site.Grow(ctx, s.own, want.Size)
	}
	if err != nil {
		return finished, err
	}
	if err := s.awaitIdle(ctx, s.own, "at its size"); err != nil {
		return finished, err
	}
	latest, err := s.site.Group(ctx, s.own.GroupRef)
	if err != nil {
		return finished, err
	}
	if err := s.site.Bound(ctx, latest, want.Min, want.Max); err != nil {
		return finished, err
	}
	return finished, s.awaitIdle(ctx, latest, "at its size")
}

func (s *arriving) shrink(ctx context.Context, size int) error {
	h := s.handover
	h.old, h.successor, h.strategy = lineage.Family{s.own}, nil, drain.Shrink{Size: size}
	d := departure{handover: &h, size: size, drainGoal: drain.Empty, soakGoal: drain.Soak}
	if err := d.run(ctx); err != nil {
		return err
	}
	return d.answer(ctx, d.take(ctx, d.old, drain.End))
}

// run drains and soaks, or takes that back.
func (d departure) run(ctx context.Context) error {
	progress := lineage.ShrinkOf(d.own)
	switch same := progress.Successor == lineage.AtSize(d.size); {
	case same && d.settings.MustGoBack(progress):
		return d.recall(ctx)
	case progress.Milestone != "" && (!same || progress.Back()): // other nodes may be the surplus now
		if _, err := d.unmark(ctx, d.own.GroupRef, d.cluster.Release); err != nil {
			return err
		}
		fallthrough
	case !same:
		if err := d.reach(ctx, lineage.Shrinking); err != nil {
			return err
		}
	}
	if err := d.take(ctx, d.old, d.drainGoal); err != nil || d.settings.Soak == 0 {
		return d.answer(ctx, err)
	}
	if lineage.ShrinkOf(d.own).Milestone != lineage.Soaking {
		if err := d.reach(ctx, lineage.Soaking); err != nil {
			return err
		}
	}
	roll := d.newRoll(d.soakGoal)
	roll.Soak, roll.SoakNoted = d.settings.Soak, lineage.ShrinkOf(d.own).Since
	return d.answer(ctx, d.carryOut(ctx, roll, &outside{fleet: d.site, old: d.old}))
}

// answer passes an error on, after the rollback if it calls for one.
func (d departure) answer(ctx context.Context, cause error) error {
	stop := new(report.Stop)
	switch {
	case !errors.As(cause, &stop) || !stop.Harmful:
		return cause
	case stop.CallsForRollback(d.settings.Rollback):
		d.harm = stop
		return d.recall(ctx)
	}
	return errors.Join(cause, d.reach(ctx, lineage.Shrinking)) // a soak that has failed begins anew
}

func (d departure) reach(ctx context.Context, milestone lineage.Milestone) error {
	entry := lineage.Progress{Milestone: milestone, Since: time.Now(), Successor: lineage.AtSize(d.size)}.Entry()
	err := d.site.Record(ctx, d.own, entry)
	maps.Copy(d.own.Tags, entry)
	return ignoreNotFound(err)
}

// recall reopens the group's nodes, and has its pods come back. It always fails.
func (d departure) recall(ctx context.Context) error {
	stop := d.endOfRollback(ctx, d.bringBack(ctx))
	stop.Groups = 1
	if stop.RolledBack {
		stop.Why = "rolled back: the group's nodes take pods again, and every workload that was moved is whole"
	}
	return stop
}

func (d departure) bringBack(ctx context.Context) error {
	if err := d.reach(ctx, lineage.RollingBack); err != nil {
		return err
	}
	d.log.Info(report.GoingBack(d.own.Name))
	if _, err := d.unmark(ctx, d.own.GroupRef, d.cluster.Reopen); err != nil {
		return err
	}
	roll := d.newRoll(drain.Back)
	roll.Strategy = drain.Recall{}
	if err := d.carryOut(ctx, roll, &outside{fleet: d.site, successor: &d.own.GroupRef}); err != nil {
		return err
	}
	if _, err := d.unmark(ctx, d.own.GroupRef, d.cluster.Release); err != nil {
		return err
	}
	return errors.Join(d.cluster.Forget(ctx, d.owner), d.reach(ctx, lineage.RolledBack))
}
