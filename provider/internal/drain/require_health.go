package drain

import (
	"fmt"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/fit"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// laggingPercent of a successor's nodes, rounded down, need not be healthy.
const laggingPercent = 5

// Enough reports whether so many healthy nodes will do for a group of a size.
func Enough(healthy, desired int) bool { return healthy >= desired-desired*laggingPercent/100 }

// Unhealthy is the barrier for a group that cannot take pods.
func Unhealthy(group, reason string) report.Barrier {
	return report.Barrier{
		Cause: report.UnhealthyGroup, Effect: report.Stalls, Subject: group, Reason: reason, Remedy: "Mend the group's nodes, or revert the change.",
		Wording: report.Wording{
			Stage: "waiting: " + reason, Preview: "The roll would stop, because " + reason + ".",
			Phase: "waiting for the new nodes", Next: "waits for them, drains the old ones, then deletes the old group",
		},
	}
}

// requireHealthySuccessor waits for the new group, and stops the roll if that can never become healthy.
func (d *decision) requireHealthySuccessor() { d.awaitSuccessor(d.successorTrouble()) }

// requireReadyOrigin is all that a rollback asks of the group that it returns to. The fit check says what its nodes can take.
func (d *decision) requireReadyOrigin() { d.awaitSuccessor(d.originTrouble()) }

func (d *decision) awaitSuccessor(trouble string) {
	if trouble == "" {
		return
	}
	h := Unhealthy(d.plan.successor, trouble)
	if d.roll.New != nil && d.roll.New.Lost {
		h.Effect, h.Wording.Stop = report.Stops, "stopped: the new group cannot become healthy"
		d.plan.Blockers = d.unready()
		if len(d.plan.Blockers) > 0 {
			h.Effect = report.Harms
		}
	}
	d.bar(h)
}

func (v *view) unreadTrouble() string {
	return "AWS does not say how the groups stand: " + v.roll.Unread.Error()
}

// successorTrouble says why the new group is not healthy, if it is not.
func (d *decision) successorTrouble() string {
	s := d.roll.New
	if d.roll.Unread != nil {
		return d.unreadTrouble()
	} else if s == nil {
		return ""
	}
	subject := "the new group " + s.Name
	shortfall := subject + " " + d.countHealthy(d.standard())
	if s.Trouble != "" {
		return subject + " is " + s.Trouble
	}
	if trouble := d.sizeTrouble(subject, shortfall); trouble != "" {
		return trouble
	}
	if trouble := d.targetTrouble(); trouble != "" {
		return subject + " " + trouble
	}
	if d.plan.NewNodes < s.Desired-d.excusedNewNodes() {
		d.plan.Lagging = shortfall
	}
	return ""
}

// originTrouble asks for no DaemonSet, since what runs only on the nodes that were given up is no loss.
func (d *decision) originTrouble() string {
	if d.roll.Unread != nil && d.roll.InWaves() {
		return d.unreadTrouble()
	}
	subject := "the old group " + d.origin
	shortfall := subject + " " + d.countHealthy(standard{})
	switch {
	case d.roll.New.Lost:
		return subject + " is " + d.roll.New.Trouble
	case d.plan.NewNodes > 0:
		return ""
	}
	return d.sizeTrouble(subject, shortfall)
}

// countHealthy counts the new nodes that are ready for pods, and completes a sentence on their group.
func (d *decision) countHealthy(required standard) string {
	s, example := d.roll.New, ""
	for _, n := range d.new {
		if trouble := d.nodeTrouble(n, required); trouble != "" {
			example = "; " + n.Name + " " + trouble
			continue
		}
		d.plan.NewNodes++
	}
	if s.LacksCapacity {
		example += "; AWS cannot launch more"
		if !d.roll.InWaves() {
			example += ", and " + report.TryWaves
		}
	}
	if s.Kind.Traits().JoinsUnwatched && len(d.new) < s.Desired {
		example += "; " + whyMissing(s, len(d.new))
	}
	return fmt.Sprintf("has %d of %d nodes ready for pods%s", d.plan.NewNodes, s.Desired, example)
}

// sizeTrouble says why the healthy new nodes are too few, if they are.
func (d *decision) sizeTrouble(subject, shortfall string) string {
	healthy, starting := d.plan.NewNodes, d.startingNewNodes()
	switch {
	case Enough(healthy, d.roll.New.Desired-starting) && d.goesOnWhileStarting(starting):
	case !Enough(healthy, d.roll.New.Desired):
		return shortfall
	case healthy > 0:
	case slices.ContainsFunc(d.old, func(n *snapshot.Node) bool { return n.Movable > 0 }):
		return subject + " " + d.emptySuccessor()
	case len(d.old) == 0 && slices.ContainsFunc(d.roll.Old, func(g snapshot.Group) bool { return g.InService > 0 }):
		return subject + " has no node, and the cluster has none of the old group's instances, so clusterName or kubeconfig may be wrong"
	}
	return ""
}

// excusedNewNodes counts those that are starting, if the roll need not wait for them.
func (d *decision) excusedNewNodes() int {
	if starting := d.startingNewNodes(); d.goesOnWhileStarting(starting) {
		return starting
	}
	return 0
}

// startingNewNodes counts those that are not ready for pods, and have shown no fault. It needs the count of the healthy.
func (d *decision) startingNewNodes() int {
	missing := d.roll.New.Desired - d.plan.NewNodes
	if missing <= 0 {
		return 0
	}
	required := d.standard()
	return max(0, missing-countFunc(d.new, func(n *snapshot.Node) bool {
		failedInUse := !n.Ready && n.Movable > 0
		overdue := d.now.Sub(n.Object.CreationTimestamp.Time) > joinTime && d.nodeTrouble(n, required) != ""
		return n.Cordoned || failedInUse || overdue
	}))
}

// whyMissing guesses why a self-managed group has so few nodes. AWS calls an instance healthy whether it joins or not.
func whyMissing(s *Successor, nodes int) string {
	if s.Standby > 0 {
		return "it has " + report.Count(s.Standby, "instance") + " in Standby"
	}
	if s.InService <= nodes {
		return "Auto Scaling has yet to put the rest in service, and its activity history says why"
	}
	return report.Count(s.InService-nodes, "instance") + " in service did not join the cluster so far. If that lasts, check " + report.JoinChecks
}

// emptySuccessor completes a sentence on a new group that has no node.
func (v *view) emptySuccessor() string {
	const noNode = "has no node for the pods that have to move: "
	if s := v.roll.New; s != nil && s.Standby > 0 {
		return noNode + "take its " + report.Count(s.Standby, "instance") + " out of Standby"
	}
	if v.isEmptied() {
		return "has no node left, and grows once drain.maxExtraNodes leaves it room"
	}
	advice := "give it a " + v.roll.kind().SizeInput + " of 1 or more"
	if v.roll.New != nil {
		advice += ", or raise its size in AWS if the program has that already"
	}
	return noNode + advice
}

// nodeTrouble says why a new node is not ready for pods, if it is not.
func (v *view) nodeTrouble(n *snapshot.Node, required standard) string {
	switch {
	case !n.Ready:
		return "is not Ready"
	case n.Cordoned:
		return "is cordoned"
	case slices.Contains(v.roll.New.Ending, n.Instance):
		return "is being terminated"
	case !n.Labelled && v.roll.kind().LabelsNodes: // and so lacks the group's own labels and taints too
		return "has yet to get the label " + snapshot.GroupLabel
	case n.Tainted:
		if key := v.baseline.startupTaint(n, v.roll.New.Taints); key != "" {
			return "still has the taint " + key
		}
	}
	for _, condition := range n.Failing {
		if slices.Contains(required.conditions, condition) {
			return "has the condition " + string(condition) + "=False, which the old nodes do not"
		}
	}
	for _, w := range required.daemonSets {
		if count := n.DaemonSets[w]; count.Ready == 0 && (count.Pods > 0 || belongsOn(v.cluster.DaemonSets[w], n)) {
			return "has no Ready pod of " + w.String() + ", which is Ready on the old nodes"
		}
	}
	return ""
}

// belongsOn reports whether the DaemonSet's controller means to run a pod on a node. One that we cannot see does not.
func belongsOn(s *snapshot.DaemonSet, n *snapshot.Node) bool {
	return s != nil && (s.Template.NodeName == "" || s.Template.NodeName == n.Name) && fit.Suits(s.Template, n)
}
