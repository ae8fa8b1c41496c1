package preview

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

func (p *preview) summary() (lines []string) {
	switch {
	case p.plan.Shrinks:
		lines = p.shrinkSummary()
	case p.plan.Resumes:
		lines = p.resumeSummary()
	default:
		lines = p.rollSummary()
	}
	if !p.Skip && !p.Settings.Abort {
		lines = append(lines, report.Safeguards(p.status, p.Settings.Soak, !p.Settings.NoRollback)...)
	}
	if !p.Skip {
		lines = append(lines, report.Hooks(p.Settings.Hooks)...)
	}
	if forecast := p.forecast(); forecast != nil {
		lines = append(lines, forecast.Lines()...)
	}
	if len(p.Earlier) > 0 {
		lines = append(lines, "  After: "+p.Earlier[len(p.Earlier)-1].name+".")
	}
	return lines
}

// forecast is nil if the cluster was not looked at, or the update would not go forward.
func (p *preview) forecast() *report.Forecast {
	if p.status == nil || p.rollsBack() {
		return nil
	}
	peak, extra := 0, p.step().extra
	if extra > 0 || p.plan.Replacement.Course().HasNoSpare() {
		peak = p.plan.Replacement.OldNodes + extra
	}
	return report.NewForecast(p.status.TimeLeft, peak, extra)
}

func (p *preview) paceSummary(nodes int) []string {
	roll := drain.Roll{Options: p.Settings.Options, Course: p.plan.Replacement.Course()}
	return report.Pace(roll.Pace(nodes), roll.Ramps(), p.pauseAfter(), p.status)
}

func (p *preview) rollSummary() []string {
	reasons, r := p.plan.Reasons, p.plan.Replacement
	if len(reasons) == 0 {
		reasons = []string{"its replacement was asked for"}
	}
	lines := []string{fmt.Sprintf("%s will roll onto a new group: %s.", cmp.Or(p.PriorGroup().Name, p.Name), strings.Join(reasons, ", "))}
	if way := p.plan.Rollback; way != nil {
		lines = append(lines, fmt.Sprintf("  First: the pods go back to %s, and %s gives up its instances.", way.To.Name, way.From.Name))
	}
	if prefix := r.NamePrefix; prefix.IsString() && !prefix.Secret() {
		lines = append(lines, "  Name: "+prefix.AsString()+"<unique>")
	}
	if r.StartingSize.IsNumber() && !r.StartingSize.Secret() && !r.Weighted {
		size := value.Number(r.StartingSize)
		lines = append(lines, fmt.Sprintf("  Nodes: %d now, %d in the new group, %d at the peak.", r.OldNodes, size, r.Course().Peak(r.OldNodes, size)))
	}
	if r.Versions != "" {
		lines = append(lines, "  "+r.Versions)
	}
	lines = append(lines, wavesSummary(r.Course())...)
	if !p.Skip {
		lines = append(lines, p.paceSummary(r.OldNodes)...)
	}
	return lines
}

func wavesSummary(course drain.Course) []string {
	needs := "They need the IAM actions " + strings.Join(cloud.ScalingActions(), ", ") + "."
	switch {
	case course.HasNoSpare():
		return []string{"  Waves: with no spare node, so each old node ends before its replacement is launched. " + needs}
	case course.InWaves():
		return []string{fmt.Sprintf("  Waves: %d, of up to %s. %s", course.Waves(1), report.Count(course.Limit.Extra, "node"), needs)}
	}
	return nil
}

func (p *preview) shrinkSummary() []string {
	lines := []string{fmt.Sprintf("%s will shrink: %s.", p.Live().Name, strings.Join(p.plan.Cause, ", "))}
	if p.rollsBack() {
		return append(lines, "  The next `pulumi up` keeps its nodes and fails, because that is being taken back. "+report.RetryVariable+"=1, without drain.abort, tries again.")
	}
	if p.status != nil && len(p.status.NodesLeft) > 0 {
		lines = append(lines, "  Nodes to drain and end, as the cluster stands: "+strings.Join(p.status.NodesLeft, ", ")+".")
	}
	return append(lines, p.paceSummary(p.Live().Desired-p.plan.Resize.Size)...)
}

func (p *preview) resumeSummary() []string {
	phase, next := p.resumption()
	heading := fmt.Sprintf("The roll from %s onto %s is %s", strings.Join(p.older().Names(), " and "), p.Live().Name, phase)
	if len(p.plan.Cause) > 0 {
		heading += " (" + strings.Join(p.plan.Cause, ", ") + ")"
	}
	lines := []string{heading + "."}
	if p.status != nil && p.status.NewGroup != "" && !p.rollsBack() {
		lines = append(lines, p.status.UnderWay()...)
	}
	return append(lines, "  The next `pulumi up` "+next+".")
}

// resumption says which phase a roll is in, and what the next update does.
func (p *preview) resumption() (phase, next string) {
	const deletes = "then deletes the old group"
	progress := p.progress()
	phases := map[lineage.Milestone]string{lineage.Soaking: "soaking", lineage.RollingBack: "being rolled back", lineage.RolledBack: "rolled back"}
	phase = cmp.Or(phases[progress.Milestone], "unfinished")
	switch {
	case p.Skip:
		return phase, "deletes the old group without a drain"
	case p.Settings.Abort && progress.Milestone == lineage.RolledBack:
		return phase, "keeps the pods on the old nodes and fails, because of drain.abort"
	case p.Settings.Abort:
		return phase, "moves the pods back to the old nodes and fails, because of drain.abort"
	case p.rollsBack() && progress.Milestone == lineage.RolledBack:
		return phase, "keeps the pods on the old nodes and fails, unless " + report.RetryVariable + "=1 is set"
	case p.rollsBack():
		return phase, "moves the pods back to the old nodes, then fails"
	case progress.Back():
		return phase, "tries the roll again"
	case p.status == nil:
		return phase, "goes on with it"
	}
	if h, ok := p.status.Barriers.Find(func(h report.Barrier) bool { return h.Wording.Phase != "" }); ok {
		return h.Wording.Phase, h.Wording.Next
	}
	if progress.Milestone == lineage.Soaking {
		return phase, "waits out the " + report.Brief(p.status.SoakLeft()) + " that are left of the soak, " + deletes
	}
	if pause := p.pauseAfter(); pause != nil && *pause < p.status.OldNodes {
		return "in its drain", "goes on until it has drained " + report.Count(*pause, "node") + " in all, then pauses"
	}
	return "in its drain", "drains the nodes that are left, " + deletes
}

func (p *preview) replacementWarnings() (warnings []string) {
	if p.plan.Replacement.RoleChanges {
		warnings = append(warnings, "nodeRoleArn changes: pods that use the node's role get the new one's permissions as they move. "+
			"When the old group is deleted, self-managed nodes that share its role can lose their aws-auth entry.")
	}
	if !p.plan.Resumes && !p.plan.Shrinks && !p.Skip && value.Plain(p.plan.Replacement.StartingSize) == 0.0 {
		warnings = append(warnings, "The new group starts with no node, so its image is never tried: drain.pauseAfter has no canary to pause on. "+
			"To try it first, set "+p.Shape().Desired+" to 1 for this update.")
	}
	return warnings
}

func endsWithRollback(way replace.Rollback) string {
	because := "because of drain.abort"
	if !way.Aborts {
		because = "because " + way.Inexact + ". It prints the steps that keep " + way.To.Name
	}
	return fmt.Sprintf("The next `pulumi up` moves the pods back to %s and fails. It makes no group, %s.", way.To.Name, because)
}
