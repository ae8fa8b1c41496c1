package drain

import (
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// instancesHaveEnded is the stage End. The instances end together, once all that they ran is whole.
func (d *decision) instancesHaveEnded() bool {
	if d.roll.Stage != End {
		return true
	}
	removals := d.neverJoined(d.roll.Old)
	for _, n := range d.old {
		removals = append(removals, Removal{n.Name, n.Group, n.Instance})
	}
	if len(removals) > 0 {
		d.endInstances(removals)
	}
	return len(removals) == 0
}

// bootTime is ample for an instance to boot and register.
const bootTime = 5 * time.Minute

// noNodeIsJoining waits for an instance that an old group has only just launched, or is about to in place of a dead one.
// Between the drain and the group's deletion its node would be a load balancer's target. If it is self-managed, no taint would keep pods off it.
func (d *decision) noNodeIsJoining() bool {
	wouldBeATarget := len(d.fronts.ofNodes) > 0
	if d.roll.Shrinks || d.roll.kind().LabelsNodes && !wouldBeATarget {
		return true
	}
	late, since := d.neverJoined(d.roll.Old), d.roll.Connected
	for _, n := range d.old {
		if n.Turn != nil {
			since = latest(since, n.Turn.Began)
		}
	}
	dead := slices.IndexFunc(d.old, func(n *snapshot.Node) bool { return n.Unreachable })
	switch {
	case len(late) == 0 && (dead < 0 || !wouldBeATarget), d.due(since.Add(min(bootTime, d.roll.StallTimeout/2))):
		return true
	case len(late) == 0:
		d.awaitAWS("node "+d.old[dead].Name, "it does not answer, and its replacement would take requests if it joined now")
	default:
		d.awaitAWS("instance "+late[0].Instance, "it is no node yet, and would take pods or requests if it joined now")
	}
	return false
}

func (d *decision) endInstances(removals []Removal) {
	subject := "instance " + removals[0].Instance
	if d.mayLandOnOldNode() {
		d.awaitAWS(subject, "it is drained, but a pod that tolerates the cordon could still land on it")
		return
	}
	d.plan.Remove = removals
	d.awaitAWS(subject, "it is drained, and has yet to be terminated")
}

func (d *decision) awaitAWS(subject, reason string) {
	d.block(report.Blocker{Subject: subject, Cause: report.Resizing, Reason: reason})
}

// neverJoined lists the instances that leave some old groups, and are no nodes.
func (v *view) neverJoined(groups []snapshot.Group) (removals []Removal) {
	for _, g := range groups {
		nodes := nodesByInstance(v.cluster, g)
		for _, id := range g.Members() {
			if nodes[id] == nil && v.roll.leaves(id) {
				removals = append(removals, Removal{Group: g.Name, Instance: id})
			}
		}
	}
	return removals
}

func nodesByInstance(c *snapshot.Cluster, g snapshot.Group) map[string]*snapshot.Node {
	nodes := map[string]*snapshot.Node{}
	for _, n := range c.NodesOf(g) {
		nodes[n.Instance] = n
	}
	return nodes
}

// removable is false for a node with a pod that a drain leaves behind, unless that one is ending anyway.
func (v *view) removable(n *snapshot.Node) bool {
	stays := func(p *snapshot.Pod) bool { return p.Movable() && (!p.Terminating() || v.exempt(p) == "") }
	return n.Instance != "" && !slices.ContainsFunc(snapshot.ByName(n.Pods), stays)
}
