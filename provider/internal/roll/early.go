package roll

import (
	"context"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

// urgent returns the old groups that cannot wait for their own Drain. Pulumi runs those after every other group
// is made, and in reverse order. An aws.autoscaling.Attachment of theirs is deleted side by side with
// that Drain, and takes every old target with it.
func (s *arriving) urgent() lineage.Family {
	if !s.oldDrainsHaveCurrentSettings() || s.attachedFromOutside || s.arrival.awaited {
		return s.old
	}
	return s.old.Filter(func(g cloud.Group) bool { return !s.arrival.predecessor(g).DrainPending })
}

func (s *arriving) drainEarly(ctx context.Context) (outcome, error) {
	if !s.oldDrainsHaveCurrentSettings() {
		s.log.Warning(report.SpansAnUpgrade)
	}
	a, urgent := s.arrival, s.urgent()
	lastChance := func(g cloud.Group) bool { return !a.predecessor(g).DrainPending }
	here := urgent.In(s.route.Cluster)
	goal := drain.Empty
	if !slices.ContainsFunc(here, lastChance) && !a.Settings.Force {
		goal, s.soakGoal = drain.Early, drain.EarlySoak
	}
	// Waves trade all the old nodes within one limit, and a soak follows the last pod of all.
	if len(here) > 0 && (s.strategy.Traits().Resizes || a.Settings.Soak > 0) {
		here = s.here()
	}
	if len(here) > 0 {
		if err := s.empty(ctx, here, goal); err != nil {
			return s.afterStop(ctx, err)
		}
	}
	for _, g := range urgent {
		if g.Cluster != s.route.Cluster {
			if err := s.emptyElsewhere(ctx, g); err != nil {
				return finished, err
			}
		}
		if lastChance(g) && (a.predecessor(g).Stray || a.Retained) {
			if err := s.abandon(ctx, g); err != nil {
				return finished, err
			}
		}
	}
	if len(here) < len(s.here()) {
		return drainIsPending, nil
	}
	return finished, nil
}

// emptyElsewhere drains a group in the cluster that the component has left.
func (s *arriving) emptyElsewhere(ctx context.Context, g cloud.Group) (err error) {
	there := &handover{coordinator: s.coordinator, log: s.log, owner: s.owner, locks: s.locks, settings: s.settings, strategy: drain.WholeGroup{}, site: s.site}
	there.route = Route{Cluster: g.Cluster, Options: s.route.Options}
	if there.cluster, _, err = s.site.Connect(ctx, there.route); err != nil {
		return err
	}
	if err := there.empty(ctx, lineage.Family{g}, drain.Empty); err != nil {
		return err
	}
	return there.cluster.Forget(ctx, s.owner)
}
