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
	d := preview{newDecision(c, NewMemory(), roll, now)}
	rooms := d.rooms(template)
	d.plan.Blockers, d.plan.Warnings = unaccounted(d.decision), d.warnings(template)
	for _, n := range d.old {
		pods, _ := d.podsToMove(n)
		for _, p := range pods {
			d.plan.PodsLeft++
			d.space = rooms.of(p.Workload)
			if cause, reason := d.obstacle(p); reason != "" {
				d.block(report.Blocker{Subject: p.String(), Cause: cause, Reason: reason})
			}
			for _, reason := range d.harms(p) {
				d.plan.Harms = append(d.plan.Harms, report.Blocker{Subject: p.String(), Reason: reason})
			}
		}
	}
	d.plan.Warnings = slices.Concat(d.plan.Warnings, rooms.warnings(), Unjudged(c, roll))
	if template != nil && template.Empty && d.plan.PodsLeft > 0 {
		d.plan.Unhealthy = emptySuccessor("the new group", roll.Groups)
	}
	d.plan.Roster = Roster(c, roll)
	if roll.New != nil {
		d.addStanding()
	}
	return d.plan.Status
}

// addStanding says how far a roll that is under way has come, and what its earlier moves have left wanting.
func (d preview) addStanding() {
	memory := NewMemory()
	memory.Begin(d.cluster, d.roll, d.now)
	now := Decide(d.cluster, memory, d.roll, d.now)
	d.plan.Progress, d.plan.Unhealthy, d.plan.Paused, d.plan.SoakLeft = now.Progress, now.Unhealthy, now.Paused, now.SoakLeft
	d.plan.Blockers = append(d.plan.Blockers, Unready(d.cluster, memory, d.roll, d.now)...)
}

// preview is a decision about a roll that has not begun.
type preview struct{ *decision }

func (d preview) warnings(template *NodeTemplate) (warnings []string) {
	if d.cluster.WebhooksHidden {
		warnings = append(warnings, report.WebhooksHidden)
	}
	if p := (ownPodRule{}).find(d.decision); p != nil {
		warnings = append(warnings, "Pulumi runs in "+p.String()+", on a node of this group. "+
			"The update moves the other pods first and then stops; a second `pulumi up`, from a pod on the new nodes, finishes the roll.")
	}
	if missed := d.zonesMissed(template); len(missed) > 0 {
		warnings = append(warnings, d.roll.input("subnetIds", "vpcZoneIdentifiers")+": the old nodes are also in "+strings.Join(missed, " and ")+", where the new group has no subnet. "+
			"Pods with a volume there cannot move, and the others lose that zone.")
	}
	karpenter := slices.ContainsFunc(d.cluster.Nodes, func(n *snapshot.Node) bool { return n.Object.Labels[snapshot.KarpenterLabel] != "" })
	if karpenter && d.roll.PauseAfter != nil {
		warnings = append(warnings, "Karpenter may consolidate its own nodes onto the new group during the pause, which puts more pods on it than the canary's. "+
			"To prevent that, give its NodePools a disruption budget of 0 nodes until the roll is over.")
	}
	if slices.ContainsFunc(d.baseline.nodes, func(n *snapshot.Node) bool { return snapshot.HasLostTaint(n.Object, d.baseline.Group) }) {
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
	_, v := d.consider(p)
	cause, reason := v.cause, v.reason
	if cause == report.Terminating || cause == report.Replacement || cause == report.Budget && (siblingRule{}).awaitsSiblings(d.decision, p) {
		return 0, ""
	}
	if budgets := d.cluster.BudgetsOf(p); reason == "" && len(budgets) > 1 {
		return report.Budget, describeBudgets(budgets) // a surge gets as far as the eviction
	}
	switch {
	case d.roll.Waves != nil && followsGroupName(p):
		return report.Misfit, "it selects its group by name, so it cannot roll in waves: all its pods would need the new group at once. " +
			"Select by a label of your own, or remove drain.maxExtraNodes"
	case cause == report.Misfit && followsGroupName(p):
		return report.Follower, "it selects the old group by name, and moves only if this program feeds it the `nodeGroupName` output"
	}
	return cause, reason
}

func (d preview) harms(p *snapshot.Pod) (reasons []string) {
	if p.Bare() && d.roll.EvictBarePods {
		reasons = append(reasons, "it has no controller, and will not come back")
	}
	if p.Replaced() && p.Serving() && d.tally(p.Workload).best == 1 && !p.Surged && (webhookRule{}).dependent(d.decision, p) == nil {
		if !canSurge(d.cluster, p) {
			reasons = append(reasons, "it is a single replica, and will have a gap")
		} else if !d.roll.Surge {
			reasons = append(reasons, "it is a single replica, and will have a gap unless drain.surge is set")
		}
	}
	if p.HasEmptyDir {
		reasons = append(reasons, "its emptyDir data goes with it")
	}
	for _, n := range notices() {
		if reason := n.notice(d.decision, p); reason != "" {
			reasons = append(reasons, reason)
		}
	}
	return reasons
}
