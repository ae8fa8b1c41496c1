package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// strictVariable makes a preview fail unless it expects the roll to go through.
const strictVariable = "EKSROLL_STRICT_PREVIEW"

var errStrictPreview = errors.New(strictVariable + " is set")

// preview says how a roll will go, if this run is the preview of one. newGroup is the engine's word, which counts before the plan's.
func preview(ctx context.Context, groups *nodeGroups, plan replace.Plan, newGroup bool) error {
	if !groups.Preview {
		return nil
	}
	plan.Resumes = plan.Resumes && !newGroup
	if !plan.Resumes && (!newGroup || !groups.Prior.HasGroup && !plan.Action.Replaces()) {
		if groups.Surveyed || groups.Skip || !groups.Prior.Exists() {
			groups.report.edit(func(d *report.Document) { d.Outcome, d.Cause, d.Groups.Old = report.NoRoll, nil, nil })
			return nil
		}
		return conclude(groups, plan, forecast{blind: true}) // a roll may be under way
	}
	f := foresee(ctx, groups, plan)
	lines := rollSummary(groups, plan, f.standing)
	if plan.Resumes {
		lines = resumeSummary(groups, plan, f.standing)
	}
	if !groups.Skip && !groups.Abort {
		lines = append(lines, report.Safeguards(f.standing, groups.settings.Soak, groups.settings.Rollback)...)
	}
	groups.log.inform(ctx, strings.Join(lines, "\n"))
	groups.log.warn(ctx, append(f.warnings, outlookWarnings(groups, plan)...)...)
	return cmp.Or(f.brokenGates, conclude(groups, plan, f))
}

// conclude puts a forecast in the report, and fails a strict preview that is not sure of the roll.
func conclude(groups *nodeGroups, plan replace.Plan, f forecast) error {
	if plan.Resumes && goesBack(groups) {
		f.refusals = append(f.refusals, "the update rolls back, and then fails")
	}
	outcome, others := report.WillRoll, []report.Obstacle(nil)
	switch {
	case f.blind:
		outcome = report.Unknown
	case len(f.refusals) > 0:
		outcome = report.WillStop
	case f.standing != nil:
		outcome = f.standing.Outcome(groups.settings.Force)
	}
	for _, refusal := range f.refusals {
		others = append(others, report.ErrorObstacle(string(groups.urn), refusal))
	}
	groups.report.edit(func(d *report.Document) { d.RecordPreview(outcome, f.standing, others) })
	switch strict, _ := strconv.ParseBool(os.Getenv(strictVariable)); {
	case !strict, outcome == report.WillRoll, plan.Resumes && goesBack(groups): // never stand in the way of a rollback
		return nil
	case outcome == report.WillStop:
		return fmt.Errorf("%w, and the roll would stop: see above", errStrictPreview)
	}
	return fmt.Errorf("%w, and this preview cannot tell how the roll would go: see above", errStrictPreview)
}

func goesBack(groups *nodeGroups) bool {
	return groups.Abort || groups.settings.Rollback && groups.progress().Milestone == lineage.RollingBack
}

func rollSummary(groups *nodeGroups, plan replace.Plan, forecast *report.Status) []string {
	reasons, outlook := plan.Reasons, plan.Replacement
	if len(reasons) == 0 {
		reasons = []string{"its replacement was asked for"}
	}
	lines := []string{fmt.Sprintf("%s will roll onto a new group: %s.", cmp.Or(groups.PriorGroup().Name, groups.Name), strings.Join(reasons, ", "))}
	if prefix := outlook.NamePrefix; prefix.IsString() && !prefix.Secret() {
		lines = append(lines, "  Name: "+prefix.AsString()+"<unique>")
	}
	if size, old := outlook.StartingSize, outlook.OldNodes; size.IsNumber() && !size.Secret() && !outlook.Weighted {
		peak := old + value.Number(size)
		if outlook.Waves != nil {
			peak = max(outlook.Waves.Peak(), old+outlook.Waves.Extra)
		}
		lines = append(lines, fmt.Sprintf("  Nodes: %d now, %d in the new group, %d at the peak.", old, value.Number(size), peak))
	}
	if w := outlook.Waves; w != nil {
		lines = append(lines, fmt.Sprintf("  Waves: %d, of up to %s. They need the IAM actions %s.", w.Count(), report.Count(w.Extra, "node"), strings.Join(cloud.ScalingActions(), ", ")))
	}
	if !groups.Skip {
		lines = append(lines, report.Pace(groups.settings.Pace(outlook.OldNodes), groups.pauseAfter(plan), forecast)...)
	}
	return lines
}

func resumeSummary(groups *nodeGroups, plan replace.Plan, forecast *report.Status) []string {
	live := groups.Live()
	phase, next := resumption(groups, plan, forecast)
	heading := fmt.Sprintf("The roll from %s onto %s is %s", strings.Join(groups.Family.Besides(live.GroupRef).Names(), " and "), live.Name, phase)
	if len(plan.Cause) > 0 {
		heading += " (" + strings.Join(plan.Cause, ", ") + ")"
	}
	lines := []string{heading + "."}
	if forecast != nil && forecast.NewGroup != "" && !goesBack(groups) {
		lines = append(lines, forecast.UnderWay()...)
	}
	return append(lines, "  The next `pulumi up` "+next+".")
}

// resumption says which phase a roll is in, and what the next update does.
func resumption(groups *nodeGroups, plan replace.Plan, forecast *report.Status) (phase, next string) {
	const deletes = "then deletes the old group"
	step := groups.progress().Milestone
	phase = cmp.Or(map[lineage.Milestone]string{lineage.Soaking: "soaking", lineage.RollingBack: "being rolled back", lineage.RolledBack: "rolled back"}[step], "unfinished")
	switch {
	case groups.Skip:
		return phase, "deletes the old group without a drain"
	case groups.Abort && step == lineage.RolledBack:
		return phase, "keeps the pods on the old nodes and fails, because of drain.abort"
	case groups.Abort:
		return phase, "moves the pods back to the old nodes and fails, because of drain.abort"
	case goesBack(groups):
		return phase, "moves the pods back to the old nodes, then fails"
	case groups.progress().Back():
		return phase, "tries the roll again"
	case forecast == nil:
		return phase, "goes on with it"
	case forecast.Unhealthy != "":
		return "waiting for the new nodes", "waits for them, drains the old ones, " + deletes
	case forecast.Paused:
		return "paused", "pauses again, unless drain.pauseAfter is raised or removed"
	case step == lineage.Soaking:
		return phase, "waits out the " + report.Brief(forecast.SoakLeft) + " that are left of the soak, " + deletes
	}
	phase, next = "in its drain", "drains the nodes that are left, "+deletes
	if pause := groups.pauseAfter(plan); pause != nil && *pause < forecast.OldNodes {
		next = "goes on until it has drained " + report.Count(*pause, "node") + " in all, then pauses"
	}
	return phase, next
}

func outlookWarnings(groups *nodeGroups, plan replace.Plan) (warnings []string) {
	if plan.Replacement.RoleChanges {
		warnings = append(warnings, "nodeRoleArn changes: pods that use the node's role get the new one's permissions as they move. "+
			"When the old group is deleted, self-managed nodes that share its role can lose their aws-auth entry.")
	}
	if !plan.Resumes && !groups.Skip && value.Plain(plan.Replacement.StartingSize) == 0.0 {
		warnings = append(warnings, "The new group starts with no node, so its image is never tried: drain.pauseAfter has no canary to pause on. "+
			"To try it first, set "+groups.Shape().Desired+" to 1 for this update.")
	}
	return warnings
}
