package roll

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drainer"
	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

// Arrival is a generation taking its place: the Drain's Create and Update. It
// may be repeated any number of times.
type Arrival struct {
	Generation
	// Before is the same generation as an earlier run declared it.
	Before Generation
	Record Record
	// Plugin identifies this instance of the plugin.
	Plugin string
	// FormerDrain is the one that was in state when the run began.
	FormerDrain struct{ ARN, Plugin string }
	Log         report.Log
}

// Run returns once every predecessor is either drained or sure to be before its
// deletion. It updates Record even when it fails.
func (a *Arrival) Run(ctx context.Context) error {
	a.Record.Marked = a.Record.Marked || a.Settings.Skip && len(a.Before.Predecessors) > 0
	if a.Settings.Skip && len(a.AutoScalingGroupTags)+len(a.Before.AutoScalingGroupTags) == 0 {
		return nil
	}
	account, err := cloud.Open(ctx, a.Access.AWS)
	if err != nil {
		return err
	}
	self, _ := lineage.MemberOf(a.ARN)
	group, err := account.Group(ctx, self.GroupRef)
	if errors.Is(err, cloud.ErrNotFound) {
		return fmt.Errorf("%w in EKS; `pulumi up --refresh` makes another", err)
	} else if err != nil {
		return err
	}
	a.Record.Tagged = group.Tags[lineage.OwnerTag] == a.Owner
	h := handover{account: account, options: a.Settings.Options, log: a.Log, successor: &group}

	old, err := a.claimPredecessors(ctx, account)
	if err != nil {
		return err
	}
	removed := slices.DeleteFunc(slices.Collect(maps.Keys(a.Before.AutoScalingGroupTags)), func(key string) bool {
		_, kept := a.AutoScalingGroupTags[key]
		return kept
	})
	if err := account.TagAutoScalingGroups(ctx, group, a.AutoScalingGroupTags, removed); err != nil || a.Settings.Skip {
		return err
	}

	site := Site{Account: account, Cluster: group.Cluster, Kubeconfig: a.Access.Kubernetes, ID: a.Record.ClusterID}
	client, err := site.Connect(ctx, h.options, append(old.In(group.Cluster), group))
	if err != nil && len(old) == 0 && !lineage.WasTornDown(group) && ctx.Err() == nil {
		a.Log.Warning("The group is in place, but a roll would stop before it began: " + err.Error())
		return nil
	} else if err != nil {
		return err
	}
	a.Record.ClusterID, a.Record.Marked = client.ID, false

	if len(old) == 0 || lineage.WasTornDown(group) {
		if err := release(ctx, account, client, group); err != nil || len(old) == 0 {
			return err
		}
		delete(group.Tags, lineage.TeardownTag)
	}
	if err := h.fence(ctx, client, old.In(group.Cluster)); err != nil {
		return err
	}
	if err := h.hideFromAutoscaler(ctx, old.In(group.Cluster)); err != nil {
		return err
	}
	return a.drainUnguarded(ctx, h, client, old)
}

// claimPredecessors writes on each predecessor who takes over from it.
func (a *Arrival) claimPredecessors(ctx context.Context, account *cloud.Account) (old lineage.Family, err error) {
	for _, p := range a.Predecessors {
		member, _ := lineage.MemberOf(p.ARN)
		g, err := account.Group(ctx, member.GroupRef)
		if errors.Is(err, cloud.ErrNotFound) || err == nil && (g.Deleting() || !member.Is(g)) {
			continue
		} else if err != nil {
			return nil, err
		}
		tags := map[string]string{lineage.OwnerTag: a.Owner, lineage.SuccessorTag: a.ARN, lineage.PluginTag: a.Plugin, lineage.StageTag: lineage.Unguarded}
		if p.Guarded {
			tags[lineage.StageTag] = lineage.Guarded
		}
		if g.ARN == a.FormerDrain.ARN {
			tags[lineage.DrainerTag] = a.FormerDrain.Plugin
		}
		strangers.Delete(g.GroupRef)
		if err := account.Tag(ctx, g, tags); err != nil {
			return nil, err
		}
		maps.Copy(g.Tags, tags)
		old = append(old, g)
	}
	return old, nil
}

// drainUnguarded drains, here and now, the predecessors that nothing else would.
func (a *Arrival) drainUnguarded(ctx context.Context, h handover, client *kube.Client, old lineage.Family) error {
	home := h.successor.Cluster
	exposed := func(g cloud.Group) bool { return !a.predecessor(g).Guarded }
	// After an upgrade, the old Drain is deleted by the old plugin, which never sees today's settings.
	urgent := old.Filter(func(g cloud.Group) bool { return exposed(g) || g.Tags[lineage.DrainerTag] != a.Plugin })
	if here := urgent.In(home); len(here) > 0 {
		goal := drain.Empty
		if !slices.ContainsFunc(here, exposed) && !h.options.Force {
			goal = drain.Early
		}
		if err := h.empty(ctx, client, here, goal); err != nil {
			return err
		}
	}
	for _, g := range urgent {
		if g.Cluster != home {
			there, err := Site{Account: h.account, Cluster: g.Cluster}.Connect(ctx, h.options, nil)
			if err == nil {
				err = h.withoutSuccessor().empty(ctx, there, lineage.Family{g}, drain.Empty)
			}
			if err != nil {
				return err
			}
		}
		// One that is still being created cannot be tainted yet, so the next run must look again.
		if p := a.predecessor(g); !p.Guarded && (p.Stray || a.Retained) {
			a.Log.Warning(AbandonedWarning(g))
			if g.Status != ekstypes.NodegroupStatusCreating {
				if err := h.setStage(ctx, g, lineage.Abandoned); err != nil {
					return err
				}
			}
		}
	}
	if len(urgent.In(home)) < len(old.In(home)) {
		return nil // the drain that is still to come lifts the shield
	}
	return release(ctx, h.account, client, *h.successor)
}

func (a *Arrival) predecessor(g cloud.Group) lineage.Predecessor {
	return a.Predecessors[slices.IndexFunc(a.Predecessors, func(p lineage.Predecessor) bool { return p.ARN == g.ARN })]
}

// release takes our marks off a group that stays.
func release(ctx context.Context, account *cloud.Account, client *kube.Client, g cloud.Group) error {
	described, err := describe(ctx, account, g)
	if err == nil {
		err = drainer.New(ctx, client).Release(ctx, described)
	}
	if err != nil {
		return fmt.Errorf("taking the roll's marks off the nodes of %s: %w", g.Name, err)
	}
	if lineage.WasTornDown(g) {
		return account.Untag(ctx, g, lineage.TeardownTag)
	}
	return nil
}
