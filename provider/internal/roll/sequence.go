package roll

import (
	"context"
	"errors"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

// complete takes a roll through the whole sequence. An error ends the run, and keeps every group.
func (s *handover) complete(ctx context.Context) error {
	return s.take(ctx, s.close, s.drain, s.soak, s.end)
}

// take goes through some steps, and rolls back if the stop of one calls for that.
func (s *handover) take(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return s.answer(ctx, err)
		}
	}
	return nil
}

// close cordons the nodes that leave, once their pods have somewhere to go, and keeps late ones from taking pods.
func (s *handover) close(ctx context.Context) error {
	if err := s.runStage(ctx, drain.Close); err != nil || !s.course.ClosesGroups() {
		return err
	}
	if tainted, err := s.taint(ctx, s.here()); !tainted || err != nil {
		return err
	}
	// The taint reaches the cordoned nodes too, where it would keep daemons from restarting. To cordon again lifts it.
	return s.runStage(ctx, drain.Close)
}

// drain moves the pods, and waits until AWS would take the next change to their groups.
func (s *handover) drain(ctx context.Context) error {
	if err := s.runStage(ctx, drain.Drain); err != nil {
		return err
	}
	for _, g := range s.here() {
		if err := s.awaitIdle(ctx, g, "drained"); err != nil {
			return err
		}
	}
	return nil
}

// soak notes its start in the journal, so that a second run waits only for the rest.
func (s *handover) soak(ctx context.Context) error {
	if s.settings.Soak == 0 || s.destination() == "" || len(s.here()) == 0 {
		return nil
	}
	if s.progress().Milestone != lineage.Soaking {
		if err := s.note(ctx, lineage.Soaking); err != nil {
			return err
		}
	}
	return s.runStage(ctx, drain.Soak)
}

// end terminates the instances that leave a group which stays. A group that leaves whole is Pulumi's to delete.
func (s *handover) end(ctx context.Context) error {
	if !s.course.Shrinks {
		return nil
	}
	capacity, err := s.world.Capacity(ctx, s.own)
	if err != nil {
		return err
	}
	s.sizeBeforeEnd = capacity.Desired
	return s.runStage(ctx, drain.End)
}

// answer passes an error on, after the rollback if it calls for one.
func (s *handover) answer(ctx context.Context, cause error) error {
	stop := new(report.Stop)
	if !errors.As(cause, &stop) || !stop.Harmful {
		return cause
	}
	if s.progress().Milestone == lineage.Soaking { // a soak that has failed begins anew
		cause = errors.Join(cause, s.noteDraining(ctx))
	}
	if stop.CallsForRollback(!s.settings.NoRollback) {
		return s.rollBack(ctx, stop)
	}
	return cause
}
