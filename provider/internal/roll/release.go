package roll

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// release takes our marks off the successor, and gives one that was born small its bounds.
func (s *handover) release(ctx context.Context) error {
	if s.successor == nil {
		return s.cluster.Forget(ctx, s.owner)
	}
	g, err := s.readmit(ctx)
	if err == nil {
		err = s.putInService(ctx, g)
	}
	if err != nil {
		return err
	}
	return s.cluster.Forget(ctx, s.owner)
}

// relieve is release, after it has ended the instances of the old groups, which Pulumi deletes only at the end of the update.
// One that still has a pod, such as one that selects it by name, is left to its own Drain.
func (s *arriving) relieve(ctx context.Context) error {
	if s.arrival.Retained {
		return s.release(ctx)
	}
	var emptied lineage.Family
	for _, g := range s.here().Filter(func(g cloud.Group) bool { return !g.Failed() && !s.arrival.predecessor(g).Stray }) {
		if s.vacate(ctx, g) {
			emptied = append(emptied, g)
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// That has taken minutes, and no Drain looks at a relieved group's workloads again. It is too late for a rollback.
	if len(emptied) > 0 {
		if err := s.runStage(ctx, drain.Drain); err != nil {
			return err
		}
	}
	if err := s.release(ctx); err != nil {
		return err
	}
	for _, g := range emptied {
		if err := s.world.Record(ctx, g, lineage.Relieved.Entry()); err != nil {
			s.log.Warning(report.KeepsInstances(g, err))
		}
	}
	return ctx.Err()
}

// EKS's lifecycle hook has been seen to hold an instance for 17 minutes.
const vacateBudget = 20 * time.Minute

// vacate ends the instances of a drained group. If it cannot, they end with the group.
func (s *handover) vacate(ctx context.Context, g cloud.Group) (ended bool) {
	s.log.InfoStatus("ending the instances of " + g.Name)
	waiting, cancel := context.WithTimeout(ctx, vacateBudget)
	defer cancel()
	err := s.world.GiveUpInstances(waiting, s.cluster, g)
	if err != nil && ctx.Err() == nil {
		s.log.Warning(report.KeepsInstances(g, err))
	}
	return err == nil
}

// putInService ends a roll, in either direction, for the group that has the pods now.
func (s *handover) putInService(ctx context.Context, g cloud.Group) error {
	if limit := s.course.Limit; limit != nil {
		if err := s.bound(ctx, g, limit.Min, limit.Max); err != nil {
			return err
		}
	} else if s.progress().Back() { // a shrink may have been cut short before the roll
		if err := s.warnIfUneven(g, s.world.ResumeRebalancing(ctx, g)); err != nil && !errors.Is(err, cloud.ErrDenied) {
			return err
		}
	}
	return s.resumeHealing(ctx, g)
}

func (s *handover) resumeHealing(ctx context.Context, g cloud.Group) error {
	if !lineage.WasClosed(g) {
		return nil
	}
	err := wait.PollUntilContextTimeout(ctx, joinPoll, s.settings.StallTimeout, true, func(context.Context) (bool, error) {
		latest, err := s.world.Group(ctx, g.GroupRef)
		if err != nil {
			return false, err
		}
		return s.world.ResumeHealing(ctx, latest)
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		s.log.Warning(report.StillSuspended(g))
		return nil
	}
	return err
}

// readmit takes our marks off the successor. Whether a rollback has closed it is read off the
// group itself, because the journal may have gone with an old group that was deleted by hand.
func (s *handover) readmit(ctx context.Context) (cloud.Group, error) {
	g, err := s.world.Group(ctx, *s.successor)
	if err == nil && (isClosed(g) || s.progress().Back()) {
		err = s.open(ctx, g.GroupRef)
	}
	if err != nil {
		return g, err
	}
	return s.takeMarksOff(ctx, g)
}

// takeMarksOff first finishes the surges that an interrupted drain of the group has left, and that cannot be undone.
func (s *handover) takeMarksOff(ctx context.Context, g cloud.Group) (cloud.Group, error) {
	described, err := describe(ctx, s.world, g)
	if err != nil {
		return g, err
	}
	nodes, err := s.cluster.Nodes(ctx)
	inTurn := func(n *corev1.Node) bool {
		turn := snapshot.TurnOf(n)
		return turn != nil && !turn.Over && snapshot.GroupOf(n, described) == g.Name
	}
	if err == nil && slices.ContainsFunc(nodes, inTurn) {
		finishing := drain.Roll{Owner: s.owner, Stage: drain.Drain, Stopping: true, Options: s.settings.Options}
		err = s.run(ctx, finishing, &outside{fleet: s.world, old: lineage.Family{g}})
		if stop, ok := errors.AsType[*report.Stop](err); ok && ctx.Err() == nil && !slices.ContainsFunc(stop.Status.Blockers, awaitsBalancer) {
			err = nil // one that will not finish is undone after all
		}
	}
	if err != nil {
		return g, err
	}
	return s.unmark(ctx, g.GroupRef, s.cluster.Release)
}

func awaitsBalancer(b report.Blocker) bool { return b.Cause == report.Balancer }

// unmark has the cluster take marks off a group's nodes, and returns the group as it now stands.
func (s *handover) unmark(ctx context.Context, ref cloud.GroupRef, undo func(context.Context, snapshot.Group) error) (cloud.Group, error) {
	g, err := s.world.Group(ctx, ref)
	if err != nil {
		return g, err
	}
	described, err := describe(ctx, s.world, g)
	if err == nil {
		err = s.registerAgain(ctx, g, described)
	}
	if err == nil {
		err = undo(ctx, described)
	}
	if err != nil {
		return g, fmt.Errorf("taking the roll's marks off the nodes of %s: %w", g.Name, err)
	}
	return g, nil
}

func (s *handover) bound(ctx context.Context, g cloud.Group, least, most int) error {
	if err := s.warnIfUneven(g, s.world.Bound(ctx, g, least, most)); err != nil {
		return err
	}
	return s.awaitIdle(ctx, g, "at its size")
}

func (s *handover) warnIfUneven(g cloud.Group, err error) error {
	if !errors.Is(err, cloud.ErrUneven) {
		return err
	}
	s.log.Warning(report.StillUneven(g))
	return nil
}
