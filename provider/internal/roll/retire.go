package roll

import (
	"context"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

// Retirement is a generation making way: the Drain's Delete.
type Retirement struct {
	Generation
	Record Record
	// Current is the component as this run declares it, or nil if this process has not seen it.
	Current *Generation
	// Declared holds the ARN of every component's group, in a run that has a program.
	Declared []string
	// HasProgram is true if the run has declared a component, to this process or to another.
	HasProgram bool
}

// retiring is an old Drain's way through a roll.
type retiring struct {
	handover
	retirement *Retirement
}

// fate is what becomes of the pods of a group whose Drain is deleted.
type fate int

const (
	// leftAlone is for a group that lives on, is skipped, or has been relieved already.
	leftAlone fate = iota
	replaced
	tornDown
)

func (s *retiring) retire(ctx context.Context) error {
	fate, err := s.findFate(ctx)
	if err != nil || fate == leftAlone {
		return err
	}
	if fate == replaced {
		err = s.makeWay(ctx)
	}
	if fate == tornDown || s.isDestroy(ctx, err) {
		err = s.tearDown(ctx)
	}
	if s.coordinator.afterRoll(ctx, s.owner, err); err != nil {
		return err
	}
	return s.signOff(ctx)
}

func (s *retiring) findFate(ctx context.Context) (_ fate, err error) {
	r := s.retirement
	settings, access := r.Settings.plain(), r.Access
	if r.Current != nil {
		settings = r.Current.Settings
		if sameCluster(r.ARN, r.Current.ARN) {
			access = r.Current.Access // credentials in state may have expired
		}
	}
	if onlyTheDrainIsReplaced := r.Current != nil && r.Current.ARN == r.ARN; onlyTheDrainIsReplaced || settings.Skip {
		return leftAlone, nil
	}
	s.settings = settings
	self, _ := lineage.MemberOf(r.ARN)
	if s.world, err = s.coordinator.Open(ctx, access.AWS, self.Kind); err != nil {
		return leftAlone, err
	}
	family, err := s.settledFamily(ctx, self)
	if err != nil {
		return leftAlone, err
	}
	s.route = Route{Cluster: self.Cluster, Kubeconfig: access.Kubernetes, Groups: family.In(self.Cluster), Options: settings.Options}
	own, exists := family.Find(self)
	if lineage.IsRelieved(own) {
		return leftAlone, nil
	}
	s.own = own
	if exists { // or else the cluster itself may have been made anew
		s.route.KnownID = r.Record.ClusterID
	}

	switch successor, rolling := s.findSuccessor(); {
	case rolling && sameCluster(r.ARN, successor.ARN):
		// All the family's old groups drain together, so that they share one pace.
		s.successor, s.old = &successor.GroupRef, s.route.Groups.Besides(successor.GroupRef)
		if g, ok := family.Find(successor); ok {
			s.followKept(g)
		}
		if r.Current != nil {
			s.course = drain.CourseOnto(r.Current.Waves)
		}
		return replaced, nil
	case rolling:
		// A successor in another cluster was found healthy when it arrived, and takes no pods from here.
		s.old = s.route.Groups.Standing()
		return replaced, nil
	case r.Retained:
		return leftAlone, nil
	case exists && r.givenAway(own):
		s.log.Warning(report.GivenAway(own))
		return leftAlone, nil
	}
	return tornDown, nil
}

// findSuccessor asks this run first, and then the journal. That counts only if another
// instance of the plugin wrote it, as in a run that upgrades the package. Had this
// instance written it, it would have seen the component again, unless that is gone.
func (s *retiring) findSuccessor() (lineage.Member, bool) {
	if current := s.retirement.Current; current != nil {
		return lineage.MemberOf(current.ARN)
	}
	if isThisPlugin, said := s.coordinator.lastWriter(s.own); isThisPlugin || said == drains {
		return lineage.Member{}, false
	}
	return lineage.MemberOf(s.own.Tags[lineage.SuccessorTag])
}

// givenAway reports whether a group lives on without us. A plain resource takes off
// all our tags that are in state, so the loss of the owner's alone is somebody's slip.
func (r *Retirement) givenAway(g cloud.Group) bool {
	if owner := g.Tags[lineage.OwnerTag]; owner != "" || !r.Record.Tagged {
		return r.Record.Tagged && owner != r.Owner
	}
	for key := range g.Tags {
		if strings.HasPrefix(key, lineage.TagPrefix) && key != lineage.RecordedTag {
			return false
		}
	}
	return true
}

// makeWay completes the roll onto the successor.
func (s *retiring) makeWay(ctx context.Context) (err error) {
	if len(s.old) == 0 && s.successor == nil {
		return nil
	}
	if s.cluster, _, err = s.world.Connect(ctx, s.route); err != nil {
		return err
	}
	shared := s.lockShared()
	defer shared.Unlock()
	switch {
	case shared.err != nil:
		return echo{shared.err}
	case shared.over:
		return nil
	case len(s.old) > 0:
		err = s.resume(ctx, shared)
	}
	if err == nil {
		err = s.release(ctx)
	}
	shared.over, shared.err = true, err
	return err
}

// resume goes on with a roll that has arrived. Only the new Drain tries one again, so a rollback that this finds is of this run.
func (s *handover) resume(ctx context.Context, shared *sharedRoll) error {
	if s.settings.Abort || s.progress().Back() {
		return s.rollBack(ctx, shared.aborted)
	}
	return s.complete(ctx)
}

// isDestroy reports whether a stop is for a successor that a destroy has taken, which only the journal spoke for.
// The successor's own Drain is then deleted beside this one, and marks this group too.
func (s *retiring) isDestroy(ctx context.Context, cause error) bool {
	if stop := new(report.Stop); s.retirement.Current != nil || !errors.As(cause, &stop) || !stop.SuccessorLost() {
		return false
	}
	patience := min(outageGrace, s.route.Options.StallTimeout)
	err := wait.PollUntilContextTimeout(ctx, time.Second, patience, true, func(ctx context.Context) (bool, error) {
		own, err := s.world.Group(ctx, s.own.GroupRef)
		return s.own.Name == "" || errors.Is(err, cloud.ErrNotFound) || lineage.WasTornDown(own), nil
	})
	return err == nil
}

// signOff is needed because the Drain now leaves state, and its group may outlast it.
func (s *retiring) signOff(ctx context.Context) error {
	if s.own.Name == "" {
		return nil
	}
	switch _, rolling := s.findSuccessor(); {
	case !rolling && lineage.StageOf(s.own) != lineage.DrainPending:
		return nil
	case s.retirement.Retained:
		return s.abandon(ctx, s.own)
	case lineage.StageOf(s.own) == lineage.Abandoned: // it has been drained, and has no part in a roll any more
		return nil
	}
	return s.world.Record(ctx, s.own, lineage.NoDrainPending.Entry())
}

func sameCluster(groupARN, otherARN string) bool {
	group, account, _ := cloud.ParseGroupARN(groupARN)
	other, otherAccount, _ := cloud.ParseGroupARN(otherARN)
	return group.Cluster == other.Cluster && account == otherAccount
}
