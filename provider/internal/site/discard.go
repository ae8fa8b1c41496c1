package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drainer"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Discard has AWS delete one of the family's failed attempts, unless its nodes hold a pod
// that a drain would move. Pulumi's own deletion comes later, and does not mind.
func (s *Site) Discard(ctx context.Context, cluster *drainer.Drainer, owner string, family lineage.Family, failed cloud.Group, o drain.Options) error {
	described, err := roll.Describe(ctx, s, lineage.Family{failed})
	if err != nil {
		return err
	}
	if g := described[0]; g.InService > 0 && failed.Tags[lineage.ReplacesTag] == "" { // nothing has proven clusterName yet
		nodes, err := cluster.Nodes(ctx)
		if err != nil || !slices.ContainsFunc(nodes, func(n *corev1.Node) bool { return snapshot.GroupOf(n, g) == g.Name }) {
			return cmp.Or(err, errors.New("its instances are no nodes of this cluster, and may run pods in another"))
		}
	}
	if err := cluster.CordonVacant(ctx, described[0], failed.CreatedAt); err != nil {
		return err
	}
	if err := cluster.Withdraw(ctx, described[0], o); err != nil {
		return err
	}
	if err := cluster.CordonVacant(ctx, described[0], failed.CreatedAt); err != nil { // that may have taken minutes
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

// GiveUpInstances shrinks an attempt to nothing, unless its nodes hold a pod that a drain would move. It returns when they are gone.
func (s *Site) GiveUpInstances(ctx context.Context, cluster *drainer.Drainer, attempt cloud.Group) error {
	described, err := roll.Describe(ctx, s, lineage.Family{attempt})
	if err != nil {
		return err
	}
	if err := cluster.CordonVacant(ctx, described[0], attempt.CreatedAt); err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		latest, err := s.Group(ctx, attempt.GroupRef)
		if err != nil {
			return false, err
		}
		if gone, err := s.Vacate(ctx, latest); !gone || err != nil || !described[0].ByLabel {
			return gone, err
		}
		nodes, err := cluster.Nodes(ctx) // all that shows of the instances
		return !slices.ContainsFunc(nodes, func(n *corev1.Node) bool { return snapshot.GroupOf(n) == attempt.Name }), err
	})
}

// AwaitGone returns once AWS has finished deleting the groups.
func (s *Site) AwaitGone(ctx context.Context, groups lineage.Family) error {
	for _, g := range groups {
		err := wait.PollUntilContextCancel(ctx, 3*time.Second, true, func(ctx context.Context) (bool, error) {
			switch latest, err := s.Group(ctx, g.GroupRef); {
			case errors.Is(err, cloud.ErrNotFound):
				return true, nil
			case err == nil && !latest.Deleting():
				return false, fmt.Errorf("it is %s", latest.Condition())
			default:
				return false, err
			}
		})
		if err != nil {
			return fmt.Errorf("waiting for %s to delete %s: %w", g.Kind.Service(), g.Name, err)
		}
	}
	return nil
}
