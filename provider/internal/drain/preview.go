package drain

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/fit"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Preview says where a roll would stand if it began now, by putting each pod on the
// old nodes to the rules that Decide applies. With no template, it does not judge fit.
func Preview(c *snapshot.Cluster, roll Roll, template *NodeTemplate, now time.Time) report.Status {
	roll.Surplus, roll.Coming = roll.ChooseSurplus(c, now), template
	d := newPreview(c, roll, now)
	rooms := d.rooms(template)
	d.forecastBalancers()
	d.plan.TimeLeft = d.estimate()
	d.plan.Blockers, d.plan.Warnings = d.unaccounted(), slices.Concat(d.plan.Warnings, d.warnings(template), d.shortWarnings())
	d.judgePods(rooms)
	d.plan.Warnings = append(d.plan.Warnings, rooms.warnings()...)
	d.requireTotalRoom(template)
	d.plan.Roster = Roster(c, roll)
	d.addBarriers()
	d.addLostDaemonSets(template)
	if roll.New == nil && template != nil && template.Empty && d.plan.PodsLeft > 0 {
		empty := Unhealthy("", "the new group "+d.emptySuccessor())
		empty.Certain = true
		d.plan.Barriers = slices.Insert(d.plan.Barriers, 0, empty)
	}
	return d.plan.Status
}

// Ahead lists what else would block a roll that has stopped, were it to go on.
func Ahead(c *snapshot.Cluster, roll Roll, stopped report.Status, now time.Time) []report.Blocker {
	d := newPreview(c, roll, now)
	rooms := d.rooms(nil)
	if !roll.InWaves() && !stopped.Barriers.Halt() { // or the nodes that the pods need may be yet to come
		rooms.empty = roomThatStays(c, roll)
	}
	d.judgePods(rooms)
	begun := map[string]bool{} // the roll itself may be using their budgets
	for w := range d.roll.Ledger.Best {
		begun[w.String()] = true
	}
	return slices.DeleteFunc(d.plan.Blockers, func(b report.Blocker) bool {
		named := func(other report.Blocker) bool { return other.Workload == b.Workload && other.Cause == b.Cause }
		return b.Cause.Passing() || slices.ContainsFunc(stopped.Blockers, named) || b.Cause == report.Budget && begun[b.Workload]
	})
}

// preview is a decision that sends nothing, and asks the API server no more than it has.
type preview struct {
	*decision
	answers *DryRuns
}

func newPreview(c *snapshot.Cluster, roll Roll, now time.Time) preview {
	answers := roll.DryRuns
	roll.DryRuns = nil
	return preview{newDecision(c, NewMemory(), roll, now), answers}
}

func (d preview) judgePods(rooms rooms) {
	d.fronts = fronts{} // their waits would hide what the later rules have to say
	for _, n := range d.old {
		pods, _ := d.podsToMove(n)
		for _, p := range pods {
			d.plan.PodsLeft++
			d.space = rooms.of(p.Workload)
			for _, b := range d.obstacles(p) {
				b.Node, b.Pod = "", "" // so that a workload's pods fold into one line
				d.block(b)
			}
			if reason := d.gap(p); reason != "" {
				d.plan.Gaps = append(d.plan.Gaps, report.Blocker{Subject: p.Workload.String(), Reason: reason, Workload: p.Workload.String()})
			}
			for _, reason := range d.harms(p) {
				d.plan.Harms = append(d.plan.Harms, report.Blocker{Subject: p.String(), Reason: reason, Workload: p.Workload.String()})
			}
		}
	}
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

func (d preview) warnings(template *NodeTemplate) (warnings []string) {
	if p := d.pulumiPod(); p != nil {
		warnings = append(warnings, "Pulumi runs in "+p.String()+", on a node of this group. "+
			"The update moves the other pods first and then stops; a second `pulumi up`, from a pod on the new nodes, finishes the roll.")
	}
	if from, to := d.architectures(template); from != to {
		warnings = append(warnings, "The nodes go from "+from+" to "+to+", so every image that runs on them needs a build for "+to+
			", those of DaemonSets and init containers too. eksroll cannot check that.")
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

// architectures are equal unless both are known.
func (d preview) architectures(template *NodeTemplate) (from, to string) {
	if template != nil && len(d.baseline.nodes) > 0 && d.roll.New == nil {
		from, to = d.baseline.nodes[0].Object.Labels[corev1.LabelArchStable], template.Labels[corev1.LabelArchStable]
	}
	if from == "" || to == "" {
		return "", ""
	}
	return from, to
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

// obstacles is what consider would say of the pod if it were the first to go, and what it would say next if each were mended.
func (d preview) obstacles(p *snapshot.Pod) (blockers []report.Blocker) {
	for r := d.consider(p); ; r = d.judge(r.move, r.unasked) {
		d.heed(r)
		if cause, reason := d.foresee(p, r); reason != "" {
			blockers = append(blockers, podBlocker(p, cause, reason))
		}
		// After a surge that has to wait, the later rules would judge an eviction that is never sent.
		if mendable := isCertain(p, r.cause) && r.cause != report.SurgeRefused || r.cause == report.Budget; !r.wait || !mendable {
			break
		}
	}
	if refusal := d.answers.refusal(p); refusal.wait {
		blockers = append(blockers, podBlocker(p, refusal.cause, refusal.reason))
	}
	if budgets := d.cluster.BudgetsOf(p); len(blockers) == 0 && len(budgets) > 1 { // a surge gets as far as the eviction
		blockers = append(blockers, podBlocker(p, report.Budget, describeBudgets(budgets)))
	}
	if d.roll.InWaves() && followsGroupName(p) {
		blockers = []report.Blocker{podBlocker(p, report.Misfit, "it selects its group by name, so it cannot roll in waves: "+
			"all its pods would need the new group at once. Select by a label of your own, or remove drain.maxExtraNodes")}
	}
	return blockers
}

// briefRun is as long as a CronJob's pod may have run, and still be taken to end before the new nodes are there.
const briefRun = 2 * time.Minute

// foresee leaves out of a ruling what will have passed by the pod's turn.
func (d preview) foresee(p *snapshot.Pod, r ruling) (report.Cause, string) {
	switch {
	case r.cause == report.Terminating, r.cause == report.Replacement, r.cause == report.Budget && d.awaitsSiblings(p):
	case r.cause == report.Job && p.CronJob != "" && d.now.Sub(p.CreationTimestamp.Time) < briefRun:
	case r.cause == report.Misfit && followsGroupName(p) && !d.roll.Shrinks:
		return report.Follower, "it selects the old group by name, and moves only if this program feeds it the `nodeGroupName` output"
	case r.cause == report.Misfit && d.fitsBeside(p):
	default:
		return r.cause, r.reason
	}
	return 0, ""
}

// fitsBeside reports whether a group that the same update creates would take a pod, as when one group is split in two.
func (d preview) fitsBeside(p *snapshot.Pod) bool {
	return slices.ContainsFunc(d.roll.Beside, func(template *NodeTemplate) bool {
		if template == nil {
			return d.cluster.LocalVolume(p) == nil
		}
		beside := *template
		if d.roll.Coming != nil {
			beside.Dropped = d.roll.Coming.Dropped // the old nodes' own labels
		}
		room := fit.NewRoom(d.cluster, nil, fit.Growth{Like: beside.nodes(d.cluster, d.baseline), Nodes: 1})
		room.Preview, room.Leaving = true, d.roll.retires
		return room.Take(p)
	})
}

// gap says why a pod's workload will have no Ready pod for a while, if it will.
func (d preview) gap(p *snapshot.Pod) string {
	servesAlone := p.Replaced() && p.Serving() && d.tally(p.Workload).best == 1
	if !servesAlone || p.Surged || d.dependentWebhook(p) != nil {
		return ""
	}
	switch quota := d.cluster.QuotaWithoutRoom(p, 1); {
	case !canSurge(d.cluster, p):
		return "it is a single replica that cannot run twice, because " + whyNoSurge(d.cluster, p)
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
