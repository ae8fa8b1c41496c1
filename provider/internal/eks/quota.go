package eks

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/blocking"
	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

// slotsPerRoll counts the old group, the new one, and one to revert onto.
const slotsPerRoll = 3

// Quota shares out the node group quota among the rolls of one run. The zero value is ready for use.
type Quota struct {
	mu blocking.Mutex
	// admitted holds the groups that each roll of this run began with. EKS may not show these rolls yet.
	admitted map[cloud.ClusterRef]rolls
}

// rolls holds the names of each rolling component's groups, by owner.
type rolls map[string][]string

// AdmitRoll fails when a roll could not be finished or undone for want of node groups, or would
// leave another without the room for that. The groups that are leaving count as gone.
// certain is false when the quota could not be read, and the default was assumed.
func (f *Fleet) AdmitRoll(ctx context.Context, cluster cloud.ClusterRef, owner string, family, leaving lineage.Family) (certain bool, err error) {
	quota, err := f.account.GroupQuota(ctx, cluster.Region)
	certain = err == nil
	if !certain {
		quota = cloud.DefaultGroupQuota
	}
	q := f.quota
	q.mu.Lock()
	defer q.mu.Unlock()
	names, err := f.account.GroupNames(ctx, cluster)
	if err != nil {
		return false, ignoreNotFound(err)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(leaving.Names(), name) })
	mine := family.In(cluster).Standing()
	u := usage{cluster: cluster.Name, quota: quota, used: len(names), underWay: len(mine) > 1 || slices.ContainsFunc(mine, cloud.Group.Failed)}
	u.failed = slices.DeleteFunc(mine.FailedAttempts().Names(), func(name string) bool { return !slices.Contains(names, name) })

	// Each group is a request, so they are described only when other rolls could make the difference.
	if mostReserved := len(names)/2 + slotsPerRoll*len(q.admitted[cluster]); !u.underWay && u.free()-mostReserved < 2 {
		groups, err := f.describeGroups(ctx, cluster, names)
		if err != nil {
			return false, err
		}
		u.reserved = reservedSlots(groups, q.admitted[cluster], mine)
	}
	err = u.check()
	if u.free() < 0 && !certain {
		err = nil // the quota has evidently been raised
	}
	if err == nil || !certain {
		if q.admitted == nil {
			q.admitted = map[cloud.ClusterRef]rolls{}
		}
		if q.admitted[cluster] == nil {
			q.admitted[cluster] = rolls{}
		}
		q.admitted[cluster][owner] = mine.Names()
	}
	return certain, err
}

// reservedSlots counts the groups that the rolls of other components may yet need.
func reservedSlots(groups lineage.Family, admitted rolls, mine lineage.Family) (slots int) {
	all := rolls{}
	for owner, names := range admitted {
		all[owner] = slices.Clone(names)
	}
	for _, g := range groups.Standing() {
		if owner := g.Tags[lineage.OwnerTag]; owner != "" {
			all[owner] = append(all[owner], g.Name)
			before, _ := lineage.MemberOf(g.Tags[lineage.ReplacesTag])
			if adopted, ok := groups.Standing().Find(before); ok && before.Name != "" {
				all[owner] = append(all[owner], adopted.Name)
			}
		}
	}
	for owner, names := range all {
		slices.Sort(names)
		names = slices.Compact(names)
		_, rolling := admitted[owner]
		ours := slices.ContainsFunc(mine, func(g cloud.Group) bool { return slices.Contains(names, g.Name) })
		if (rolling || len(names) > 1) && !ours {
			slots += max(0, slotsPerRoll-len(names))
		}
	}
	return slots
}

// usage is a cluster's quota as one roll sees it.
type usage struct {
	cluster               string
	quota, used, reserved int
	// underWay is true for a retry or a revert, which may take any slot that is free.
	underWay bool
	failed   []string
}

func (u usage) free() int { return u.quota - u.used }

func (u usage) check() error {
	has := fmt.Sprintf("cluster %s has %d of the %d node groups that its quota allows", u.cluster, u.used, u.quota)
	switch {
	case u.underWay && u.free() >= 1, u.free()-u.reserved >= 2:
		return nil
	case u.underWay && len(u.failed) > 0:
		return fmt.Errorf("%s, and this attempt needs one more. Move any pods off %s, which failed, "+
			"delete it in EKS and run `pulumi up --refresh`, or raise the quota L-6D54EA21", has, strings.Join(u.failed, " or "))
	case u.underWay:
		return fmt.Errorf("%s, and this attempt needs one more. This component's groups may all hold pods, so keep them. "+
			"Raise the quota L-6D54EA21, or take this edit back and let the roll end first", has)
	case u.free() >= 2:
		return fmt.Errorf("%s, and other rolls need %d more. A roll needs two free: one for the new group and one to revert onto. "+
			"Take this edit back until they have ended, or raise the quota L-6D54EA21", has, u.reserved)
	default:
		return fmt.Errorf("%s. A roll needs two free: one for the new group and one to revert onto. "+
			"Delete a group that is not in use, or raise the quota L-6D54EA21", has)
	}
}
