package drain

import (
	"slices"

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

func (d *decision) endInstances(removals []Removal) {
	d.plan.Remove = removals
	d.awaitAWS("instance "+removals[0].Instance, "it is drained, and has yet to be terminated")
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
