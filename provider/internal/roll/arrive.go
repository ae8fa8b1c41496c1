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

	// awaited is true once another group waits for this roll to end, and drained once this run has drained and soaked the old groups.
	awaited, drained bool
	// mayRetry is true when each old group's own Drain will run in this process, and so can have another try.
	mayRetry bool
}

func (a *Arrival) predecessor(g cloud.Group) lineage.Predecessor {
	return a.Predecessors[slices.IndexFunc(a.Predecessors, func(p lineage.Predecessor) bool { return p.ARN == g.ARN })]
}

// arriving is the new Drain's way through a roll.
type arriving struct {
	handover
	arrival *Arrival
	// soakGoal holds what the drain has reached.
	soakGoal drain.Goal
	// attachedFromOutside is true when an old group has a load balancer that is not among the component's inputs.
	attachedFromOutside bool
}

func (s *arriving) announce(ctx context.Context) (_ outcome, err error) {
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
	if isFirst := a.Record.Tagged && a.Before.ARN == "" && s.own.Tags[lineage.ReplacesTag] == ""; isFirst {
		// Or after `pulumi state delete`, it would pass for one whose creation was cut short, and be deleted.
		if err := s.site.Record(ctx, s.own, lineage.Entry{lineage.RecordedTag: "true"}); err != nil {
			return finished, err
		}
	}
	for _, p := range a.Predecessors {
		if err := s.announceTo(ctx, p); err != nil {
			return finished, err
		}
	}
	s.successor = &self.GroupRef
	a.mayRetry = len(s.drainedByOtherPlugin()) == 0 && !slices.ContainsFunc(s.old, func(g cloud.Group) bool { return !a.predecessor(g).DrainPending })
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

func (s *arriving) announceTo(ctx context.Context, p lineage.Predecessor) error {
	a := s.arrival
	member, _ := lineage.MemberOf(p.ARN)
	g, err := s.site.Group(ctx, member.GroupRef)
	if err != nil || g.Deleting() || !member.Is(g) {
		return ignoreNotFound(err)
	}
	if err := s.carryAttachments(ctx, g); err != nil {
		return err
	}
	entry := lineage.Entry{lineage.OwnerTag: a.Owner, lineage.SuccessorTag: a.ARN, lineage.PluginTag: s.coordinator.Plugin, lineage.StageTag: string(p.Stage())}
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
	return journal.Record(ctx, g, lineage.Entry{lineage.OwnerTag: owner, lineage.StageTag: string(lineage.NoDrainPending)})
}

func (s *arriving) connect(ctx context.Context) (outcome, error) {
	record, tornDown := &s.arrival.Record, lineage.WasTornDown(s.own)
	cluster, id, err := s.site.Connect(ctx, s.route)
	switch {
	case err != nil && len(s.old) == 0 && !tornDown && s.arrival.Resize == nil && ctx.Err() == nil:
		s.log.Warning(report.CouldNotRoll(err))
		return leftAlone, nil
	case err != nil:
		return finished, err
	}
	s.cluster = cluster
	if isFirst := record.Tagged && record.ClusterID == "" && len(s.arrival.Predecessors) == 0; isFirst && s.own.Kind.Traits().JoinsUnwatched {
		if err := s.awaitJoining(ctx); err != nil {
			return finished, err
		}
	}
	record.ClusterID, record.Marked = id, false
	switch {
	case len(s.old) == 0 && s.arrival.Resize != nil:
		return otherSize, nil
	case len(s.old) == 0:
		return noRoll, nil
	case s.settings.MustGoBack(s.progress()) && s.progress().Milestone == lineage.RolledBack && len(s.urgent()) == 0:
		return drainIsPending, nil // which fails the update, once the rest of the program is applied
	case s.settings.MustGoBack(s.progress()):
		return goingBack, nil
	case s.arrival.drained:
		return noRoll, nil
	case tornDown, s.progress().Back(), s.own.Tags[lineage.SuccessorTag] != "": // the last is after keep-old
		return wasClosed, nil
	}
	return finished, nil
}

// reopen lets the successor take pods again, after a teardown or a rollback has closed it.
func (s *arriving) reopen(ctx context.Context) (outcome, error) {
	if _, err := s.readmit(ctx); err != nil {
		return finished, err
	}
	if err := s.takeLeavingBack(ctx); err != nil || !s.progress().Back() {
		return finished, err
	}
	return finished, s.note(ctx, "")
}

// releaseAndKeep is release by a Drain whose own group stays.
func (s *arriving) releaseAndKeep(ctx context.Context) (outcome, error) {
	if _, err := s.release(ctx); err != nil {
		return finished, err
	}
	s.arrival.drained = true
	if s.arrival.awaited {
		return othersWait, s.takeLeavingBack(ctx)
	}
	return finished, s.takeLeavingBack(ctx)
}

// takeLeavingBack erases the tags which say that the Drain's own group is on its way out.
func (s *arriving) takeLeavingBack(ctx context.Context) error {
	for _, key := range []string{lineage.TeardownTag, lineage.ProgressTag, lineage.SuccessorTag} {
		if s.own.Tags[key] == "" {
			continue
		}
		if err := s.site.Erase(ctx, s.own, key); err != nil {
			return err
		}
		delete(s.own.Tags, key)
	}
	return nil
}

func (s *arriving) cordon(ctx context.Context) (outcome, error) {
	return s.afterStop(ctx, s.take(ctx, s.here(), drain.Cordon))
}

func (s *arriving) closeAndHide(ctx context.Context) (outcome, error) {
	if _, err := s.close(ctx); err != nil {
		return finished, err
	}
	if err := s.hideFromAutoscaler(ctx, s.here()); err != nil {
		return finished, err
	}
	switch {
	case len(s.urgent()) > 0 || len(s.here()) == 0:
		return noDrainPending, nil
	case len(s.drainedByOtherPlugin()) > 0: // which may know nothing of a Lease. The nodes' turns hold the floors too
		return drainIsPending, s.cluster.Forget(ctx, s.owner)
	}
	return drainIsPending, nil
}

func (s *arriving) soak(ctx context.Context) (outcome, error) { return s.soakAt(ctx, s.soakGoal) }
