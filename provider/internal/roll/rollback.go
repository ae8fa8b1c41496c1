package roll

import (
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

// afterStop passes an error on, as the cause of a rollback if it is one.
func (s *handover) afterStop(ctx context.Context, cause error) (outcome, error) {
	stop := new(report.Stop)
	if !errors.As(cause, &stop) || !stop.Harmful {
		return finished, cause
	}
	if s.progress().Milestone == lineage.Soaking { // a soak that has failed begins anew
		cause = errors.Join(cause, s.note(ctx, ""))
	}
	if stop.CallsForRollback(s.settings.Rollback) {
		return harmDone, cause
	}
	return finished, cause
}

// RollBack takes a roll back from outside its Drains, before a revert makes its copy or when state has no group that could
// take over. g is the component as it is declared now, with the attempt to leave as its ARN. The Stop says how far it got.
func (c *Coordinator) RollBack(ctx context.Context, g Generation, route Route, log report.Log) *report.Stop {
	attempt, _ := lineage.MemberOf(g.ARN)
	s := &handover{
		coordinator: c, log: log, owner: g.Owner, locks: &locks{}, settings: g.Settings, strategy: drain.StrategyFor(g.Waves),
		route: route, successor: &attempt.GroupRef, old: route.Groups.Besides(attempt.GroupRef),
	}
	defer s.locks.release()
	var err error
	if s.site, err = c.Open(ctx, g.Access.AWS); err == nil {
		s.cluster, _, err = s.site.Connect(ctx, route)
	}
	if err == nil {
		err = s.goBack(ctx)
	}
	return s.endOfRollback(ctx, err)
}

// rollBack always fails, since nothing else keeps Pulumi from deleting the group that the pods are back on.
func (s *handover) rollBack(ctx context.Context) (outcome, error) {
	return finished, s.endOfRollback(ctx, s.goBack(ctx))
}

func (s *handover) endOfRollback(ctx context.Context, err error) *report.Stop {
	stop := &report.Stop{Why: "rolled back: the pods are on the old nodes again", RolledBack: true}
	if s.settings.Abort {
		stop.Why = "rolled back by drain.abort: the pods are on the old nodes again"
	}
	if err != nil && !errors.As(err, &stop) {
		stop = &report.Stop{Why: "stopped: " + err.Error()}
		if ctx.Err() != nil {
			stop = report.Interrupted(ctx, report.Status{})
		}
	}
	stop.For, stop.Undone, stop.Aborted, stop.Groups, stop.Status.Back = s.harm, s.undone, s.settings.Abort, len(s.old)+1, true
	return stop
}

// goBack reopens the group that the roll began with, has the pods go back, and closes every later one.
func (s *handover) goBack(ctx context.Context) error {
	original, ok := s.here().Original()
	if !ok || s.successor == nil {
		return noWayBack("no old group stands in the cluster of the new one")
	}
	if err := s.checkWayBack(ctx, original.GroupRef); err != nil {
		return err
	}
	attempts := s.here().Besides(original.GroupRef)
	if successor, err := s.site.Group(ctx, *s.successor); err == nil {
		attempts = append(attempts, successor)
	} else if !errors.Is(err, cloud.ErrNotFound) {
		return err
	}
	if err := s.note(ctx, lineage.RollingBack); err != nil {
		return err
	}
	s.log.Info(report.GoingBack(original.Name))
	if err := s.open(ctx, original.GroupRef); err != nil {
		return err
	}
	if _, err := s.unmark(ctx, original.GroupRef, s.cluster.Reopen); err != nil {
		return err
	}
	if err := s.hideFromAutoscaler(ctx, attempts); err != nil {
		return err
	}
	if err := s.trim(ctx, attempts); err != nil {
		return err
	}
	roll := s.newRoll(drain.Back)
	roll.Strategy = s.strategy.Reversed()
	if err := s.carryOut(ctx, roll, &outside{fleet: s.site, old: attempts, successor: &original.GroupRef}); err != nil {
		return err
	}
	original, err := s.unmark(ctx, original.GroupRef, s.cluster.Release)
	if err != nil {
		return err
	}
	if err := s.putInService(ctx, original); err != nil {
		return err
	}
	if _, err := s.taint(ctx, attempts); err != nil {
		return err
	}
	return s.note(ctx, lineage.RolledBack)
}

// trim keeps the instances that the attempts were never given from counting against the way back, or from taking the room that it frees.
func (s *handover) trim(ctx context.Context, attempts lineage.Family) error {
	if !s.strategy.Traits().Resizes {
		return nil
	}
	for _, g := range attempts {
		if err := s.site.Trim(ctx, g); err != nil {
			return err
		}
	}
	return nil
}

// checkWayBack refuses, before anything is changed, to go back to a group that has no Ready node and will get none.
func (s *handover) checkWayBack(ctx context.Context, ref cloud.GroupRef) error {
	original, err := describeSuccessor(ctx, s.site, ref, nil)
	if err != nil {
		return err
	}
	nodes, err := s.cluster.Nodes(ctx)
	if err != nil {
		return err
	}
	nodes = slices.DeleteFunc(nodes, func(n *corev1.Node) bool {
		return snapshot.GroupOf(n, original.Group) != original.Name || original.Removed(n)
	})
	s.undone.OldNodes = len(nodes)
	for _, n := range nodes {
		if turn := snapshot.TurnOf(n); turn != nil && turn.Over {
			s.undone.Drained++
		}
	}
	ready, grows := slices.DeleteFunc(nodes, func(n *corev1.Node) bool { return !snapshot.IsReady(n) }), s.strategy.Traits().Resizes
	switch {
	case original.Lost, original.Desired == 0 && !grows:
		return noWayBack("the old group " + original.Name + " is gone, or has no node")
	case len(ready) == 0 && !grows:
		return noWayBack(fmt.Sprintf("the old group %s has 0 of %s Ready", original.Name, report.Count(original.Desired, "node")))
	}
	return nil
}

func noWayBack(reason string) *report.Stop {
	return &report.Stop{Why: "cannot begin, and has moved nothing", Status: report.Status{Holds: report.Holds{drain.Unhealthy("", reason)}}}
}
