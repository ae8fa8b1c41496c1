// Package eks is the Fleet and the Journal of managed node groups.
package eks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/smithy-go"

	"github.com/eksroll/pulumi-eksroll/provider/internal/blocking"
	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

// Fleet is the managed node groups of one account.
type Fleet struct {
	account *cloud.Account
	quota   *Quota
	// owners remembers whose each cloud.GroupRef is, so that a program with many
	// components describes each of a cluster's groups once, not once for each.
	owners sync.Map
	// census has the components, which are constructed side by side, find that out one at a time.
	census blocking.Mutex
	// scalingAnswers is true once Auto Scaling has answered, and scalingIsOutOfReach if it did not when first asked.
	scalingAnswers, scalingIsOutOfReach atomic.Bool
}

// NewFleet returns the groups that an account has. All the fleets of a run share one quota.
func NewFleet(account *cloud.Account, quota *Quota) *Fleet {
	return &Fleet{account: account, quota: quota}
}

// Group says how a group stands now.
func (f *Fleet) Group(ctx context.Context, ref cloud.GroupRef) (cloud.Group, error) {
	return f.account.Group(ctx, ref)
}

// firstAnswerTimeout is short because a private network may have no route to Auto Scaling.
const firstAnswerTimeout = 10 * time.Second

// errNoRoute counts as a denial, which a roll can do without. A service that has answered once is not let off so.
var errNoRoute = fmt.Errorf("%w autoscaling:DescribeAutoScalingGroups, and a route to Auto Scaling, which does not answer", cloud.ErrDenied)

// Capacity gives a group's live size and its instances.
func (f *Fleet) Capacity(ctx context.Context, g cloud.Group) (cloud.Capacity, error) {
	switch {
	case f.scalingAnswers.Load() || len(g.AutoScalingGroups) == 0:
		return f.account.Capacity(ctx, g)
	case f.scalingIsOutOfReach.Load():
		return cloud.Capacity{}, errNoRoute
	}
	asking, cancel := context.WithTimeout(ctx, firstAnswerTimeout)
	defer cancel()
	capacity, err := f.account.Capacity(asking, g)
	if err == nil || errors.As(err, new(smithy.APIError)) {
		f.scalingAnswers.Store(true)
	} else if ctx.Err() == nil {
		f.scalingIsOutOfReach.Store(true)
		err = errNoRoute
	}
	return capacity, err
}

// Taint puts a taint on a group's nodes, and on any that join later. It
// reports busy, and does nothing, while EKS is making another change.
func (f *Fleet) Taint(ctx context.Context, g cloud.Group, key string) (busy bool, err error) {
	err = ignoreNotFound(f.account.Taint(ctx, g, key))
	if errors.As(err, new(*ekstypes.ResourceInUseException)) {
		return true, nil
	}
	return false, err
}

// Untaint undoes Taint. Expect cloud.ErrDegraded.
func (f *Fleet) Untaint(ctx context.Context, g cloud.Group, key string) error {
	if !mayTakeChanges(g) || !slices.Contains(g.TaintKeys, key) {
		return nil
	}
	return f.account.Untaint(ctx, g, key)
}

func mayTakeChanges(g cloud.Group) bool { return g.Active() || g.Degraded() }

// ResumeRebalancing undoes what Remove suspended.
func (f *Fleet) ResumeRebalancing(ctx context.Context, g cloud.Group) error {
	if f.scalingIsOutOfReach.Load() {
		return errNoRoute
	}
	return f.account.ResumeRebalancing(ctx, g)
}

// ResumeHealing has nothing to do: EKS's groups go by no load balancer.
func (*Fleet) ResumeHealing(context.Context, cloud.Group) (resumed bool, err error) { return true, nil }

// HideFromAutoscaler takes off the tags by which the cluster autoscaler finds a group.
func (f *Fleet) HideFromAutoscaler(ctx context.Context, g cloud.Group) error {
	if f.scalingIsOutOfReach.Load() {
		return errNoRoute
	}
	return f.TagScalingGroup(ctx, g, nil, slices.Sorted(maps.Keys(discoveryTags(g))))
}

// ShowToAutoscaler undoes HideFromAutoscaler.
func (f *Fleet) ShowToAutoscaler(ctx context.Context, g cloud.Group) error {
	if f.scalingIsOutOfReach.Load() {
		return errNoRoute
	}
	return f.TagScalingGroup(ctx, g, discoveryTags(g), nil)
}

// discoveryTags are those that EKS gives every group's Auto Scaling group.
func discoveryTags(g cloud.Group) map[string]string {
	return map[string]string{"k8s.io/cluster-autoscaler/enabled": "true", "k8s.io/cluster-autoscaler/" + g.Cluster.Name: "owned"}
}

// TagScalingGroup sets and removes tags on the Auto Scaling group behind a group.
func (f *Fleet) TagScalingGroup(ctx context.Context, g cloud.Group, set map[string]string, remove []string) error {
	return f.account.TagAutoScalingGroups(ctx, g, set, remove)
}

// RoleLosesAccess reports whether these are the last managed groups with their node role, which
// EKS then takes out of aws-auth. If EKS will not say, it is true.
func (f *Fleet) RoleLosesAccess(ctx context.Context, going lineage.Family) bool {
	cluster, role := going[0].Cluster, going[0].NodeRole
	names, _ := f.account.GroupNames(ctx, cluster)
	others, _ := f.describeGroups(ctx, cluster, slices.DeleteFunc(names, func(name string) bool { return slices.Contains(going.Names(), name) }))
	return !slices.ContainsFunc(others, func(g cloud.Group) bool { return g.NodeRole == role && !g.Deleting() && !lineage.WasTornDown(g) })
}

// Delete has EKS begin to delete a group.
func (f *Fleet) Delete(ctx context.Context, g cloud.Group) error {
	return ignoreNotFound(f.account.DeleteGroup(ctx, g.GroupRef))
}

func ignoreNotFound(err error) error {
	if errors.Is(err, cloud.ErrNotFound) {
		return nil
	}
	return err
}
