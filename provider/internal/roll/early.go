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
// that Drain, and takes every old target with it. And another plugin would drain by its own rules.
// Nothing says which plugin has the Drain of a group that keep-old has given up.
func (s *arriving) urgent() lineage.Family {
	if s.spansAnUpgrade() || s.attachedFromOutside || s.arrival.awaited || slices.ContainsFunc(s.old, lineage.WasGivenUp) {
		return s.old
	}
	return s.old.Filter(s.hasNoDrainPending)
}

func (s *arriving) hasNoDrainPending(g cloud.Group) bool {
	return !s.arrival.predecessor(g).DrainPending
}

// drainEarly drains the urgent groups. It reports whether that has left none in this cluster.
func (s *arriving) drainEarly(ctx context.Context) (all bool, err error) {
	if s.spansAnUpgrade() {
		s.log.Warning(report.SpansAnUpgrade)
	}
	a, urgent := s.arrival, s.urgent()
	part := s.handover
	part.old = urgent.In(s.route.Cluster)
	s.early = len(part.old) > 0 && !slices.ContainsFunc(part.old, s.hasNoDrainPending) && !s.settings.Force
	part.early = s.early
	// Waves trade all the old nodes within one limit, and a soak follows the last pod of all.
	if len(part.old) > 0 && (s.course.InWaves() || s.settings.Soak > 0) {
		part.old = s.here()
	}
	if len(part.old) > 0 {
		if err := s.take(ctx, part.drain); err != nil {
			return false, err
		}
	}
	for _, g := range urgent {
		if g.Cluster != s.route.Cluster {
			if err := s.drainElsewhere(ctx, g); err != nil {
				return false, err
			}
		} else if g.Failed() && s.hasNoDrainPending(g) && !a.Retained {
			s.vacate(ctx, g) // EKS cannot taint it, and no Drain would see a node that it launches from now on
		}
		if s.hasNoDrainPending(g) && (a.predecessor(g).Stray || a.Retained) {
			if err := s.abandon(ctx, g); err != nil {
				return false, err
			}
		}
	}
	return len(part.old) == len(s.here()), nil
}

// drainElsewhere drains a group in the cluster that the component has left.
func (s *arriving) drainElsewhere(ctx context.Context, g cloud.Group) (err error) {
	there := s.handover
	there.old, there.successor, there.course, there.early = lineage.Family{g}, nil, drain.Course{}, false
	there.route = Route{Cluster: g.Cluster, Options: s.route.Options}
	if there.cluster, _, err = s.world.Connect(ctx, there.route); err != nil {
		return err
	}
	if err := there.drain(ctx); err != nil {
		return err
	}
	return there.cluster.Forget(ctx, s.owner)
}
