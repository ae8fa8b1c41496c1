package roll

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

// mayBeDestroy is true in a run that has declared no component. Pulumi tells a provider no more than that.
func (r *Retirement) mayBeDestroy() bool { return !r.HasProgram }

// whoStays goes by the program. With none, every eksroll group of the stack is leaving. A group that cannot be read is taken to stay.
func (s *retiring) whoStays(ctx context.Context) *drain.Teardown {
	r, teardown := s.retirement, &drain.Teardown{}
	for _, arn := range slices.Sorted(slices.Values(r.Declared)) {
		if member, ok := lineage.MemberOf(arn); ok && sameCluster(arn, r.ARN) {
			teardown.Kept = append(teardown.Kept, member.Name)
		}
	}
	if !r.mayBeDestroy() {
		return teardown
	}
	found := []string{r.Owner}
	for _, kind := range []cloud.Kind{cloud.Managed, cloud.SelfManaged} {
		world, err := s.coordinator.Open(ctx, r.Access.AWS, kind)
		if err != nil {
			continue
		}
		groups := world.InCluster(ctx, s.route.Cluster, s.old.Names())
		for _, g := range groups {
			found = append(found, g.Tags[lineage.OwnerTag])
		}
		for _, owner := range r.Stack.Owners {
			if kind == cloud.SelfManaged && !slices.Contains(found, owner) { // its nodes may have joined without the cluster's tag
				family, _ := world.Generations(ctx, owner, lineage.AnyIn(s.route.Cluster))
				groups = append(groups, family...)
			}
		}
		for _, g := range groups {
			if !r.Stack.Includes(r.Owner, g) {
				continue
			}
			teardown.AlsoLeaving = append(teardown.AlsoLeaving, g.Name)
			if before, ok := lineage.MemberOf(g.Tags[lineage.ReplacesTag]); ok && !slices.Contains(s.old.Names(), before.Name) {
				teardown.AlsoLeaving = append(teardown.AlsoLeaving, before.Name) // an adopted one has no owner yet
			}
			capacity, _ := world.Capacity(ctx, g) // without it, the nodes' labels tell
			teardown.AlsoLeavingInstances = append(teardown.AlsoLeavingInstances, capacity.Instances...)
		}
	}
	return teardown
}

// awaitPendingRolls first drains the rolls that this run has begun in the cluster. Otherwise the pods of a
// teardown could land on their new nodes, past a canary, a gate or a soak.
func (s *retiring) awaitPendingRolls(ctx context.Context) error {
	var rolls []*arriving
	for _, pending := range s.coordinator.pending.Range {
		if other := pending.(*arriving); other.route.Cluster == s.route.Cluster {
			rolls = append(rolls, other)
		}
	}
	slices.SortFunc(rolls, func(a, b *arriving) int { return strings.Compare(a.own.Name, b.own.Name) })
	for _, other := range rolls {
		if err := other.drainNow(ctx, s.locks); err != nil {
			return fmt.Errorf("%s stays for now, because its pods could land on the new nodes of %s: %w", s.old[0].Name, other.own.Name, err)
		}
	}
	return nil
}

// drainNow does not stand in for the roll's old Drain, which has yet to make its own last check.
func (s *arriving) drainNow(ctx context.Context, locks *locks) error {
	shared := s.lockShared()
	defer shared.Unlock()
	if shared.over {
		return shared.err
	}
	roll := s.handover
	roll.locks = locks
	if shared.err = roll.resume(ctx, shared); shared.err != nil {
		shared.over = true
		s.coordinator.afterRoll(ctx, s.owner, shared.err)
		s.arrival.Failed(shared.err)
	}
	return shared.err
}
