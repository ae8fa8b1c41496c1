package roll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// RollBack takes a roll back from outside its Drains, before a revert makes its copy or when state has no group that could
// take over. g is the component as it is declared now, with the attempt to leave as its ARN. The Stop says how far it got.
func (c *Coordinator) RollBack(ctx context.Context, g Generation, route Route, log report.Log) *report.Stop {
	attempt, _ := lineage.MemberOf(g.ARN)
	s := c.newHandover(g, log)
	defer s.locks.release()
	s.route, s.successor, s.old = route, &attempt.GroupRef, route.Groups.Besides(attempt.GroupRef)
	var err error
	if s.world, err = c.Open(ctx, g.Access.AWS, attempt.Kind); err == nil {
		s.cluster, _, err = s.world.Connect(ctx, route)
	}
	if err != nil {
		return s.rollbackStop(ctx, err)
	}
	stop := s.rollBack(ctx, nil)
	c.afterRoll(ctx, g.Owner, stop)
	return stop
}

// turnAround does only what cannot wait for the rest of the program: it swaps the open nodes for the closed, and rescues the
// pods that do not serve. The old Drain does the rest, and tells of whatever stops this. aborted is the stop that it answers, if any.
func (s *handover) turnAround(ctx context.Context, aborted *report.Stop) error {
	shared := s.lockShared()
	defer shared.Unlock()
	if shared.aborted = aborted; s.progress().Milestone == lineage.RolledBack {
		return nil
	}
	origin, attempts, err := s.rollbackSides(ctx)
	if err == nil {
		_, err = s.checkOrigin(ctx, origin, attempts)
	}
	if err == nil {
		err = s.drainBack(ctx, origin, attempts, true)
	}
	if ctx.Err() == nil && errors.As(err, new(*report.Stop)) || err == nil {
		return nil
	}
	return s.rollbackStop(ctx, err)
}

// rollBack always stops the update, since nothing else keeps Pulumi from deleting the group that the pods are back on.
// harm is the stop that it answers, if it answers one.
func (s *handover) rollBack(ctx context.Context, harm *report.Stop) *report.Stop {
	var undone report.Progress
	origin, attempts, err := s.rollbackSides(ctx)
	if err == nil && s.successor != nil {
		undone, err = s.checkOrigin(ctx, origin, attempts)
	}
	if err == nil {
		err = s.moveBack(ctx, origin, attempts, cmp.Or(harm, &report.Stop{}).Status)
	}
	stop := s.rollbackStop(ctx, err)
	stop.For, stop.Undone = harm, undone
	return stop
}

func (s *handover) rollbackStop(ctx context.Context, err error) *report.Stop {
	stop := &report.Stop{RolledBack: true}
	switch {
	case errors.As(err, &stop):
	case err != nil && ctx.Err() != nil:
		stop = report.Interrupted(ctx, report.Status{})
	case err != nil:
		stop = &report.Stop{Why: "stopped: " + err.Error()}
	case s.successor == nil:
		stop.Why = "rolled back: the group's nodes take pods again, and every workload that was moved is whole"
	case s.settings.Abort:
		stop.Why = "rolled back by drain.abort: the pods are on the old nodes again"
	default:
		stop.Why = "rolled back: the pods are on the old nodes again"
	}
	stop.Aborted, stop.Groups, stop.Status.Back = s.settings.Abort, len(s.old), true
	if !s.course.Shrinks && s.course.Teardown == nil {
		stop.Groups++
	}
	return stop
}

// rollbackSides swaps the roll's: the group that it began with stays, and every attempt at a successor leaves.
func (s *handover) rollbackSides(ctx context.Context) (origin cloud.Group, attempts lineage.Family, err error) {
	origin, ok := s.here().Original()
	switch {
	case !ok || s.destination() == "":
		return origin, nil, cannotRollBack("no old group stands in the cluster of the new one")
	case s.successor == nil:
		return origin, nil, nil
	}
	attempts = s.here().Besides(origin.GroupRef)
	successor, err := s.world.Group(ctx, *s.successor)
	if err == nil {
		attempts = append(attempts, successor)
	}
	return origin, attempts, ignoreNotFound(err)
}

// drainBack reopens the origin, and drains the attempts onto it.
func (s *handover) drainBack(ctx context.Context, origin cloud.Group, attempts lineage.Family, rescuesOnly bool) error {
	if err := s.note(ctx, lineage.RollingBack); err != nil {
		return err
	}
	s.log.Info(report.RollingBack(origin.Name))
	if s.successor != nil || isClosed(origin) {
		if err := s.open(ctx, origin.GroupRef); err != nil {
			return err
		}
	}
	if _, err := s.unmark(ctx, origin.GroupRef, s.cluster.Reopen); err != nil {
		return err
	}
	if err := s.hideFromAutoscaler(ctx, attempts); err != nil {
		return err
	}
	if err := s.trim(ctx, attempts); err != nil {
		return err
	}
	roll := s.newRoll(drain.Drain).Rollback()
	roll.RescuesOnly = rescuesOnly
	return s.run(ctx, roll, &outside{fleet: s.world, old: attempts, successor: &origin.GroupRef})
}

// moveBack is a whole rollback, which ends with the attempts closed. why is what it answers.
func (s *handover) moveBack(ctx context.Context, origin cloud.Group, attempts lineage.Family, why report.Status) error {
	if err := s.drainBack(ctx, origin, attempts, false); err != nil {
		return err
	}
	origin, err := s.takeMarksOff(ctx, origin)
	if err != nil {
		return err
	}
	if err := s.putInService(ctx, origin); err != nil {
		return err
	}
	if len(attempts) == 0 {
		err = s.cluster.Forget(ctx, s.owner)
	} else { // their nodes stay cordoned, and somebody will wonder why
		err = s.cluster.Rest(ctx, s.owner, why)
	}
	if err != nil {
		return err
	}
	if _, err := s.taint(ctx, attempts); err != nil {
		return err
	}
	return s.note(ctx, lineage.RolledBack)
}

// trim keeps the instances that the attempts were never given from counting against a rollback, or from taking the room that it frees.
func (s *handover) trim(ctx context.Context, attempts lineage.Family) error {
	if !s.course.InWaves() {
		return nil
	}
	for _, g := range attempts {
		if err := s.world.Trim(ctx, g); err != nil {
			return err
		}
	}
	return nil
}

// checkOrigin refuses, before anything is changed, to go back to a group that has no Ready node and will get none.
// It says how far the roll had come.
func (s *handover) checkOrigin(ctx context.Context, origin cloud.Group, attempts lineage.Family) (undone report.Progress, err error) {
	original, err := describeSuccessor(ctx, s.world, origin.GroupRef, nil)
	if err != nil {
		return undone, err
	}
	nodes, err := s.cluster.Nodes(ctx)
	if err != nil {
		return undone, err
	}
	nodes = slices.DeleteFunc(nodes, func(n *corev1.Node) bool {
		return snapshot.GroupOf(n, original.Group) != original.Name || original.Removed(n)
	})
	undone.OldNodes = len(nodes)
	for _, n := range nodes {
		if turn := snapshot.TurnOf(n); turn != nil && turn.Over {
			undone.Drained++
		}
	}
	ready := slices.DeleteFunc(nodes, func(n *corev1.Node) bool { return !snapshot.IsReady(n) })
	launchesOnceOpen := lineage.WasClosed(origin) && len(original.Instances) < original.Desired
	grows := s.course.InWaves() || launchesOnceOpen
	mayHavePods := slices.ContainsFunc(attempts, func(g cloud.Group) bool { return g.Desired > 0 })
	switch {
	case !original.Lost && (!mayHavePods || s.progress().Back()): // once it has begun, its drain tells whether a pod is left
	case original.Lost:
		return undone, cannotRollBack("the old group " + original.Name + " is gone, or has failed")
	case original.Desired == 0 && !grows:
		return undone, cannotRollBack("the old group " + original.Name + " has no node: raise its size in AWS")
	case len(ready) == 0 && !grows:
		return undone, cannotRollBack(fmt.Sprintf("the old group %s has 0 of %s Ready", original.Name, report.Count(original.Desired, "node")))
	}
	return undone, nil
}

func cannotRollBack(reason string) *report.Stop {
	barrier := drain.Unhealthy("", reason)
	return &report.Stop{Why: "cannot begin, and has moved nothing", Barrier: barrier, Status: report.Status{Barriers: report.Barriers{barrier}}}
}
