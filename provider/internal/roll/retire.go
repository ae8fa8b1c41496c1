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
}

// retiring is an old Drain's way through a roll.
type retiring struct {
	handover
	retirement *Retirement
}

func (s *retiring) survey(ctx context.Context) (_ outcome, err error) {
	r := s.retirement
	settings, access := r.Settings.plain(), r.Access
	if r.Current != nil {
		settings, s.strategy = r.Current.Settings, drain.StrategyFor(r.Current.Waves)
		if sameCluster(r.ARN, r.Current.ARN) {
			access = r.Current.Access // credentials in state may have expired
		}
	}
	if onlyTheDrainIsReplaced := r.Current != nil && r.Current.ARN == r.ARN; onlyTheDrainIsReplaced || settings.Skip {
		return leftAlone, nil
	}
	s.settings = settings
	if s.site, err = s.coordinator.Open(ctx, access.AWS); err != nil {
		return finished, err
	}
	self, _ := lineage.MemberOf(r.ARN)
	family, err := s.site.Generations(ctx, r.Owner, self)
	if err != nil {
		return finished, err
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
		return finished, nil
	case rolling:
		// A successor in another cluster was found healthy when it arrived, and takes no pods from here.
		s.old = s.route.Groups.Standing()
		if len(s.old) == 0 {
			return noRoll, nil
		}
		return finished, nil
	case r.Retained:
		return leftAlone, nil
	case exists && r.givenAway(own):
		s.log.Warning(report.GivenAway(own))
		return leftAlone, nil
	}
	return noSuccessor, nil
}

// findSuccessor asks this run first, and then the journal. That counts only if another
// instance of the plugin wrote it, as in a run that upgrades the package. Had this
// instance written it, it would have seen the component again, unless that is gone.
func (s *retiring) findSuccessor() (lineage.Member, bool) {
	if current := s.retirement.Current; current != nil {
		return lineage.MemberOf(current.ARN)
	}
	if s.own.Tags[lineage.PluginTag] == s.coordinator.Plugin {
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

func (s *retiring) connect(ctx context.Context) (_ outcome, err error) {
	s.cluster, _, err = s.site.Connect(ctx, s.route)
	switch {
	case err != nil:
		return finished, err
	case len(s.old) == 0:
		return noRoll, nil
	// Only the new Drain tries a roll again. An old one that finds a rollback has come second in the run that made it.
	case s.settings.MustGoBack(s.progress()), s.progress().Back():
		return goingBack, nil
	}
	return finished, nil
}

func (s *retiring) cordon(ctx context.Context) (outcome, error) {
	return s.unlessDestroying(ctx, s.take(ctx, s.here(), drain.Cordon))
}

func (s *retiring) drain(ctx context.Context) (outcome, error) {
	return s.unlessDestroying(ctx, s.empty(ctx, s.here(), drain.Empty))
}

func (s *retiring) soak(ctx context.Context) (outcome, error) { return s.soakAt(ctx, drain.Soak) }

// unlessDestroying passes an error on. But where only the journal spoke for the successor, its loss may
// be a destroy's doing. The successor's own Drain is then deleted beside this one, and marks this group too.
func (s *retiring) unlessDestroying(ctx context.Context, cause error) (outcome, error) {
	if stop := new(report.Stop); s.retirement.Current != nil || !errors.As(cause, &stop) || !stop.SuccessorLost() {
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

// signOff is needed because the Drain now leaves state, and its group may outlast it.
func (s *retiring) signOff(ctx context.Context) (outcome, error) {
	if s.own.Name == "" {
		return finished, nil
	}
	switch _, rolling := s.findSuccessor(); {
	case !rolling && lineage.StageOf(s.own) != lineage.DrainPending:
		return finished, nil
	case s.retirement.Retained:
		return finished, s.abandon(ctx, s.own)
	case lineage.StageOf(s.own) == lineage.Abandoned: // it has been drained, and has no part in a roll any more
		return finished, nil
	}
	return finished, s.site.Record(ctx, s.own, lineage.NoDrainPending.Entry())
}

func sameCluster(groupARN, otherARN string) bool {
	group, account, _ := cloud.ParseGroupARN(groupARN)
	other, otherAccount, _ := cloud.ParseGroupARN(otherARN)
	return group.Cluster == other.Cluster && account == otherAccount
}
