// Package roll carries a node group from one generation to the next: it keeps
// the record of a roll in EKS, and runs the drain at the right moments.
//
// The record is a few tags, because Pulumi shows a provider nothing of a
// resource that awaits deletion.
package roll

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

// strangers remembers which groups belong to whom, so that a program with many
// components describes each of a cluster's groups once, not once for each.
var strangers sync.Map // cloud.GroupRef to owner

// Survey finds a family: the known groups, those in their clusters that carry
// the owner's tag, and those that any of them replaces.
func Survey(ctx context.Context, account *cloud.Account, owner string, known ...lineage.Member) (lineage.Family, error) {
	wanted := slices.Clone(known)
	var clusters []cloud.ClusterRef
	var groups []cloud.Group
	var family lineage.Family
	for i := 0; i < len(wanted); i++ {
		member := wanted[i]
		if !slices.Contains(clusters, member.Cluster) {
			clusters = append(clusters, member.Cluster)
			found, err := describeCandidates(ctx, account, member.Cluster, owner)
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
			if g, err = account.Group(ctx, member.GroupRef); errors.Is(err, cloud.ErrNotFound) {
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

func describeCandidates(ctx context.Context, account *cloud.Account, cluster cloud.ClusterRef, owner string) ([]cloud.Group, error) {
	names, err := account.GroupNames(ctx, cluster)
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	return describeGroups(ctx, account, cluster, slices.DeleteFunc(names, func(name string) bool {
		other, ok := strangers.Load(cloud.GroupRef{Cluster: cluster, Name: name})
		return ok && other != owner
	}))
}

// describeGroups leaves a zero Group for one that is gone, or that IAM hides.
func describeGroups(ctx context.Context, account *cloud.Account, cluster cloud.ClusterRef, names []string) (lineage.Family, error) {
	groups := make(lineage.Family, len(names))
	describes, ctx := errgroup.WithContext(ctx)
	describes.SetLimit(4)
	for i, name := range names {
		ref := cloud.GroupRef{Cluster: cluster, Name: name}
		describes.Go(func() (err error) {
			if groups[i], err = account.Group(ctx, ref); err == nil {
				strangers.Store(ref, groups[i].Tags[lineage.OwnerTag])
			}
			if errors.Is(err, cloud.ErrDenied) {
				return nil // not ours, or the IAM policy would cover it
			}
			return ignoreNotFound(err)
		})
	}
	return groups, describes.Wait()
}

// Unguard records that a group can no longer count on its Drain. Call it before
// asking Pulumi to replace that Drain: if --target leaves the Drain out, Pulumi
// moves it ahead of the group in state, and later deletes both at once. The new
// Drain's Create, by running at all, shows that this did not happen, and restores the guard.
func Unguard(ctx context.Context, account *cloud.Account, owner string, g cloud.Group) error {
	strangers.Delete(g.GroupRef)
	return ignoreNotFound(account.Tag(ctx, g, map[string]string{lineage.OwnerTag: owner, lineage.StageTag: lineage.Unguarded}))
}

// own gives a group the owner's tag, by which Survey finds it.
func own(ctx context.Context, account *cloud.Account, owner string, g cloud.Group) error {
	strangers.Delete(g.GroupRef)
	return ignoreNotFound(account.Tag(ctx, g, map[string]string{lineage.OwnerTag: owner}))
}

func ignoreNotFound(err error) error {
	if errors.Is(err, cloud.ErrNotFound) {
		return nil
	}
	return err
}
