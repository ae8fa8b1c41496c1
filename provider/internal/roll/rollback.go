package roll

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// afterStop passes an error on, as the cause of a rollback if it is one.
func (s *handover) afterStop(ctx context.Context, cause error) (outcome, error) {
	if stop := new(report.Stop); !errors.As(cause, &stop) || !stop.Harmful {
		return finished, cause
	}
	if s.progress().Milestone == lineage.Soaking { // a soak that has failed begins anew
		cause = errors.Join(cause, s.note(ctx, ""))
	}
	if s.settings.Rollback {
		return harmDone, cause
	}
	return finished, cause
}

// rollBack always fails, since nothing else keeps Pulumi from deleting the group that the pods are back on.
func (s *handover) rollBack(ctx context.Context) (outcome, error) {
	stop := &report.Stop{Why: "rolled back: the pods are on the old nodes again", RolledBack: true}
	if s.settings.Abort {
		stop.Why = "rolled back by drain.abort: the pods are on the old nodes again"
	}
	if err := s.goBack(ctx); err != nil && !errors.As(err, &stop) {
		stop = (&report.Stop{Why: "stopped: " + err.Error()})
		if ctx.Err() != nil {
			stop = report.Interrupted(ctx, report.Status{})
		}
	}
	stop.For, stop.Aborted, stop.Groups, stop.Status.Back = s.harm, s.settings.Abort, len(s.old)+1, true
	return finished, stop
}

// goBack is the handover with the roles swapped.
func (s *handover) goBack(ctx context.Context) error {
	original, ok := s.here().Original()
	if !ok || s.successor == nil {
		return noWayBack("no old group stands in the cluster of the new one")
	}
	reopenedAt, err := s.checkWayBack(ctx, original.GroupRef)
	if err != nil {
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
	roll := s.newRoll(drain.Back)
	roll.Strategy = s.strategy.Reversed()
	if err := s.carryOut(ctx, roll, &outside{fleet: s.site, old: attempts, successor: &original.GroupRef, reopenedAt: reopenedAt}); err != nil {
		return err
	}
	if original, err = s.unmark(ctx, original.GroupRef, s.cluster.Release); err != nil {
		return err
	}
	if err := s.bound(ctx, original); err != nil {
		return err
	}
	if _, err := s.taint(ctx, attempts); err != nil {
		return err
	}
	return s.note(ctx, lineage.RolledBack)
}

// checkWayBack refuses, before anything is changed, to go back onto nodes that are gone or not Ready.
// It returns the time from which drain.loadBalancerDelay counts, if every one of them has left the load balancers.
func (s *handover) checkWayBack(ctx context.Context, ref cloud.GroupRef) (reopenedAt time.Time, err error) {
	original, err := describeSuccessor(ctx, s.site, ref, nil)
	if err != nil {
		return reopenedAt, err
	}
	nodes, err := s.cluster.Nodes(ctx)
	if err != nil {
		return reopenedAt, err
	}
	ready := slices.DeleteFunc(nodes, func(n *corev1.Node) bool {
		return snapshot.GroupOf(n, original.Group) != original.Name || original.Removed(n) || !snapshot.IsReady(n)
	})
	if original.Kind.Traits().ClosingStopsLaunches { // it could replace no instance while it was closed, and will once it is open
		original.Desired = min(original.Desired, original.InService)
	}
	switch {
	case original.Lost, original.Desired == 0 && !s.strategy.Traits().Resizes:
		return reopenedAt, noWayBack("the old group " + original.Name + " is gone, or has no node")
	case original.Trouble != "":
		return reopenedAt, noWayBack("the old group " + original.Name + " is " + original.Trouble)
	case !drain.Enough(len(ready), original.Desired):
		return reopenedAt, noWayBack(fmt.Sprintf("the old group %s has %d of %s Ready", original.Name, len(ready), report.Count(original.Desired, "node")))
	case !slices.ContainsFunc(ready, func(n *corev1.Node) bool { return !metav1.HasLabel(n.ObjectMeta, corev1.LabelNodeExcludeBalancers) }):
		reopenedAt = time.Now()
	}
	return reopenedAt, nil
}

func noWayBack(reason string) *report.Stop {
	return &report.Stop{Why: "cannot begin, and has moved nothing", Status: report.Status{Holds: report.Holds{drain.Unhealthy("", reason)}}}
}
