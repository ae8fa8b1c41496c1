package preview

import (
	"context"
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/survey"
)

// Check is a preview inside an update. It returns a *report.Refusal if the roll is sure to stop. What it cannot see refuses nothing.
func Check(ctx context.Context, c *survey.Component, plan replace.Plan, file *report.File, stack Stack) error {
	p := &preview{Component: c, Context: Context{Stack: stack}, plan: plan}
	if !p.mayBeRefused() {
		return nil
	}
	client, err := c.Connect(ctx)
	if err != nil {
		return err
	}
	p.lookAtLimits(ctx)
	if planned, template := p.readCluster(ctx, client); planned != nil {
		p.judge(ctx, client, *planned, template)
	}
	file.Edit(func(d *report.Document) { d.Forecast = p.forecast() })
	refusal := &report.Refusal{Shortages: p.shortages}
	if p.status != nil {
		refusal.Status = *p.status
	}
	if len(refusal.Shortages) == 0 && !refusal.Status.IsSureToStop() {
		return ctx.Err()
	}
	return refusal
}

// mayBeRefused is false while an earlier attempt has pods. They may be down there, and the next group may be their way back.
func (p *preview) mayBeRefused() bool {
	gone := p.Discarded
	if p.Preview {
		gone = p.Family.FailedAttempts()
	}
	standing := p.Family.Standing().Filter(func(g cloud.Group) bool { return !slices.Contains(gone.Names(), g.Name) })
	return !p.plan.Resumes && !p.plan.Shrinks && len(standing) == 1 && !p.plan.UndoesEdit && !p.Settings.Force
}

// patience is longer in an update, which needs the cluster's pods next anyway.
func (p *preview) patience() time.Duration {
	if p.Preview {
		return survey.PreviewBudget
	}
	return 30 * time.Second
}

// doubtWhatTheProgramMayMend is for the workloads that this very update may change to suit the new nodes, once those exist.
func (p *preview) doubtWhatTheProgramMayMend() {
	for i, b := range p.status.Blockers {
		if b.Cause == report.Misfit && p.Stack.Declares(b.Workload) {
			p.status.Blockers[i].Certain = false
		}
	}
	for i, h := range p.status.Barriers {
		if p.Stack.Declares(h.Subject) {
			p.status.Barriers[i].Certain = false
		}
	}
}
