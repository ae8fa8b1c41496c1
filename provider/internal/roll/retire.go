package roll

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

// Retirement is a generation making way: the Drain's Delete. When Run succeeds,
// Pulumi deletes the group.
type Retirement struct {
	Generation
	Record Record
	// Current is the component as this run declares it, or nil if this process has not seen it.
	Current *Generation
	// Declared holds the ARN of every component's group, in a run that has a program.
	Declared []string
	Plugin   string
	Log      report.Log
}

// Run drains the group for its successor, or gently if it has none.
func (r Retirement) Run(ctx context.Context) error {
	access := r.Access
	if r.Current != nil {
		if r.Current.ARN == r.ARN {
			return nil // only the Drain was replaced
		}
		r.Settings = r.Current.Settings
		if sameCluster(r.ARN, r.Current.ARN) {
			access = r.Current.Access // credentials in state may have expired
		}
	}
	if r.Settings.Skip {
		return nil
	}
	account, err := cloud.Open(ctx, access.AWS)
	if err != nil {
		return err
	}
	self, _ := lineage.MemberOf(r.ARN)
	family, err := Survey(ctx, account, r.Owner, self)
	if err != nil {
		return err
	}
	family = family.In(self.Cluster)
	group, exists := family.Find(self)
	site := Site{Account: account, Cluster: self.Cluster, Kubeconfig: access.Kubernetes}
	if exists { // or else the cluster itself may have been made anew
		site.ID = r.Record.ClusterID
	}
	h := handover{account: account, options: r.Settings.Options, log: r.Log}

	successor, rolling := r.successor(group)
	switch {
	case rolling:
		h.successor = &cloud.Group{GroupRef: successor.GroupRef, ARN: successor.ARN}
		err = r.once(site, func() error { return r.handOver(ctx, h, site, family) })
		// Where only EKS spoke for the successor, its loss shows that this is a destroy after all.
		if stop := new(report.Stop); r.Current == nil && errors.As(err, &stop) && stop.SuccessorLost {
			err = r.tearDown(ctx, h, site, family)
		}
	case r.Retained:
		return nil
	case exists && r.givenAway(group):
		r.Log.Warning(fmt.Sprintf("Node group %s was not drained. It has lost this component's %s tags, as when a plain aws.eks.NodeGroup takes it over and it stays. "+
			"If it is being deleted, its pods end with it.", group.Name, lineage.TagPrefix))
		return nil
	default:
		err = r.tearDown(ctx, h, site, family)
	}
	switch {
	case err != nil || !exists || !rolling && group.Tags[lineage.StageTag] != lineage.Guarded:
		return err
	case r.Retained:
		r.Log.Warning(AbandonedWarning(group))
		return h.setStage(ctx, group, lineage.Abandoned)
	default:
		// This Drain now leaves state, and the group may outlast it.
		return h.setStage(ctx, group, lineage.Unguarded)
	}
}

// givenAway reports whether a group lives on without us. A plain resource takes off
// all our tags, so the loss of the owner's alone is somebody's slip.
func (r Retirement) givenAway(g cloud.Group) bool {
	if owner := g.Tags[lineage.OwnerTag]; owner != "" || !r.Record.Tagged {
		return r.Record.Tagged && owner != r.Owner
	}
	for key := range g.Tags {
		if strings.HasPrefix(key, lineage.TagPrefix) {
			return false
		}
	}
	return true
}

// successor asks this run first, and then EKS. What EKS says counts only if another
// instance of the plugin wrote it, as in a run that upgrades the package. Had this
// instance written it, it would have seen the component again, unless that is gone.
func (r Retirement) successor(group cloud.Group) (lineage.Member, bool) {
	if r.Current != nil {
		return lineage.MemberOf(r.Current.ARN)
	}
	if group.Tags[lineage.PluginTag] == r.Plugin {
		return lineage.Member{}, false
	}
	return lineage.MemberOf(group.Tags[lineage.SuccessorTag])
}

// handOver drains all the family's old groups together, so that they share one pace.
func (r Retirement) handOver(ctx context.Context, h handover, site Site, family lineage.Family) error {
	old := family.Besides(h.successor.GroupRef)
	// A successor in another cluster was found healthy when it arrived, and takes no pods from here.
	if !sameCluster(r.ARN, h.successor.ARN) {
		if h, old = h.withoutSuccessor(), family.Standing(); len(old) == 0 {
			return nil
		}
	}
	client, err := site.Connect(ctx, h.options, family)
	if err != nil {
		return err
	}
	if len(old) > 0 {
		if err := h.fence(ctx, client, old); err != nil {
			return err
		}
		if err := h.empty(ctx, client, old, drain.Empty); err != nil {
			return err
		}
	}
	if h.successor == nil {
		return nil
	}
	successor, err := h.account.Group(ctx, h.successor.GroupRef)
	if err != nil {
		return err
	}
	return release(ctx, h.account, client, successor)
}

// outcomes lets the Drains of one family, which Pulumi deletes side by side, share one drain.
var outcomes sync.Map

func (r Retirement) once(site Site, work func() error) error {
	type key struct {
		owner   string
		cluster cloud.ClusterRef
	}
	outcome, shared := outcomes.LoadOrStore(key{r.Owner, site.Cluster}, sync.OnceValue(work))
	err := outcome.(func() error)()
	if err != nil && shared {
		return echo{err}
	}
	return err
}

// echo is an error that another Drain has already reported in full.
type echo struct{ error }

func (echo) Error() string   { return "this older group stays too" }
func (e echo) Unwrap() error { return e.error }

func sameCluster(groupARN, otherARN string) bool {
	group, account, _ := cloud.ParseGroupARN(groupARN)
	other, otherAccount, _ := cloud.ParseGroupARN(otherARN)
	return group.Cluster == other.Cluster && account == otherAccount
}
