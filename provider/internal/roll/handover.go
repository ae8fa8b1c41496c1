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

	// A Drain sets these as it finds its groups.
	world World
	route Route
	// own is the group that the Drain belongs to. It is zero if that is gone.
	own cloud.Group
	// old are the groups to relieve.
	old lineage.Family
	// successor is nil when no group takes pods from the old ones' cluster.
	successor *cloud.GroupRef
	cluster   Cluster

	// settings and course are today's, if this process has seen the program.
	settings Settings
	course   drain.Course
	// early is true when the pods move before the rest of the program is applied.
	early bool
	// sizeBeforeEnd is that of a group which shrinks, just before its surplus ends.
	sizeBeforeEnd int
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

// followKept is for a successor that keep-old has kept. The pods have been rolled back to it by now, and what is left is no roll to watch, or to take back.
func (s *handover) followKept(successor cloud.Group) {
	if s.here().AllFollow(successor) {
		s.settings = s.settings.plain()
	}
}

// newRoll leaves the groups and the gates to run.
func (s *handover) newRoll(stage drain.Stage) drain.Roll {
	expected, _ := s.coordinator.coming.Load(s.owner)
	coming, _ := expected.(*drain.NodeTemplate)
	return drain.Roll{
		Owner: s.owner, Course: s.course, Stage: stage, Early: s.early, Coming: coming, PulumiPod: drainer.ThisPod(),
		Options: s.settings.Options, RollsBack: !s.settings.NoRollback, Windows: s.settings.Windows,
		Soak: s.settings.Soak, SoakNoted: s.progress().Since,
	}
}

// runStage has the cluster take the old groups through one stage.
func (s *handover) runStage(ctx context.Context, stage drain.Stage) (err error) {
	outside := &outside{fleet: s.world, old: s.here(), successor: s.successor}
	if stage.Moves() {
		if outside.gates, err = s.gates(ctx); err != nil {
			return err
		}
	}
	return s.run(ctx, s.newRoll(stage), outside)
}

// run completes a roll with what AWS and the gates say, and runs it.
func (s *handover) run(ctx context.Context, roll drain.Roll, outside *outside) (err error) {
	if roll.Groups, err = outside.Observe(ctx); err != nil {
		return err
	}
	switch hidden := slices.ContainsFunc(roll.Old, func(g snapshot.Group) bool { return g.ByLabel }); {
	case hidden && roll.InWaves():
		return errors.New("a roll in waves needs the IAM permission autoscaling:DescribeAutoScalingGroups, and a route to that service")
	case hidden && roll.Stage == drain.Drain:
		s.log.Warning(report.InstancesHidden)
	}
	if len(roll.Hooks) > 0 && !roll.Stopping {
		hooks, done, err := s.hooksFor(ctx, &roll)
		if err != nil {
			return err
		}
		defer done()
		outside.hooks = hooks
	}
	roll.Gates = outside.AskGates(ctx)
	if roll.Stage.Moves() {
		*s.locks = append(*s.locks, s.cluster.Lock(s.owner))
	}
	return s.cluster.Run(ctx, roll, outside, s.log)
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
	return s.world.Record(ctx, g, lineage.Abandoned.Entry())
}
