package prepare

import (
	"context"
	"fmt"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/survey"
)

// SendSizes has the AWS provider apply the planned group. If it sends a size with that, it must not be one that an autoscaler has passed.
func SendSizes(ctx context.Context, c *survey.Component, plan replace.Plan, apply func(replace.Group) error) error {
	noted := noteResize(ctx, c, plan)
	if plan.Sent == nil || c.Preview {
		return apply(plan.Group)
	}
	live, size, group := *c.Live(), plan.Sent.Size, plan.Group
	now, err := c.Site.Capacity(ctx, live)
	switch {
	case err != nil: // the survey has warned of that
		return apply(group)
	case now.Desired <= live.Desired:
	case now.Desired > plan.Sent.Max:
		return fmt.Errorf("%s has just grown to %d, which is past its new maximum. Run `pulumi up` again to shrink it", live.Name, now.Desired)
	case now.Desired > size:
		size, group = now.Desired, plan.GroupAtSize(now.Desired)
	}
	// Without the note, no later run would lift a hold that a kill -9 has left.
	if !c.Kind.Traits().SizeLags || !noted || size < now.Desired || size >= now.Max {
		return apply(group)
	}
	return c.Site.AWS.HoldSize(ctx, live, cloud.Hold{Size: size, Max: plan.Sent.Max, MaxOnError: now.Max}, func() error { return apply(group) })
}

// noteResize comes before a group is resized with no drain. Without the note, only a run that is cut short is worse off, so no failure stops this one.
func noteResize(ctx context.Context, c *survey.Component, plan replace.Plan) (noted bool) {
	return plan.ResizeToNote != nil && !c.Preview && c.Site.Record(ctx, plan.ResizeJournal, lineage.Resizing(*plan.ResizeToNote)) == nil
}

// ForgetResize comes once the Drain has put the declared sizes in state.
func ForgetResize(ctx context.Context, c *survey.Component, plan replace.Plan) {
	if c.Preview || c.Live() == nil {
		return
	}
	if _, noted := lineage.ResizeOf(plan.ResizeJournal); !noted && plan.ResizeToNote == nil && plan.Resize == nil {
		return
	}
	// A roll may have written its progress over the note.
	if g, err := c.Site.Group(ctx, plan.ResizeJournal.GroupRef); err == nil {
		if _, noted := lineage.ResizeOf(g); noted || plan.Resize != nil && lineage.HasBegunToShrink(g) {
			_ = c.Site.Erase(ctx, g, lineage.ProgressTag)
		}
	}
}
