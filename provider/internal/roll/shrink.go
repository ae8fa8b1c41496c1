package roll

import (
	"cmp"
	"context"

	"github.com/eksroll/pulumi-eksroll/provider/internal/blocking"
	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

// resize gives the Drain's own group its size. To lower that in AWS would end instances of its choosing, with their pods.
func (s *arriving) resize(ctx context.Context) error {
	want := *s.arrival.Resize
	if err := s.world.Trim(ctx, s.own); err != nil {
		return err
	}
	capacity, err := s.world.Capacity(ctx, s.own)
	if err != nil {
		return err
	}
	least := want.Size
	if capacity.Desired > want.Size {
		if err := s.shrink(ctx, capacity.Desired, want.Size); err != nil {
			return err
		}
		least = want.Min // an autoscaler may have gone below that while it was lifted
	}
	if err := s.world.Grow(ctx, s.own, least); err != nil {
		return err
	}
	if err := s.awaitIdle(ctx, s.own, "at its size"); err != nil {
		return err
	}
	latest, err := s.world.Group(ctx, s.own.GroupRef)
	if err != nil {
		return err
	}
	return s.bound(ctx, latest, want.Min, want.Max)
}

// shrink leaves the nodes that an autoscaler adds meanwhile. If AWS has replaced one of the surplus, it goes round again for that.
func (s *arriving) shrink(ctx context.Context, from, to int) error {
	roll := s.handover
	roll.old, roll.successor, roll.course = lineage.Family{s.own}, nil, drain.Course{Shrinks: true, Size: to}
	if err := roll.completeWithNoSuccessor(ctx); err != nil {
		return err
	}
	left, err := s.world.Capacity(ctx, s.own)
	if err != nil || left.Desired <= to+max(0, roll.sizeBeforeEnd-from) {
		return err
	}
	if err := cmp.Or(s.cluster.Forget(ctx, s.owner), roll.noteDraining(ctx), s.world.Trim(ctx, s.own)); err != nil {
		return err
	}
	return roll.complete(ctx)
}

// completeWithNoSuccessor first squares the group's marks and its journal with the size that it is now to have.
func (s *handover) completeWithNoSuccessor(ctx context.Context) error {
	first, progress := s.here().ByAge()[0], s.progress()
	if progress.Milestone != "" && s.settings.MustRollBack(progress) {
		return s.rollBack(ctx, nil)
	}
	if progress.Milestone == "" || progress.Back() {
		if lineage.HasBegunToShrink(first) { // other nodes may be the surplus now
			if err := s.clearEarlierMarks(ctx, first); err != nil {
				return err
			}
		}
		if err := s.noteDraining(ctx); err != nil {
			return err
		}
	}
	return s.complete(ctx)
}

// clearEarlierMarks acts once in a run. In a teardown each generation's Drain comes here, and the later would take off the marks of a drain that is under way.
func (s *handover) clearEarlierMarks(ctx context.Context, g cloud.Group) error {
	once, _ := s.coordinator.cleared.LoadOrStore(g.ARN, blocking.OnceValues(func() (cloud.Group, error) { return s.takeMarksOff(ctx, g) }))
	_, err := once.(func() (cloud.Group, error))()
	return err
}
