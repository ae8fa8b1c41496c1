package provider

import (
	"context"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/advice"
	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drainer"
	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// forecast is what a preview has found out about a roll.
type forecast struct {
	// standing is nil if the cluster was not looked at.
	standing *report.Status
	warnings []string
	// refusals would keep the roll from beginning, and blind is true if it is not known whether they would.
	refusals []string
	blind    bool
	// brokenGates fails the preview.
	brokenGates error
}

func (f *forecast) refuse(when string, err error) {
	f.warnings, f.refusals = append(f.warnings, "This would stop the roll "+when+": "+err.Error()), append(f.refusals, err.Error())
}

// foresee asks AWS, the gates and the cluster, side by side, how a roll would go. It writes nothing.
func foresee(ctx context.Context, n *nodeGroups, plan replace.Plan) (f forecast) {
	switch {
	case n.Skip && n.Kind == cloud.SelfManaged:
		return forecast{warnings: []string{"drain.skip is set: every old node will be terminated at once, with its pods on it."}}
	case n.Skip:
		return forecast{warnings: []string{"drain.skip is set: EKS will drain every old node at once, and end what is left after five minutes."}}
	case !n.Surveyed || !n.clusterKnown || n.Cluster().Name == "":
		return forecast{blind: true, warnings: []string{"The cluster was not looked at, because the way to reach it is not known yet."}}
	}
	reading, cancel := context.WithTimeout(ctx, previewBudget)
	defer cancel()
	var reads sync.WaitGroup
	var quotaErr error
	var answers []gate.Answer
	if !plan.Resumes {
		reads.Go(func() { quotaErr = n.previewQuota(reading) })
	}
	if client, err := n.connect(reading); err != nil {
		f.refuse("before it began", err)
		f.blind = true
	} else {
		reads.Go(func() { answers = n.askGates(ctx) })
		f.lookAtCluster(reading, n, plan, client)
	}
	reads.Wait()
	if quotaErr != nil {
		f.refuse("before it began", quotaErr)
	}
	if f.standing != nil {
		f.heed(answers, n, plan)
		f.warnings = append(f.warnings, f.standing.PreviewWarnings(n.settings.Force)...)
	}
	return f
}

func (f *forecast) heed(answers []gate.Answer, n *nodeGroups, plan replace.Plan) {
	for _, a := range answers {
		if a.Verdict == gate.Fail && n.reverts(plan) {
			f.warnings = append(f.warnings, report.GateIgnored(a))
		} else if !n.Abort {
			f.standing.Gates = append(f.standing.Gates, a)
		}
	}
	if len(n.req.GetInputDependencies()["drain"].GetUrns()) == 0 { // or this very run may make the alarm
		f.brokenGates = brokenGates(f.standing.Gates)
	}
}

func (f *forecast) lookAtCluster(ctx context.Context, n *nodeGroups, plan replace.Plan, client *drainer.Drainer) {
	old, planned := n.Family.Standing(), drain.Roll{Options: n.settings.Options, PulumiPod: drainer.ThisPod(), Waves: plan.Replacement.Waves}
	if len(old.In(n.Cluster())) < len(old) {
		f.blind = true
		f.warnings = append(f.warnings, "clusterName changes: pods cannot follow to another cluster, so the roll stops unless they fit on other nodes of the old one.")
		return
	}
	var successor *cloud.GroupRef
	if plan.Resumes {
		old = n.Family.Besides(n.Live().GroupRef)
		switch progress := n.progress(); {
		case progress.Milestone == lineage.Soaking:
			planned.SoakUntil = progress.Since.Add(n.settings.Soak)
			fallthrough
		case !progress.Back(): // after a rollback, the roll begins anew
			successor = &n.Live().GroupRef
		}
	}
	var err error
	if planned.Groups, err = roll.Observe(ctx, n.site, old, successor); err != nil {
		f.refuse("before any pod moved", err)
		return
	}
	prospect, subnets := prospectOf(n.kind, n.Request, plan.Replacement)
	if prospect != nil && len(subnets) > 0 {
		// Without an answer, the zones are taken to be those of the old nodes.
		if zones, err := n.site.AWS.Zones(ctx, n.Region, subnets); err == nil && len(zones) > 0 {
			prospect.Choices[corev1.LabelTopologyZone] = zones
		}
	}
	var cni string
	err = client.Inspect(ctx, planned.Groups, func(cluster *snapshot.Cluster) {
		f.standing = new(drain.Preview(cluster, planned, prospect, time.Now()))
		if images := cluster.Images("kube-system", "aws-node"); len(images) > 0 {
			cni = images[0]
		}
	})
	if err != nil {
		f.blind, f.warnings = true, append(f.warnings, "The cluster's pods were not looked at: "+err.Error())
		return
	}
	for _, finding := range advice.CheckCNI(plan.Replacement.NewGroup, cni) {
		f.warnings = append(f.warnings, finding.Property+": "+finding.Message)
	}
	// The update may well run as another identity, so this is no stop.
	if denied, _ := n.site.MayNot(ctx, n.route()); len(denied) > 0 {
		f.warnings = append(f.warnings, "The cluster does not let this identity "+strings.Join(denied, ", ")+", so `pulumi up` needs another, "+
			"which is bound to the ClusterRole in eksroll's docs/permissions.md.")
	}
}

// reverts reports whether this run begins or resumes a roll that takes an edit back.
func (n *nodeGroups) reverts(plan replace.Plan) bool {
	live := n.Live()
	return plan.UndoesEdit || plan.Resumes && roll.Reverts(*live, n.Family.Besides(live.GroupRef))
}

// pauseAfter is nil for a revert, which needs no canary.
func (n *nodeGroups) pauseAfter(plan replace.Plan) *int {
	if n.reverts(plan) {
		return nil
	}
	return n.settings.PauseAfter
}

// progress is that of the roll which this run resumes.
func (n *nodeGroups) progress() lineage.Progress {
	live := n.Live()
	return n.Family.Besides(live.GroupRef).In(live.Cluster).ProgressOnto(live.Name)
}
