package roll

import (
	"context"
	"errors"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drainer"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// handover is what both Drains know of a roll. Its methods are the work that either may have to do.
type handover struct {
	coordinator *Coordinator
	log         report.Log
	owner       string
	locks       *locks

	// The first phase sets these.
	site  Site
	route Route
	// own is the group that the Drain belongs to. It is zero if that is gone.
	own cloud.Group
	// old are the groups to relieve.
	old lineage.Family
	// successor is nil when no group takes pods from the old ones' cluster.
	successor *cloud.GroupRef
	cluster   Cluster

	// settings and strategy are today's, if this process has seen the program.
	settings Settings
	strategy drain.Strategy
	// kept names, in a teardown, the groups that the program keeps.
	kept []string
	// harm is the stop that a rollback answers, if any.
	harm *report.Stop
	// undone is how far the roll had come when its rollback began.
	undone report.Progress
}

// locks holds the clusters' locks until a Drain returns, so that no other run comes between a drain, its soak and its rollback.
type locks []func()

func (l *locks) release() {
	for _, unlock := range *l {
		unlock()
	}
}

// here returns the old groups that share the route's cluster.
func (s *handover) here() lineage.Family { return s.old.In(s.route.Cluster) }

// newRoll leaves the groups and the gates to carryOut.
func (s *handover) newRoll(goal drain.Goal) drain.Roll {
	expected, _ := s.coordinator.coming.Load(s.owner)
	coming, _ := expected.(*drain.NodeTemplate)
	return drain.Roll{
		Owner: s.owner, Goal: goal, Strategy: s.strategy, Options: s.settings.Options, Rollback: s.settings.Rollback, Windows: s.settings.Windows,
		Coming: coming, Kept: s.kept, PulumiPod: drainer.ThisPod(),
	}
}

// take has the cluster take some old groups to a goal.
func (s *handover) take(ctx context.Context, old lineage.Family, goal drain.Goal) error {
	return s.carryOut(ctx, s.newRoll(goal), &outside{fleet: s.site, old: old, successor: s.successor})
}

// carryOut completes a roll with what AWS and the gates say, and runs it.
func (s *handover) carryOut(ctx context.Context, roll drain.Roll, world *outside) (err error) {
	if roll.Groups, err = world.Observe(ctx); err != nil {
		return err
	}
	hidden := slices.ContainsFunc(roll.Old, func(g snapshot.Group) bool { return g.ByLabel })
	switch {
	case roll.New == nil && roll.Traits().Resizes:
		roll.Strategy = drain.WholeGroup{}
	case hidden && roll.Traits().Resizes:
		return errors.New("a roll in waves needs the IAM permission autoscaling:DescribeAutoScalingGroups, and a route to that service")
	}
	if hidden && roll.Policy().Moves && !roll.Policy().Soaks {
		s.log.Warning(report.InstancesHidden)
	}
	if roll.Policy().Gated {
		if world.gates, err = s.gates(ctx); err != nil {
			return err
		}
		roll.Gates = world.AskGates(ctx)
	}
	if roll.Policy().Moves {
		*s.locks = append(*s.locks, s.cluster.Lock())
	}
	return s.cluster.Run(ctx, roll, world, s.log)
}

// empty drains some old groups, and waits until they can be deleted.
func (s *handover) empty(ctx context.Context, old lineage.Family, goal drain.Goal) error {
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

func ignoreNotFound(err error) error {
	if errors.Is(err, cloud.ErrNotFound) {
		return nil
	}
	return err
}

// abandon tells the user of a drained group that Pulumi will never delete.
func (s *handover) abandon(ctx context.Context, g cloud.Group) error {
	s.log.Warning(report.Abandoned(g))
	if g.Creating() {
		return nil // it could not be tainted, so the next run must look again
	}
	return s.site.Record(ctx, g, lineage.Abandoned.Entry())
}
