package provider

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/preview"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/survey"
)

func (r *run) report(component resource.URN) *report.File {
	return r.reports.Of(string(component), component.Name())
}

// openReport replaces the report of an earlier run, as soon as it is known what this one is.
func openReport(f *report.File, groups *survey.Component, plan replace.Plan) {
	f.Edit(func(d *report.Document) {
		d.Preview, d.Outcome, d.Message = groups.Preview, report.NoRoll, ""
		if !groups.Inputs.Get("clusterName").Secret() {
			d.Cluster = groups.Cluster().Name
		}
		if !plan.Action.Replaces() && !plan.Resumes && !plan.Shrinks {
			return
		}
		d.Outcome, d.Cause, d.Groups.Old = report.Rolling, plan.Cause, groups.Family.Standing().Names()
		d.Hooks = report.Uncalled(groups.Settings.Hooks)
		if live := groups.Live(); plan.Resumes {
			d.Groups.Old, d.Groups.New = groups.Family.Besides(live.GroupRef).Names(), live.Name
		}
		if groups.Preview {
			d.Outcome = report.Unknown
		}
	})
	if err := f.Err(); err != nil {
		groups.Log.Warning(fmt.Sprintf("%s must name a folder that can be written to, so there is no report: %v", report.FolderVariable, err))
	}
}

// noteFailure records Construct's error, unless a child or a preview has told the reason, and passes it on.
func noteFailure(f *report.File, dryRun bool, err error) error {
	if errors.Is(err, errWaits) {
		f.Edit(func(d *report.Document) { d.Postpone(report.Waiting, d.Cause, err.Error()) })
	} else if err != nil && !errors.Is(err, preview.ErrStrict) {
		f.Edit(func(d *report.Document) { d.Preview = dryRun; d.Fail(err) })
	}
	return err
}

// noteUnreached speaks for the components that a failure may keep the update from. One that is reached after all writes its own report.
func (pl *Plugin) noteUnreached(failed resource.URN) {
	for _, kind := range kinds() {
		for urn := range pl.stack.ofType(kind.component) {
			pl.run.report(urn).Edit(func(d *report.Document) {
				if _, reached := pl.run.links.Load(urn); !reached {
					d.Postpone(report.Waiting, nil, "the update stopped at "+failed.Name()+", before it came to this component")
				}
			})
		}
	}
}

// notePostponed tells why edits are left to a later update.
func notePostponed(f *report.File, groups *survey.Component, edits []string, wait postponement) {
	message := fmt.Sprintf("%s keeps its nodes for now, because %s. A later `pulumi up` applies this: %s.", groups.PriorGroup().Name, wait.why, strings.Join(edits, ", "))
	groups.Log.Warning(message)
	f.Edit(func(d *report.Document) { d.Postpone(wait.outcome, edits, message) })
}

// noteArrival records the end of the new Drain's work. That is the roll's too, if no old Drain is to follow.
func noteArrival(f *report.File, a *roll.Arrival, err error) {
	f.Edit(func(d *report.Document) {
		if self, ok := lineage.MemberOf(a.ARN); ok && a.Resize == nil && (len(a.Predecessors) > 0 || d.Outcome == report.Rolling) {
			d.Outcome, d.Groups.New = report.Rolling, self.Name
		}
		if err != nil {
			d.Fail(err)
		} else if d.Outcome == report.Rolling && !a.AwaitsOldDrain() {
			d.Finish()
		}
	})
}

// noteRetirement records the end of an old Drain's work.
func noteRetirement(f *report.File, err error) {
	f.Edit(func(d *report.Document) {
		if err != nil {
			d.Fail(err)
		} else if d.Outcome == report.Rolling {
			d.Finish()
		}
	})
}

// drainLog tells Pulumi, and keeps the report current.
type drainLog struct {
	diagnostics
	*report.File
}

// log shows messages under a resource.
func (r *run) log(urn resource.URN) diagnostics { return diagnostics{r.console, urn} }
