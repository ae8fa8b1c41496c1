// Package preview tells how a roll would go, by asking AWS, the gates and the cluster. It writes to none of them.
// An update asks it too, before it creates a group.
package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/survey"
)

// strictVariable makes a preview fail unless it expects the roll to go through.
const strictVariable = "EKSROLL_STRICT_PREVIEW"

// ErrStrict is in the error of such a preview.
var ErrStrict = errors.New(strictVariable + " is set")

// preview is that of one component's roll.
type preview struct {
	*survey.Component
	Context
	plan replace.Plan
	findings
}

// Context is what a preview is told beside the plan.
type Context struct {
	// NewGroup is the engine's word, which counts before the plan's.
	NewGroup bool
	// Postponed is true when the plan is for a later update. Its forecast then fails no strict preview.
	Postponed bool
	// Earlier are the rolls that come first.
	Earlier []*Step
	Stack   Stack
}

// Stack is the rest of the program, as far as it bears on one component's roll.
type Stack interface {
	// GroupsToCome describes the nodes of the components that this run creates in the same cluster. It may wait a moment for them.
	GroupsToCome(context.Context) []*drain.NodeTemplate
	// Declares reports whether the stack's state has a workload, given as "Kind namespace/name".
	Declares(workload string) bool
}

// Tell says how a roll will go, if this run is the preview of one. The Step is nil if it is not.
func Tell(ctx context.Context, c *survey.Component, plan replace.Plan, file *report.File, run Context) (*Step, error) {
	if !c.Preview {
		return nil, nil
	}
	plan.Resumes, plan.Shrinks = plan.Resumes && !run.NewGroup, plan.Shrinks && !run.NewGroup
	p := &preview{Component: c, Context: run, plan: plan}
	if way := plan.Rollback; way != nil && way.Keeps {
		c.Log.Info(fmt.Sprintf("The next `pulumi up` moves the pods back to %s, which stays, and then deletes %s.", way.To.Name, way.From.Name))
		return nil, p.conclude(file)
	}
	if !plan.Resumes && !plan.Shrinks && (!run.NewGroup || !c.Prior.HasGroup && !plan.Action.Replaces()) {
		if c.Surveyed || c.Skip || !c.Prior.Exists() {
			file.Edit(func(d *report.Document) { d.Outcome, d.Cause, d.Groups.Old = report.NoRoll, nil, nil })
			return nil, nil
		}
		p.blind = true // a roll may be under way
		return nil, p.conclude(file)
	}
	if way := plan.Rollback; way.EndsRun() {
		c.Log.Info(endsWithRollback(*way))
		return nil, p.conclude(file)
	}
	p.look(ctx)
	c.Log.Info(strings.Join(p.summary(), "\n"))
	for _, warning := range append(p.warnings, p.replacementWarnings()...) {
		c.Log.Warning(warning)
	}
	return p.step(), cmp.Or(p.brokenGates, p.conclude(file))
}

// conclude puts the findings in the report, and fails a strict preview that is not sure of the roll.
func (p *preview) conclude(file *report.File) error {
	if p.rollsBack() {
		p.refusals = append(p.refusals, "the update rolls back, and then fails")
	}
	outcome := report.WillRoll
	switch {
	case p.blind:
		outcome = report.Unknown
	case len(p.refusals) > 0:
		outcome = report.WillStop
	case p.status != nil:
		outcome = p.status.Outcome(p.Settings.Force)
	}
	file.Edit(func(d *report.Document) { d.RecordPreview(outcome, p.status, p.refusals); d.Forecast = p.forecast() })

	switch strict, _ := strconv.ParseBool(os.Getenv(strictVariable)); {
	case !strict, p.Postponed, outcome == report.WillRoll, p.rollsBack(), p.plan.Rollback != nil: // never stand in the way of a rollback
		return nil
	case outcome == report.WillStop:
		return fmt.Errorf("%w, and the roll would stop: see above", ErrStrict)
	}
	return fmt.Errorf("%w, and this preview cannot tell how the roll would go: see above", ErrStrict)
}

func (p *preview) rollsBack() bool {
	if p.plan.Shrinks {
		progress := lineage.ShrinkOf(*p.Live())
		return progress.Successor == lineage.AtSize(p.plan.Resize.Size) && p.Settings.MustRollBack(progress)
	}
	return p.plan.Rollback.EndsRun() || p.plan.Resumes && p.Settings.MustRollBack(p.progress())
}

// reverts reports whether this run begins or resumes a roll that takes an edit back.
func (p *preview) reverts() bool {
	return p.plan.UndoesEdit || p.plan.Resumes && roll.Reverts(*p.Live(), p.older())
}

// pauseAfter is nil for a revert, which needs no canary.
func (p *preview) pauseAfter() *int {
	if p.reverts() {
		return nil
	}
	return p.Settings.PauseAfter
}

// older and progress are for a roll that this run resumes.
func (p *preview) older() lineage.Family { return p.Family.Besides(p.Live().GroupRef) }

func (p *preview) progress() lineage.Progress {
	return p.older().In(p.Live().Cluster).ProgressOnto(p.Live().Name)
}
