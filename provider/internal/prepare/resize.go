package prepare

import (
	"context"

	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/survey"
)

// NoteResize comes before a group is resized with no drain. Without the note, only a run that is cut short is worse off, so no failure stops this one.
func NoteResize(ctx context.Context, c *survey.Component, plan replace.Plan) {
	if plan.ResizeToNote != nil && !c.Preview {
		_ = c.Site.Record(ctx, plan.ResizeJournal, lineage.Resizing(*plan.ResizeToNote))
	}
}

// ForgetResize comes once the Drain has put the declared sizes in state.
func ForgetResize(ctx context.Context, c *survey.Component, plan replace.Plan) {
	if c.Preview || c.Live() == nil {
		return
	}
	if _, noted := lineage.ResizeOf(plan.ResizeJournal); !noted && plan.ResizeToNote == nil {
		return
	}
	// A roll may have written its progress over the note.
	if g, err := c.Site.Group(ctx, plan.ResizeJournal.GroupRef); err == nil {
		if _, noted := lineage.ResizeOf(g); noted {
			_ = c.Site.Erase(ctx, g, lineage.ProgressTag)
		}
	}
}
