package drain

import (
	"maps"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/fit"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

const daemonSetLost report.BarrierCause = "daemonset-lost"

// requireDaemonSets waits while a DaemonSet that the old nodes run belongs on no new one. A label that it asks for may yet
// come. The program may update it after the cordon, and so this is asked only before pods move.
func (d *decision) requireDaemonSets() {
	if d.roll.New == nil || d.roll.New.Reverts || d.plan.Barriers.Halt() {
		return
	}
	nodes := d.new
	if len(nodes) == 0 && d.roll.New.Desired == 0 {
		nodes = d.comingNodes(d.view)
	}
	if len(nodes) == 0 {
		return
	}
	d.plan.Barriers = append(d.plan.Barriers, d.lostDaemonSets(nodes, func(w snapshot.Workload, on *snapshot.Node) bool {
		// Until the last wave, the new group may only lack a node of the right zone or size.
		partly := d.roll.InWaves() && slices.ContainsFunc(d.old, func(n *snapshot.Node) bool { return n.DaemonSets[w].Pods == 0 })
		return partly || d.roll.Early && selectsGroupName(d.cluster.DaemonSets[w].Template, on)
	})...)
}

// lostDaemonSets has a barrier for each that works on an old node and belongs on none of some others, unless it is excused.
func (v *view) lostDaemonSets(others []*snapshot.Node, excused func(w snapshot.Workload, on *snapshot.Node) bool) (barriers report.Barriers) {
	for _, w := range v.baseline.workingDaemonSets(v.cluster) {
		set := v.cluster.DaemonSets[w]
		belongs := func(n *snapshot.Node) bool { return belongsOn(set, n) }
		hasPod := func(n *snapshot.Node) bool { return n.DaemonSets[w].Pods > 0 }
		if set == nil || v.roll.accepts(w.Namespace, w.Name) || slices.ContainsFunc(others, belongs) || slices.ContainsFunc(others, hasPod) {
			continue
		}
		on := v.baseline.nodes[slices.IndexFunc(v.baseline.nodes, func(n *snapshot.Node) bool { return n.DaemonSets[w].Ready > 0 })]
		if !fit.Matches(set.Template, on) || excused(w, on) { // the first is on its way out anyway
			continue
		}
		why := "it does not tolerate their taints"
		if !fit.Matches(set.Template, others[0]) {
			why = "they lack the labels that it selects"
		}
		barriers = append(barriers, report.Barrier{
			Cause: daemonSetLost, Effect: report.Stalls, Subject: w.String(), Certain: true, Accept: w.Namespace + "/" + w.Name,
			Reason: w.String() + " runs on the old nodes and would not on the new: " + why + " (to accept that, set " + acceptingLine(w.Namespace, w.Name) + ")",
			Remedy: "Make the DaemonSet suit the new nodes, or name it in drain.evictHeldPods.",
		})
	}
	return barriers
}

// EvictedByLabels names the DaemonSets that would lose their pods if a group's nodes had some labels set, and others dropped.
func EvictedByLabels(c *snapshot.Cluster, g snapshot.Group, o Options, set map[string]string, dropped []string) (lost []report.Blocker) {
	for _, n := range c.NodesOf(g) {
		edited := &snapshot.Node{Object: n.Object.DeepCopy()}
		for _, key := range dropped {
			delete(edited.Object.Labels, key)
		}
		maps.Copy(edited.Object.Labels, set)
		for w, count := range n.DaemonSets {
			s := c.DaemonSets[w]
			atStake := s != nil && count.Pods > 0 && !o.accepts(w.Namespace, w.Name)
			if atStake && fit.Matches(s.Template, n) && !fit.Matches(s.Template, edited) {
				lost = append(lost, report.Blocker{Subject: w.String(), Workload: w.String(), Reason: "to accept that, set " + acceptingLine(w.Namespace, w.Name)})
			}
		}
	}
	return lost
}
