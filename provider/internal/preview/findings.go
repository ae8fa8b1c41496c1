package preview

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/advice"
	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drainer"
	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
	"github.com/eksroll/pulumi-eksroll/provider/internal/survey"
)

// findings are what a preview has found out about a roll.
type findings struct {
	// status is nil if the cluster was not looked at.
	status       *report.Status
	clusterNodes int
	warnings     []string
	// refusals would keep the roll from beginning, and blind is true if it is not known whether they would.
	refusals []string
	blind    bool
	// shortages are those of the refusals that AWS's limits give.
	shortages []string
	// brokenGates fails the preview.
	brokenGates error
}

func (f *findings) warn(warning string) { f.warnings = append(f.warnings, warning) }

func (f *findings) cannotTell(why string) { f.blind, f.warnings = true, append(f.warnings, why) }

func (f *findings) refuse(when string, err error) {
	f.warn("This would stop the roll " + when + ": " + err.Error())
	f.refusals = append(f.refusals, err.Error())
}

// look asks AWS, the gates and the cluster side by side.
func (p *preview) look(ctx context.Context) {
	switch {
	case p.Skip:
		p.warn("drain.skip is set: " + p.Kind.Traits().Undrained + ".")
		return
	case !p.Surveyed || !p.Access.ClusterKnown || p.Cluster().Name == "":
		p.cannotTell("The cluster was not looked at, because the way to reach it is not known yet.")
		return
	}
	reading, cancel := context.WithTimeout(ctx, survey.PreviewBudget)
	defer cancel()
	var reads sync.WaitGroup
	var quotaErr error
	var answers []gate.Answer
	var planned *drain.Roll
	var template *drain.NodeTemplate
	if !p.plan.Resumes && !p.plan.Shrinks {
		reads.Go(func() { quotaErr = p.PreviewQuota(reading) })
	}
	client, err := p.Connect(reading)
	if err != nil {
		p.refuse("before it began", err)
		p.blind = true
	} else {
		reads.Go(func() { answers = p.AskGates(ctx) })
		planned, template = p.readCluster(reading, client)
		p.lookAtLimits(ctx)
	}
	reads.Wait()
	if quotaErr != nil {
		p.refuse("before it began", quotaErr)
	}
	if planned != nil {
		planned.Gates = p.gatesThatCount(answers)
		p.judge(ctx, client, *planned, template)
	}
}

func (p *preview) lookAtLimits(ctx context.Context) {
	if !p.mayBeRefused() {
		return
	}
	var unread error
	if p.shortages, unread = p.Shortages(ctx, p.plan); unread != nil {
		p.warn("eksroll could not check that AWS has room for the new group: " + unread.Error())
	}
	for _, shortage := range p.shortages {
		p.refuse("before it began", errors.New(shortage))
	}
}

func (p *preview) gatesThatCount(answers []gate.Answer) (counting []gate.Answer) {
	for _, a := range answers {
		if a.Verdict != gate.Pass && p.reverts() {
			p.warn(report.GateIgnored(a))
		} else if !p.Settings.Abort {
			counting = append(counting, a)
		}
	}
	if !p.SettingsAreOutputs { // or this very run may make the alarm
		p.brokenGates = survey.BrokenGates(counting)
	}
	return counting
}

// readCluster returns the roll that an update would run, but for its gates. That is nil if the cluster cannot be judged.
func (p *preview) readCluster(ctx context.Context, client *drainer.Drainer) (*drain.Roll, *drain.NodeTemplate) {
	if old := p.Family.Standing(); len(old.In(p.Cluster())) < len(old) {
		p.cannotTell("clusterName changes: pods cannot follow to another cluster, so the roll stops unless they fit on other nodes of the old one.")
		return nil, nil
	}
	planned, err := p.plannedRoll(ctx)
	if err != nil {
		p.refuse("before any pod moved", err)
		return nil, nil
	}
	if p.plan.Resumes || p.plan.Shrinks {
		planned.Ledger, _ = client.Ledger(ctx, p.Owner) // the nodes' marks say most of it too
	}
	if p.plan.Shrinks {
		return &planned, nil
	}
	template := p.NodeTemplate(ctx, p.plan)
	// The update may well run as another identity, so this is no stop.
	if denied, _ := p.Site.MayNot(ctx, p.Route()); len(denied) > 0 {
		p.warn("The cluster does not let this identity " + strings.Join(denied, ", ") + ", so `pulumi up` needs another, " +
			"which is bound to the ClusterRole in eksroll's docs/permissions.md.")
	}
	return &planned, template
}

func (p *preview) plannedRoll(ctx context.Context) (planned drain.Roll, err error) {
	planned = drain.Roll{Options: p.Settings.Options, PulumiPod: drainer.ThisPod(), Course: p.plan.Replacement.Course(), Stage: drain.Drain}
	planned.Soak = p.Settings.Soak
	old := p.Family.Standing()
	var successor *cloud.GroupRef
	if p.plan.Shrinks {
		planned.Course = drain.Course{Shrinks: true, Size: p.plan.Resize.Size}
	}
	if p.plan.Resumes {
		old, planned.Windows = p.older(), p.Settings.Windows
		progress := p.progress()
		if progress.Milestone == lineage.Soaking {
			planned.Stage, planned.SoakNoted = drain.Soak, progress.Since
		}
		if !progress.Back() { // after a rollback, the roll begins anew
			successor = &p.Live().GroupRef
		}
	}
	planned.Groups, err = roll.Observe(ctx, p.Site, old, successor)
	return planned, err
}

// judge puts the roll to the drain's own rules.
func (p *preview) judge(ctx context.Context, client *drainer.Drainer, planned drain.Roll, template *drain.NodeTemplate) {
	var cni, unasked string
	var err error
	if planned.DryRuns, unasked, err = client.DryRuns(ctx, planned, p.patience()); err != nil {
		p.cannotTell("The cluster's pods were not looked at: " + err.Error())
		return
	} else if unasked != "" {
		p.warn(unasked)
	}
	inspect := func(cluster *snapshot.Cluster) {
		p.status, p.clusterNodes = new(drain.Preview(cluster, planned, template, time.Now())), len(cluster.Nodes)
		if images := cluster.Images("kube-system", "aws-node"); len(images) > 0 && !p.plan.Shrinks {
			cni = images[0]
		}
	}
	err = client.Inspect(ctx, planned.Groups, p.patience(), inspect)
	if err == nil && slices.ContainsFunc(p.status.Blockers, func(b report.Blocker) bool { return b.Cause == report.Misfit }) {
		if planned.Beside = p.Stack.GroupsToCome(ctx); len(planned.Beside) > 0 {
			err = client.Inspect(ctx, planned.Groups, p.patience(), inspect)
		}
	}
	if err != nil {
		p.status = nil
		p.cannotTell("The cluster's pods were not looked at: " + err.Error())
		return
	}
	p.doubtWhatTheProgramMayMend()
	for _, finding := range advice.CheckCNI(p.plan.Replacement.NewGroup, cni) {
		p.warn(finding.Property + ": " + finding.Message)
	}
	p.warnings = append(p.warnings, p.status.PreviewWarnings(p.Settings.Force, p.mayBeRefused() && p.status.IsSureToStop())...)
}
