package eks

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

// Generations finds a family. See lineage.Trace.
func (f *Fleet) Generations(ctx context.Context, owner string, known ...lineage.Member) (lineage.Family, error) {
	return lineage.Trace(ctx, lineage.Source{Candidates: f.describeCandidates, Group: f.Group}, owner, known)
}

func (f *Fleet) describeCandidates(ctx context.Context, cluster cloud.ClusterRef, owner string) ([]cloud.Group, error) {
	names, err := f.account.GroupNames(ctx, cluster)
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	ownerOf := func(name string) (any, bool) { return f.owners.Load(cloud.GroupRef{Cluster: cluster, Name: name}) }
	f.census.Lock()
	unknown := slices.DeleteFunc(slices.Clone(names), func(name string) bool { _, known := ownerOf(name); return known })
	described, err := f.describeGroups(ctx, cluster, unknown)
	f.census.Unlock()
	if err != nil {
		return nil, err
	}
	owned, err := f.describeGroups(ctx, cluster, slices.DeleteFunc(names, func(name string) bool {
		other, known := ownerOf(name)
		return known && other != owner || slices.Contains(unknown, name)
	}))
	return append(described, owned...), err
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
				f.owners.Store(ref, nil)
				return nil // not ours, or the IAM policy would cover it
			}
			return ignoreNotFound(err)
		})
	}
	return groups, describes.Wait()
}

// InCluster describes a cluster's groups, but for some that are known.
func (f *Fleet) InCluster(ctx context.Context, cluster cloud.ClusterRef, known []string) lineage.Family {
	names, _ := f.account.GroupNames(ctx, cluster)
	groups, _ := f.describeGroups(ctx, cluster, slices.DeleteFunc(names, func(name string) bool { return slices.Contains(known, name) }))
	return groups.Filter(func(g cloud.Group) bool { return g.Name != "" })
}
