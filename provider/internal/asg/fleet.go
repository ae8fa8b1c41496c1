// Package asg is the Fleet and the Journal of self-managed groups: plain Auto Scaling groups, of which EKS knows nothing.
package asg

import (
	"context"
	"errors"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

// Fleet is the Auto Scaling groups of one account.
type Fleet struct{ account *cloud.Account }

// NewFleet returns the groups that an account has.
func NewFleet(account *cloud.Account) *Fleet { return &Fleet{account} }

// Group says how a group stands now.
func (f *Fleet) Group(ctx context.Context, ref cloud.GroupRef) (cloud.Group, error) {
	return f.account.SelfManagedGroup(ctx, ref)
}

// Generations finds a family. See lineage.Trace.
//
// A group is found under whichever cluster it is asked for, and a tag may name the one that clusterName
// was before its correction. So the first that is known counts for all the groups of its region.
func (f *Fleet) Generations(ctx context.Context, owner string, known ...lineage.Member) (lineage.Family, error) {
	found, err := lineage.Trace(ctx, lineage.Source{Candidates: f.owned, Group: f.Group}, owner, known)
	var family lineage.Family
	for _, g := range found {
		if !slices.ContainsFunc(family, func(seen cloud.Group) bool { return seen.Name == g.Name && seen.Cluster.Region == g.Cluster.Region }) {
			family = append(family, g)
		}
	}
	return family, err
}

func (f *Fleet) owned(ctx context.Context, cluster cloud.ClusterRef, owner string) ([]cloud.Group, error) {
	return f.account.SelfManagedGroups(ctx, cluster, lineage.OwnerTag, owner)
}

// InCluster returns the groups that are tagged as a cluster's own, but for those behind its managed groups and some that are known.
func (f *Fleet) InCluster(ctx context.Context, cluster cloud.ClusterRef, known []string) lineage.Family {
	groups, _ := f.account.SelfManagedGroups(ctx, cluster, cloud.ClusterTag+cluster.Name, "owned")
	return lineage.Family(groups).Filter(func(g cloud.Group) bool { return g.Tags["eks:nodegroup-name"] == "" && !slices.Contains(known, g.Name) })
}

// AdmitRoll admits any: EKS's quota counts only managed groups.
func (*Fleet) AdmitRoll(context.Context, cloud.ClusterRef, string, lineage.Family, lineage.Family) (certain bool, err error) {
	return true, nil
}

// Capacity gives a group's live size in nodes, and its instances. Those of a warm pool count,
// because one whose user data does not wait joins the cluster, and ends with the group.
//
// It never returns cloud.ErrDenied, on which a roll would go by a label that these nodes lack.
func (f *Fleet) Capacity(ctx context.Context, g cloud.Group) (cloud.Capacity, error) {
	g, err := f.Group(ctx, g.GroupRef)
	var warm []string
	if g.HasWarmPool {
		warm, err = f.account.WarmInstances(ctx, g)
	}
	switch {
	case errors.Is(err, cloud.ErrNotFound):
		return cloud.Capacity{}, nil
	case errors.Is(err, cloud.ErrDenied):
		return cloud.Capacity{}, errors.New(err.Error())
	}
	g.Nodes.Instances = append(g.Nodes.Instances, warm...)
	return g.Nodes, err
}

// Trim lowers a group's size to the instances that it has.
func (f *Fleet) Trim(ctx context.Context, g cloud.Group) error {
	return f.unlessGone(ctx, g, f.account.Trim(ctx, g))
}

// Vacate has a group end all its instances, and reports whether they are gone.
func (f *Fleet) Vacate(ctx context.Context, g cloud.Group) (gone bool, err error) {
	return f.account.VacateScaling(ctx, g)
}

// Bound gives a group its bounds.
func (f *Fleet) Bound(ctx context.Context, g cloud.Group, least, most int) error {
	return f.account.BoundScaling(ctx, g, least, most)
}

// ResumeRebalancing undoes what Remove suspended.
func (f *Fleet) ResumeRebalancing(ctx context.Context, g cloud.Group) error {
	return f.account.ResumeRebalancing(ctx, g)
}

// TagScalingGroup sets and removes tags.
func (f *Fleet) TagScalingGroup(ctx context.Context, g cloud.Group, set map[string]string, remove []string) error {
	return f.unlessGone(ctx, g, f.account.TagAutoScalingGroups(ctx, g, set, remove))
}

// RoleLosesAccess is false: EKS maps no role for such a group, and so takes none away.
func (*Fleet) RoleLosesAccess(context.Context, lineage.Family) bool { return false }

// Delete has AWS begin to delete a group.
func (f *Fleet) Delete(ctx context.Context, g cloud.Group) error {
	return f.unlessGone(ctx, g, f.account.DeleteSelfManagedGroup(ctx, g.GroupRef))
}

// unlessGone drops the error of a request about a group that is gone, for which Auto Scaling has no code of its own.
func (f *Fleet) unlessGone(ctx context.Context, g cloud.Group, failure error) error {
	if failure == nil {
		return nil
	}
	if latest, err := f.Group(ctx, g.GroupRef); errors.Is(err, cloud.ErrNotFound) || latest.Deleting() {
		return nil
	}
	return failure
}
