package drain

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Preview says where a roll would stand if it began now, by putting each pod on the
// old nodes to the rules that Decide applies. With no template, it does not judge fit.
func Preview(c *snapshot.Cluster, roll Roll, template *NodeTemplate, now time.Time) report.Status {
	dryRuns := roll.DryRuns
	roll.DryRuns = nil // it has asked all that it will
	roll.Surplus, roll.Coming = roll.ChooseSurplus(c, now), template
	d := preview{newDecision(c, NewMemory(), roll, now)}
	rooms := d.rooms(template)
	d.forecastBalancers()
	d.fronts = fronts{} // their waits would hide what the later rules have to say
	d.plan.Blockers, d.plan.Warnings = d.unaccounted(), slices.Concat(d.plan.Warnings, d.warnings(template), d.shortWarnings())
	for _, n := range d.old {
		pods, _ := d.podsToMove(n)
		for _, p := range pods {
			d.plan.PodsLeft++
			d.space = rooms.of(p.Workload)
			cause, reason := d.obstacle(p)
			if refusal := dryRuns.refusal(p); refusal.wait && reason == "" {
				cause, reason = refusal.cause, refusal.reason
			}
			if reason != "" {
				d.block(report.Blocker{Subject: p.String(), Cause: cause, Reason: reason, Workload: p.Workload.String()})
			}
			if reason := d.gap(p); reason != "" {
				d.plan.Gaps = append(d.plan.Gaps, report.Blocker{Subject: p.Workload.String(), Reason: reason, Workload: p.Workload.String()})
			}
			for _, reason := range d.harms(p) {
				d.plan.Harms = append(d.plan.Harms, report.Blocker{Subject: p.String(), Reason: reason})
			}
		}
	}
	d.plan.Warnings = append(d.plan.Warnings, rooms.warnings()...)
	d.requireTotalRoom(template)
	d.plan.Roster = Roster(c, roll)
	d.addBarriers()
	d.addLostDaemonSets(template)
	if roll.New == nil && template != nil && template.Empty && d.plan.PodsLeft > 0 {
		d.plan.Barriers = slices.Insert(d.plan.Barriers, 0, Unhealthy("", "the new group "+d.emptySuccessor()))
	}
	return d.plan.Status
}

// addBarriers asks admit. Of a roll that is under way, it also says how far that has come, and what its earlier moves have left wanting.
func (d preview) addBarriers() {
	memory := NewMemory()
	memory.Begin(d.cluster, d.roll, d.now)
	now := newDecision(d.cluster, memory, d.roll, d.now)
	now.countProgress()
	now.admit()
	d.plan.Barriers = now.plan.Barriers
	if d.roll.New != nil || d.roll.Shrinks {
		d.plan.Progress = now.plan.Progress
		d.plan.Blockers = append(d.plan.Blockers, now.unready()...)
	}
}

// addLostDaemonSets judges those that run on the node which the template is modelled on. The program may update one that selects its group by name.
func (d preview) addLostDaemonSets(template *NodeTemplate) {
	if template == nil || d.roll.New != nil || len(d.baseline.nodes) == 0 {
		return
	}
	d.plan.Barriers = append(d.plan.Barriers, d.lostDaemonSets(template.nodes(d.cluster, d.baseline), func(w snapshot.Workload, on *snapshot.Node) bool {
		return on != d.baseline.nodes[0] || selectsGroupName(d.cluster.DaemonSets[w].Template, on)
	})...)
}

// preview is a decision about a roll that has not begun.
type preview struct{ *decision }

func (d preview) warnings(template *NodeTemplate) (warnings []string) {
	if p := d.pulumiPod(); p != nil {
		warnings = append(warnings, "Pulumi runs in "+p.String()+", on a node of this group. "+
			"The update moves the other pods first and then stops; a second `pulumi up`, from a pod on the new nodes, finishes the roll.")
	}
	if missed := d.zonesMissed(template); len(missed) > 0 {
		warnings = append(warnings, d.roll.kind().SubnetsInput+": the old nodes are also in "+strings.Join(missed, " and ")+", where the new group has no subnet. "+
			"Pods with a volume there cannot move, and the others lose that zone.")
	}
	karpenter := slices.ContainsFunc(d.cluster.Nodes, func(n *snapshot.Node) bool { return n.Object.Labels[snapshot.KarpenterLabel] != "" })
	if karpenter && d.roll.PauseAfter != nil {
		warnings = append(warnings, "Karpenter may consolidate its own nodes onto the new group during the pause, which puts more pods on it than the canary's. "+
			"To prevent that, give its NodePools a disruption budget of 0 nodes until the roll is over.")
	}
	hasLostTaint := func(n *snapshot.Node) bool { return snapshot.HasLostTaint(n.Object, d.baseline.Group) }
	if !d.roll.Shrinks && slices.ContainsFunc(d.baseline.nodes, hasLostTaint) {
		warnings = append(warnings, "The old nodes have lost a taint that their group declares, and to taint the group might bring it back, so eksroll does not. "+
			"A node that joins the old group during a pause can take pods until the next `pulumi up`.")
	}
	return warnings
}

func (d preview) zonesMissed(template *NodeTemplate) (missed []string) {
	if template == nil || template.Choices[corev1.LabelTopologyZone] == nil {
		return nil
	}
	for _, n := range d.old {
		if zone := n.Object.Labels[corev1.LabelTopologyZone]; zone != "" && !slices.Contains(template.Choices[corev1.LabelTopologyZone], zone) {
			missed = append(missed, zone)
		}
	}
	slices.Sort(missed)
	return slices.Compact(missed)
}

// obstacle is what consider would say of the pod if it were the first to go.
func (d preview) obstacle(p *snapshot.Pod) (report.Cause, string) {
	r := d.consider(p)
	d.heed(r)
	cause, reason := r.cause, r.reason
	if cause == report.Terminating || cause == report.Replacement || cause == report.Budget && d.awaitsSiblings(p) {
		return 0, ""
	}
	if budgets := d.cluster.BudgetsOf(p); reason == "" && len(budgets) > 1 {
		return report.Budget, describeBudgets(budgets) // a surge gets as far as the eviction
	}
	if d.roll.InWaves() && followsGroupName(p) {
		return report.Misfit, "it selects its group by name, so it cannot roll in waves: all its pods would need the new group at once. " +
			"Select by a label of your own, or remove drain.maxExtraNodes"
	}
	if cause == report.Misfit && followsGroupName(p) && !d.roll.Shrinks {
		return report.Follower, "it selects the old group by name, and moves only if this program feeds it the `nodeGroupName` output"
	}
	return cause, reason
}

// gap says why a pod's workload will have no Ready pod for a while, if it will.
func (d preview) gap(p *snapshot.Pod) string {
	servesAlone := p.Replaced() && p.Serving() && d.tally(p.Workload).best == 1
	if !servesAlone || p.Surged || d.dependentWebhook(p) != nil {
		return ""
	}
	switch quota := d.cluster.QuotaWithoutRoom(p, 1); {
	case !canSurge(d.cluster, p):
		return "it is a single replica that cannot run twice"
	case d.roll.NoSurge:
		return "it is a single replica, and drain.surge is false"
	case quota != "":
		return "it is a single replica, and ResourceQuota " + quota + " has no room for a second"
	}
	return ""
}

func (d preview) harms(p *snapshot.Pod) (reasons []string) {
	if p.Bare() && d.roll.EvictBarePods {
		reasons = append(reasons, "it has no controller, and will not come back")
	}
	for _, notice := range notices() {
		if reason := notice(d.view, p); reason != "" {
			reasons = append(reasons, reason)
		}
	}
	return reasons
}
