package site

import (
	"context"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drainer"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
)

// Discard has EKS delete one of the family's failed attempts, unless its nodes hold a pod
// that a drain would move. Pulumi's own deletion comes later, and does not mind.
func (s *Site) Discard(ctx context.Context, cluster *drainer.Drainer, owner string, family lineage.Family, failed cloud.Group) error {
	described, err := roll.Describe(ctx, s, lineage.Family{failed})
	if err != nil {
		return err
	}
	if err := cluster.CordonVacant(ctx, described[0], failed.CreatedAt); err != nil {
		return err
	}
	// An adopted group has no owner tag yet, and may be known only as the one that this replaces.
	if before, ok := lineage.MemberOf(failed.Tags[lineage.ReplacesTag]); ok {
		if g, ok := family.Find(before); ok {
			if err := s.Record(ctx, g, lineage.Entry{lineage.OwnerTag: owner}); err != nil {
				return err
			}
		}
	}
	return s.Delete(ctx, failed)
}
