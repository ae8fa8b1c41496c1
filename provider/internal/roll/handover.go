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
	"github.com/eksroll/pulumi-eksroll/provider/internal/drainer"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// These are the phases that both Drains go through.

func (s *Session) connect(ctx context.Context) (outcome, error) {
	cluster, id, err := s.site.Connect(ctx, s.route)
	reopening := s.arrival != nil && lineage.WasTornDown(s.own)
	switch {
	case err != nil && s.arrival != nil && len(s.old) == 0 && !reopening && ctx.Err() == nil:
		s.log.Warning(report.CouldNotRoll(err))
		return leftAlone, nil
	case err != nil:
		return finished, err
	}
	s.cluster = cluster
	if s.arrival != nil {
		if a := s.arrival; s.own.Kind == cloud.SelfManaged && a.Record.Tagged && a.Record.ClusterID == "" && len(a.Predecessors) == 0 {
			if err := s.awaitJoining(ctx); err != nil {
				return finished, err
			}
		}
		s.arrival.Record.ClusterID, s.arrival.Record.Marked = id, false
	}
	switch {
	case len(s.old) == 0:
		return noRoll, nil
	// Only the new Drain tries a roll again. An old one that finds a rollback has come second in the run that made it.
	case s.settings.Abort, s.settings.Rollback && s.progress().Milestone == lineage.RollingBack, s.retirement != nil && s.progress().Back():
		return goingBack, nil
	case reopening, s.progress().Back():
		return wasClosed, nil
	}
	return finished, nil
}

func (s *Session) cordon(ctx context.Context) (outcome, error) {
	return s.unlessDestroying(ctx, s.take(ctx, s.here(), drain.Cordon))
}

func (s *Session) drain(ctx context.Context) (outcome, error) {
	return s.unlessDestroying(ctx, s.empty(ctx, s.here(), drain.Empty))
}

// unlessDestroying passes an error on. But where only the journal spoke for the successor, its loss may
// be a destroy's doing. The successor's own Drain is then deleted beside this one, and marks this group too.
func (s *Session) unlessDestroying(ctx context.Context, cause error) (outcome, error) {
	if stop := new(report.Stop); s.retirement == nil || s.retirement.Current != nil || !errors.As(cause, &stop) || !stop.SuccessorLost {
		return s.afterStop(ctx, cause)
	}
	err := wait.PollUntilContextTimeout(ctx, time.Second, min(outageGrace, s.route.Options.StallTimeout), true, func(ctx context.Context) (bool, error) {
		own, err := s.site.Group(ctx, s.own.GroupRef)
		return s.own.Name == "" || errors.Is(err, cloud.ErrNotFound) || lineage.WasTornDown(own), nil
	})
	if err != nil {
		return finished, cause
	}
	return noSuccessor, nil
}

func (s *Session) close(ctx context.Context) (outcome, error) {
	if s.waves == nil { // in waves, the old nodes stay open
		// The taint reaches the cordoned nodes too, where it would keep daemons from restarting. To cordon again lifts it.
		tainted, err := s.taint(ctx, s.here())
		if tainted && err == nil {
			err = s.take(ctx, s.here(), drain.Cordon)
		}
		if err != nil {
			return finished, err
		}
	}
	if s.retirement != nil {
		return inOldDrain, nil
	}
	if err := s.hideFromAutoscaler(ctx, s.here()); err != nil {
		return finished, err
	}
	if len(s.urgent()) == 0 && len(s.here()) > 0 {
		return drainIsPending, nil
	}
	return noDrainPending, nil
}

// hideFromAutoscaler is needed because that does not heed cordons, and might grow an old group in place of the new one.
func (s *Session) hideFromAutoscaler(ctx context.Context, old lineage.Family) error {
	for _, g := range old.Filter(cloud.Group.Working) {
		if err := s.site.HideFromAutoscaler(ctx, g); errors.Is(err, cloud.ErrDenied) {
			s.log.Warning(report.MayStillGrow(err))
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

// taint covers the nodes that join while nothing of ours is running.
// EKS takes no change to a group that is not ACTIVE; the cordons must do for those.
func (s *Session) taint(ctx context.Context, groups lineage.Family) (tainted bool, err error) {
	for _, g := range groups {
		if !g.Active() || slices.Contains(g.TaintKeys, snapshot.RetiringTaint) {
			continue
		}
		if lost, err := s.hasLostTaint(ctx, g); err != nil {
			return tainted, err
		} else if lost {
			continue // EKS might put it back, and a NoExecute taint would end every pod at once
		}
		busy, err := s.site.Taint(ctx, g, snapshot.RetiringTaint)
		if busy {
			s.log.Warning(report.NotTainted(g))
		} else if err == nil {
			tainted, err = true, s.awaitIdle(ctx, g, "tainted")
		}
		if err != nil {
			return tainted, err
		}
	}
	return tainted, nil
}

func (s *Session) hasLostTaint(ctx context.Context, g cloud.Group) (bool, error) {
	if len(g.TaintKeys) == 0 {
		return false, nil
	}
	described, err := describe(ctx, s.site, g)
	if err != nil {
		return false, err
	}
	nodes, err := s.cluster.Nodes(ctx)
	return slices.ContainsFunc(nodes, func(n *corev1.Node) bool {
		return snapshot.GroupOf(n, described) == g.Name && snapshot.HasLostTaint(n, described)
	}), err
}

// release takes our marks off the successor, and gives one that was born small its bounds.
func (s *Session) release(ctx context.Context) (outcome, error) {
	if s.successor == nil {
		return finished, nil
	}
	g, err := s.readmit(ctx)
	if err != nil {
		return finished, err
	}
	return finished, s.bound(ctx, g)
}

// readmit takes our marks off the successor. Whether a rollback has closed it is read off the
// group itself, because the journal may have gone with an old group that was deleted by hand.
func (s *Session) readmit(ctx context.Context) (cloud.Group, error) {
	g, err := s.site.Group(ctx, *s.successor)
	if err == nil && (slices.Contains(g.TaintKeys, snapshot.RetiringTaint) || lineage.WasClosed(g) || s.progress().Back()) {
		err = s.open(ctx, g.GroupRef)
	}
	if err == nil {
		g, err = s.unmark(ctx, *s.successor, s.cluster.Release)
	}
	if err == nil && s.arrival != nil && lineage.WasTornDown(g) {
		err = s.site.Erase(ctx, g, lineage.TeardownTag)
	}
	return g, err
}

// unmark has the cluster take marks off a group's nodes, and returns the group as it now stands.
func (s *Session) unmark(ctx context.Context, ref cloud.GroupRef, undo func(context.Context, snapshot.Group) error) (cloud.Group, error) {
	g, err := s.site.Group(ctx, ref)
	if err != nil {
		return g, err
	}
	described, err := describe(ctx, s.site, g)
	if err == nil {
		err = undo(ctx, described)
	}
	if err != nil {
		return g, fmt.Errorf("taking the roll's marks off the nodes of %s: %w", g.Name, err)
	}
	return g, nil
}

func (s *Session) bound(ctx context.Context, g cloud.Group) error {
	if s.waves == nil {
		return nil
	}
	if err := s.site.Bound(ctx, g, s.waves.Min, s.waves.Max); err != nil {
		return err
	}
	return s.awaitIdle(ctx, g, "at its size")
}

// take has the cluster take some old groups to a goal.
func (s *Session) take(ctx context.Context, old lineage.Family, goal drain.Goal) error {
	roll := drain.Roll{Goal: goal, Options: s.route.Options, Rollback: s.settings.Rollback, Waves: s.waves}
	if goal == drain.Teardown {
		roll.Kept = s.retirement.kept()
	}
	return s.carryOut(ctx, roll, &outside{fleet: s.site, old: old, successor: s.successor})
}

// carryOut completes a roll with what AWS and the gates say, and runs it.
func (s *Session) carryOut(ctx context.Context, roll drain.Roll, world *outside) (err error) {
	if roll.Groups, err = world.Observe(ctx); err != nil {
		return err
	}
	hidden := slices.ContainsFunc(roll.Old, func(g snapshot.Group) bool { return g.ByLabel })
	switch {
	case roll.New == nil:
		roll.Waves = nil
	case hidden && roll.Waves != nil:
		return errors.New("a roll in waves needs the IAM permission autoscaling:DescribeAutoScalingGroups, and a route to that service")
	}
	if hidden && roll.Goal != drain.Cordon && roll.SoakUntil.IsZero() {
		s.log.Warning(report.InstancesHidden)
	}
	if roll.Goal == drain.Empty || roll.Goal == drain.Early {
		if world.gates, err = s.gates(ctx); err != nil {
			return err
		}
		roll.Gates = world.AskGates(ctx)
	}
	roll.PulumiPod = drainer.ThisPod()
	return s.cluster.Run(ctx, roll, world, s.log)
}

// empty drains some old groups, and waits until they can be deleted.
func (s *Session) empty(ctx context.Context, old lineage.Family, goal drain.Goal) error {
	if err := s.take(ctx, old, goal); err != nil {
		return err
	}
	for _, g := range old {
		if err := s.awaitIdle(ctx, g, "drained"); err != nil {
			return err
		}
	}
	return nil
}

// awaitIdle waits for EKS to finish changing a group that is, by now, tainted or drained.
func (s *Session) awaitIdle(ctx context.Context, g cloud.Group, state string) error {
	var updating bool
	err := wait.PollUntilContextTimeout(ctx, time.Second, s.route.Options.StallTimeout, true, func(context.Context) (bool, error) {
		latest, err := s.site.Group(ctx, g.GroupRef)
		updating = latest.Updating()
		return !updating, ignoreNotFound(err)
	})
	switch {
	case err != nil && updating:
		return fmt.Errorf("%s is %s, but EKS is still updating it; run `pulumi up` again", g.Name, state)
	case err != nil:
		return fmt.Errorf("%s is %s, but its status is not known: %w", g.Name, state, err)
	}
	return nil
}

func ignoreNotFound(err error) error {
	if errors.Is(err, cloud.ErrNotFound) {
		return nil
	}
	return err
}
