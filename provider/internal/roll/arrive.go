package roll

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

// Arrival is a generation taking its place: the Drain's Create and Update.
type Arrival struct {
	Generation
	// Before is the same generation as an earlier run declared it.
	Before Generation
	Record Record
	// FormerDrain is the one that was in state when the run began: its group, and the plugin that Pulumi has delete it.
	FormerDrain struct{ ARN, Plugin string }
	// Failed is told if the roll stops while another component's Drain waits for it.
	Failed func(error)

	// awaited is true once another group waits for this roll to end, and drained once this run has drained and soaked the old groups.
	awaited, drained bool
	// mayRetry is true when each old group's own Drain will run in this process, and so can have another try.
	mayRetry bool
}

// AwaitsOldDrain reports whether an old group's own Drain is to come back to the roll.
func (a *Arrival) AwaitsOldDrain() bool {
	return slices.ContainsFunc(a.Predecessors, func(p lineage.Predecessor) bool { return p.DrainPending })
}

func (a *Arrival) predecessor(g cloud.Group) lineage.Predecessor {
	return a.Predecessors[slices.IndexFunc(a.Predecessors, func(p lineage.Predecessor) bool { return p.ARN == g.ARN })]
}

// arriving is the new Drain's way through a roll.
type arriving struct {
	handover
	arrival *Arrival
	// attachedFromOutside is true when an old group has a load balancer that is not among the component's inputs.
	attachedFromOutside bool
}

func (s *arriving) arrive(ctx context.Context) error {
	a := s.arrival
	a.Record.Marked = a.Record.Marked || a.Settings.Skip && len(a.Before.Predecessors) > 0
	if a.Settings.Skip && len(a.AutoScalingGroupTags)+len(a.Before.AutoScalingGroupTags) == 0 {
		return nil
	}
	if err := s.announce(ctx); err != nil || a.Settings.Skip {
		return err
	}
	if connected, err := s.connect(ctx); !connected || err != nil {
		return err
	}
	rolls := len(s.old) > 0 && !a.drained
	if a.Resize != nil && (!rolls || s.old.AllFollow(s.own)) {
		if err := s.resize(ctx); err != nil {
			return err
		}
	}
	if rolls {
		if drained, err := s.takeOver(ctx); !drained || err != nil {
			return err
		}
	}
	s.coordinator.pending.Delete(s.owner)
	finish := s.release
	if a.awaited {
		finish = s.relieve
	}
	if err := finish(ctx); err != nil {
		return err
	}
	a.drained = true
	if a.Resize != nil && !rolls && !lineage.WasTornDown(s.own) && lineage.HasBegunToShrink(s.own) {
		return nil // the component erases that progress once state has the sizes, or a kill before then would hide the edit
	}
	return s.takeLeavingBack(ctx)
}

// takeOver closes the old groups. It goes on with the sequence only if their own Drains cannot be left to do that.
func (s *arriving) takeOver(ctx context.Context) (drained bool, err error) {
	if len(s.here()) > 0 {
		s.coordinator.pending.Store(s.owner, s)
	}
	// The old Drain fails the update only once the rest of the program is applied.
	progress, mayWait := s.progress(), len(s.urgent()) == 0 && len(s.here()) > 0
	switch keptByKeepOld := s.own.Tags[lineage.SuccessorTag] != ""; {
	case s.settings.MustRollBack(progress) && mayWait:
		return false, s.turnAround(ctx, nil)
	case s.settings.MustRollBack(progress):
		return false, s.rollBack(ctx, nil)
	case lineage.WasTornDown(s.own), lineage.HasBegunToShrink(s.own), progress.Back(), keptByKeepOld:
		if err := s.reopen(ctx); err != nil {
			return false, err
		}
	}
	err = s.close(ctx)
	switch stop, _ := errors.AsType[*report.Stop](err); {
	case err == nil, mayWait && stop != nil && stop.Barrier.Cause == report.OnHold && ctx.Err() == nil:
	case mayWait && stop != nil && stop.Barrier.Effect == report.Aborts:
		return false, s.turnAround(ctx, stop)
	default:
		return false, s.answer(ctx, err)
	}
	if err := s.hideFromAutoscaler(ctx, s.here()); err != nil || mayWait {
		return false, err
	}
	if all, err := s.drainEarly(ctx); !all || err != nil {
		return false, err
	}
	return true, s.take(ctx, s.soak)
}

// announce writes on each old group who takes over.
func (s *arriving) announce(ctx context.Context) (err error) {
	a := s.arrival
	self, _ := lineage.MemberOf(a.ARN)
	if s.world, err = s.coordinator.Open(ctx, a.Access.AWS, self.Kind); err != nil {
		return err
	}
	if s.own, err = s.world.Group(ctx, self.GroupRef); errors.Is(err, cloud.ErrNotFound) {
		return fmt.Errorf("%w in %s; `pulumi up --refresh` makes another", err, self.Kind.Service())
	} else if err != nil {
		return err
	}
	a.Record.Tagged = s.own.Tags[lineage.OwnerTag] == a.Owner
	if isFirst := a.Record.Tagged && a.Before.ARN == "" && s.own.Tags[lineage.ReplacesTag] == ""; isFirst {
		// Or after `pulumi state delete`, it would pass for one whose creation was cut short, and be deleted.
		if err := s.world.Record(ctx, s.own, lineage.Entry{lineage.RecordedTag: "true"}); err != nil {
			return err
		}
	}
	for _, p := range a.Predecessors {
		if err := s.announceTo(ctx, p); err != nil {
			return err
		}
	}
	s.successor = &self.GroupRef
	a.mayRetry = !s.spansAnUpgrade() && !slices.ContainsFunc(s.old, s.hasNoDrainPending)
	s.route = Route{
		Cluster: self.Cluster, Kubeconfig: a.Access.Kubernetes, KnownID: a.Record.ClusterID,
		Groups: append(s.old.In(self.Cluster), s.own), Options: a.Settings.Options,
	}

	s.followKept(s.own)

	removed := slices.DeleteFunc(slices.Collect(maps.Keys(a.Before.AutoScalingGroupTags)), func(key string) bool {
		_, kept := a.AutoScalingGroupTags[key]
		return kept
	})
	return s.world.TagScalingGroup(ctx, s.own, a.AutoScalingGroupTags, removed)
}

func (s *arriving) announceTo(ctx context.Context, p lineage.Predecessor) error {
	a := s.arrival
	member, _ := lineage.MemberOf(p.ARN)
	g, err := s.world.Group(ctx, member.GroupRef)
	if err != nil || g.Deleting() || !member.Is(g) {
		return ignoreNotFound(err)
	}
	fromOutside, err := CarryAttachments(ctx, s.world, g, s.own, a.Attachments, s.log.Info)
	if err != nil {
		return err
	}
	s.attachedFromOutside = s.attachedFromOutside || fromOutside
	entry := lineage.Entry{
		lineage.OwnerTag: a.Owner, lineage.SuccessorTag: a.ARN, lineage.PluginTag: s.coordinator.Plugin, lineage.StageTag: string(p.Stage()),
	}
	if g.ARN == a.FormerDrain.ARN {
		entry[lineage.DrainerTag] = a.FormerDrain.Plugin
	} else if !p.Stray && s.own.Tags[lineage.SuccessorTag] == g.ARN { // that tag of the kept group is about to go
		entry[lineage.RecordedTag] = "true"
	}
	if s.belongsToAnotherPlugin(g) && !a.Settings.Skip {
		entry[lineage.PluginTag] = s.coordinator.signature(drains)
	}
	if err := s.world.Record(ctx, g, entry); err != nil {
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
func (c *Coordinator) RecordDrainReplaced(ctx context.Context, journal Journal, owner string, g cloud.Group) error {
	entry := lineage.Entry{lineage.OwnerTag: owner, lineage.PluginTag: c.signature(drains), lineage.StageTag: string(lineage.NoDrainPending)}
	return journal.Record(ctx, g, entry)
}

// connect only warns of a cluster that is out of reach, if there is nothing to do in it.
func (s *arriving) connect(ctx context.Context) (connected bool, err error) {
	record := &s.arrival.Record
	idle := len(s.old) == 0 && !lineage.WasTornDown(s.own) && s.arrival.Resize == nil
	cluster, id, err := s.world.Connect(ctx, s.route)
	if err != nil && idle && ctx.Err() == nil {
		s.log.Warning(report.CouldNotRoll(err))
		return false, nil
	} else if err != nil {
		return false, err
	}
	s.cluster = cluster
	isFirst := record.Tagged && record.ClusterID == "" && len(s.arrival.Predecessors) == 0
	if isFirst && s.own.Kind.Traits().JoinsUnwatched {
		if err := s.awaitJoining(ctx); err != nil {
			return false, err
		}
	}
	record.ClusterID, record.Marked = id, false
	return true, nil
}

// reopen lets the successor take pods again, after a teardown or a rollback has closed it.
func (s *arriving) reopen(ctx context.Context) error {
	if _, err := s.readmit(ctx); err != nil {
		return err
	}
	if s.arrival.Resize != nil && s.progress().Back() {
		if err := s.resize(ctx); err != nil {
			return err
		}
	}
	if err := s.takeLeavingBack(ctx); err != nil || !s.progress().Back() {
		return err
	}
	return s.noteDraining(ctx)
}

// takeLeavingBack erases the tags which say that the Drain's own group is on its way out.
func (s *arriving) takeLeavingBack(ctx context.Context) error {
	for _, key := range []string{lineage.TeardownTag, lineage.ProgressTag, lineage.SuccessorTag} {
		if _, resizing := lineage.ResizeOf(s.own); s.own.Tags[key] == "" || key == lineage.ProgressTag && resizing {
			continue
		}
		if err := s.world.Erase(ctx, s.own, key); err != nil {
			return err
		}
		delete(s.own.Tags, key)
	}
	return nil
}
