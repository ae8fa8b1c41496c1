package roll

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

// Arrival is a generation taking its place: the Drain's Create and Update.
type Arrival struct {
	Generation
	// Before is the same generation as an earlier run declared it.
	Before Generation
	Record Record
	// FormerDrain is the one that was in state when the run began.
	FormerDrain struct {
		ARN string
		Deleter
	}
}

func (a *Arrival) predecessor(g cloud.Group) lineage.Predecessor {
	return a.Predecessors[slices.IndexFunc(a.Predecessors, func(p lineage.Predecessor) bool { return p.ARN == g.ARN })]
}

func (s *Session) announce(ctx context.Context) (_ outcome, err error) {
	a := s.arrival
	a.Record.Marked = a.Record.Marked || a.Settings.Skip && len(a.Before.Predecessors) > 0
	if a.Settings.Skip && len(a.AutoScalingGroupTags)+len(a.Before.AutoScalingGroupTags) == 0 {
		return leftAlone, nil
	}
	if s.site, err = s.coordinator.Open(ctx, a.Access.AWS); err != nil {
		return finished, err
	}
	self, _ := lineage.MemberOf(a.ARN)
	if s.own, err = s.site.Group(ctx, self.GroupRef); errors.Is(err, cloud.ErrNotFound) {
		return finished, fmt.Errorf("%w in %s; `pulumi up --refresh` makes another", err, self.Kind.Service())
	} else if err != nil {
		return finished, err
	}
	a.Record.Tagged = s.own.Tags[lineage.OwnerTag] == a.Owner
	for _, p := range a.Predecessors {
		if err := s.announceTo(ctx, p); err != nil {
			return finished, err
		}
	}
	s.successor = &self.GroupRef
	s.route = Route{
		Cluster: self.Cluster, Kubeconfig: a.Access.Kubernetes, KnownID: a.Record.ClusterID,
		Groups: append(s.old.In(self.Cluster), s.own), Options: a.Settings.Options,
	}

	removed := slices.DeleteFunc(slices.Collect(maps.Keys(a.Before.AutoScalingGroupTags)), func(key string) bool {
		_, kept := a.AutoScalingGroupTags[key]
		return kept
	})
	err = s.site.TagScalingGroup(ctx, s.own, a.AutoScalingGroupTags, removed)
	if a.Settings.Skip {
		return leftAlone, err
	}
	return finished, err
}

func (s *Session) announceTo(ctx context.Context, p lineage.Predecessor) error {
	a := s.arrival
	member, _ := lineage.MemberOf(p.ARN)
	g, err := s.site.Group(ctx, member.GroupRef)
	if err != nil || g.Deleting() || !member.Is(g) {
		return ignoreNotFound(err)
	}
	entry := lineage.Entry{lineage.OwnerTag: a.Owner, lineage.SuccessorTag: a.ARN, lineage.PluginTag: s.coordinator.Plugin, lineage.StageTag: lineage.NoDrainPending}
	if p.DrainPending {
		entry[lineage.StageTag] = lineage.DrainPending
	}
	if g.ARN == a.FormerDrain.ARN {
		entry[lineage.DrainerTag] = a.FormerDrain.tag()
	}
	if err := s.site.Record(ctx, g, entry); err != nil {
		return err
	}
	maps.Copy(g.Tags, entry)
	s.old = append(s.old, g)
	return nil
}

// RecordDrainReplaced notes that a group can no longer count on its Drain. Call it before
// asking Pulumi to replace that Drain: if --target leaves the Drain out, Pulumi moves it
// ahead of the group in state, and later deletes both at once. The new Drain's Create,
// by running at all, shows that this did not happen, and takes the note back.
func RecordDrainReplaced(ctx context.Context, journal Journal, owner string, g cloud.Group) error {
	return journal.Record(ctx, g, lineage.Entry{lineage.OwnerTag: owner, lineage.StageTag: lineage.NoDrainPending})
}

// urgent returns the old groups that cannot wait for their own Drain.
func (s *Session) urgent() lineage.Family {
	if !s.oldDrainsHaveCurrentSettings() {
		return s.old
	}
	return s.old.Filter(func(g cloud.Group) bool { return !s.arrival.predecessor(g).DrainPending })
}

func (s *Session) drainEarly(ctx context.Context) (outcome, error) {
	if !s.oldDrainsHaveCurrentSettings() {
		s.log.Warning(report.SpansAnUpgrade)
	}
	a, urgent := s.arrival, s.urgent()
	lastChance := func(g cloud.Group) bool { return !a.predecessor(g).DrainPending }
	here := urgent.In(s.route.Cluster)
	s.goal = drain.Early
	if slices.ContainsFunc(here, lastChance) || a.Settings.Force {
		s.goal = drain.Empty
	}
	// Waves trade all the old nodes within one limit, and a soak follows the last pod of all.
	if len(here) > 0 && (s.waves != nil || a.Settings.Soak > 0) {
		here = s.here()
	}
	if len(here) > 0 {
		if err := s.empty(ctx, here, s.goal); err != nil {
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
func (s *Session) emptyElsewhere(ctx context.Context, g cloud.Group) (err error) {
	there := &Session{coordinator: s.coordinator, arrival: s.arrival, settings: s.settings, site: s.site, log: s.log, route: Route{Cluster: g.Cluster, Options: s.route.Options}}
	if there.cluster, _, err = s.site.Connect(ctx, there.route); err != nil {
		return err
	}
	return there.empty(ctx, lineage.Family{g}, drain.Empty)
}

// abandon tells the user of a drained group that Pulumi will never delete.
func (s *Session) abandon(ctx context.Context, g cloud.Group) error {
	s.log.Warning(report.Abandoned(g))
	if g.Creating() {
		return nil // it could not be tainted, so the next run must look again
	}
	return s.site.Record(ctx, g, lineage.Entry{lineage.StageTag: lineage.Abandoned})
}
