package drainer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

// resize removes and adds the instances that a plan asks for, and reports whether it has. It
// decides anew on fresh answers first, since a termination cannot be taken back.
func (r *loop) resize(ctx context.Context, plan *drain.Plan) bool {
	wanted := func() bool { return len(plan.Remove) > 0 || plan.Grow > 0 }
	request := func() string { return fmt.Sprint(plan.Remove, plan.Grow) }
	// One that has failed, or that AWS has yet to show, is not repeated at once.
	if wanted() && (!time.Now().Before(r.resizeAt) || r.resizeErr == nil && request() != r.resized) {
		r.refresh(ctx)
		*plan = r.act(ctx)
		if !wanted() {
			return false
		}
		r.resizeErr, r.resizeAt = r.applySizes(ctx, *plan), time.Now().Add(confirmInterval)
		r.resized = request()
		r.learn(r.observe(ctx))
		if r.resizeErr == nil {
			return true
		}
	}
	if wanted() {
		plan.Recheck = r.resizeAt
		if r.resizeErr != nil {
			plan.Blockers = append(plan.Blockers, report.Blocker{Subject: "the next wave", Cause: report.Unanswered, Reason: r.resizeErr.Error()})
		}
	}
	return false
}

func (r *loop) applySizes(ctx context.Context, plan drain.Plan) error {
	if plan.Grow > 0 {
		r.log.Info(report.Growing(r.roll.New.Name, plan.Grow, r.roll.Size))
		return r.outside.Grow(ctx, plan.Grow)
	}
	if err := r.lease.write(ctx); err != nil { // the turns go with their nodes
		return err
	}
	if err := r.checkRemovals(ctx, plan); err != nil {
		return err
	}
	instances := map[string][]string{}
	for _, removal := range plan.Remove {
		instances[removal.Group] = append(instances[removal.Group], removal.Instance)
	}
	for _, group := range slices.Sorted(maps.Keys(instances)) {
		if err := r.outside.Remove(ctx, group, instances[group]); err != nil {
			return err
		}
	}
	for _, removal := range plan.Remove {
		r.log.Info(report.Removed(removal.Node, removal.Instance))
	}
	return nil
}
