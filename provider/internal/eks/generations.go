package eks

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

// Generations finds a family: the known groups, those in their clusters that carry
// the owner's tag, and those that any of them replaces.
func (f *Fleet) Generations(ctx context.Context, owner string, known ...lineage.Member) (lineage.Family, error) {
	wanted := slices.Clone(known)
	var clusters []cloud.ClusterRef
	var groups []cloud.Group
	var family lineage.Family
	for i := 0; i < len(wanted); i++ {
		member := wanted[i]
		if !slices.Contains(clusters, member.Cluster) {
			clusters = append(clusters, member.Cluster)
			found, err := f.describeCandidates(ctx, member.Cluster, owner)
			if err != nil {
				return nil, err
			}
			groups = append(groups, found...)
			for _, g := range found {
				if owner != "" && g.Tags[lineage.OwnerTag] == owner {
					wanted = append(wanted, lineage.Member{GroupRef: g.GroupRef, ARN: g.ARN})
				}
			}
		}
		if member.Name == "" {
			continue
		}
		g, ok := lineage.Family(groups).Find(member)
		if !ok {
			var err error
			if g, err = f.account.Group(ctx, member.GroupRef); errors.Is(err, cloud.ErrNotFound) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		_, seen := family.Find(member)
		takenOver := i >= len(known) && g.Tags[lineage.OwnerTag] != "" && g.Tags[lineage.OwnerTag] != owner
		if seen || takenOver || !member.Is(g) || g.Deleting() {
			continue
		}
		family = append(family, g)
		if before, ok := lineage.MemberOf(g.Tags[lineage.ReplacesTag]); ok && g.Tags[lineage.OwnerTag] == owner {
			wanted = append(wanted, before)
		}
	}
	return family, nil
}

func (f *Fleet) describeCandidates(ctx context.Context, cluster cloud.ClusterRef, owner string) ([]cloud.Group, error) {
	names, err := f.account.GroupNames(ctx, cluster)
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	return f.describeGroups(ctx, cluster, slices.DeleteFunc(names, func(name string) bool {
		other, ok := f.owners.Load(cloud.GroupRef{Cluster: cluster, Name: name})
		return ok && other != owner
	}))
}

// describeGroups leaves a zero Group for one that is gone, or that IAM hides.
func (f *Fleet) describeGroups(ctx context.Context, cluster cloud.ClusterRef, names []string) (lineage.Family, error) {
	groups := make(lineage.Family, len(names))
	describes, ctx := errgroup.WithContext(ctx)
	describes.SetLimit(4)
	for i, name := range names {
		ref := cloud.GroupRef{Cluster: cluster, Name: name}
		describes.Go(func() (err error) {
			if groups[i], err = f.account.Group(ctx, ref); err == nil {
				f.owners.Store(ref, groups[i].Tags[lineage.OwnerTag])
			}
			if errors.Is(err, cloud.ErrDenied) {
				return nil // not ours, or the IAM policy would cover it
			}
			return ignoreNotFound(err)
		})
	}
	return groups, describes.Wait()
}
