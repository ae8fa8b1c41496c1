package lineage

import (
	"context"
	"errors"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// Source is where the groups of one kind are looked up.
type Source struct {
	// Candidates returns some of a cluster's groups, among them all that carry an owner's tag.
	Candidates func(ctx context.Context, cluster cloud.ClusterRef, owner string) ([]cloud.Group, error)
	Group      func(context.Context, cloud.GroupRef) (cloud.Group, error)
}

// Trace finds a family: the known groups, those in their clusters that carry
// the owner's tag, and those that any of them replaces.
func Trace(ctx context.Context, source Source, owner string, known []Member) (Family, error) {
	wanted := slices.Clone(known)
	var clusters []cloud.ClusterRef
	var groups []cloud.Group
	var family Family
	for i := 0; i < len(wanted); i++ {
		member := wanted[i]
		if !slices.Contains(clusters, member.Cluster) {
			clusters = append(clusters, member.Cluster)
			found, err := source.Candidates(ctx, member.Cluster, owner)
			if err != nil {
				return nil, err
			}
			groups = append(groups, found...)
			for _, g := range found {
				if owner != "" && g.Tags[OwnerTag] == owner {
					wanted = append(wanted, Member{GroupRef: g.GroupRef, ARN: g.ARN})
				}
			}
		}
		if member.Name == "" {
			continue
		}
		g, ok := Family(groups).Find(member)
		if !ok {
			var err error
			if g, err = source.Group(ctx, member.GroupRef); errors.Is(err, cloud.ErrNotFound) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		_, seen := family.Find(member)
		takenOver := i >= len(known) && g.Tags[OwnerTag] != "" && g.Tags[OwnerTag] != owner
		if seen || takenOver || !member.Is(g) || g.Deleting() {
			continue
		}
		family = append(family, g)
		if before, ok := MemberOf(g.Tags[ReplacesTag]); ok && g.Tags[OwnerTag] == owner {
			wanted = append(wanted, before)
		}
	}
	return family, nil
}
