package drain

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/fit"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// joinTime is how long EKS gives a node to become Ready.
const joinTime = 15 * time.Minute

// requireRemainingNode ends a teardown when no node stays that takes pods. A provider cannot tell a destroy from a removal, but the cluster can.
func (d *decision) requireRemainingNode() {
	takesPods := func(n *snapshot.Node) bool { return n.Object.Labels["eks.amazonaws.com/compute-type"] != "fargate" }
	if d.roll.Teardown == nil || slices.ContainsFunc(open(d.cluster.Nodes, d.roll), takesPods) {
		return
	}
	if len(d.startingNodes()) == 0 && !d.karpenterStays() {
		d.bar(report.Barrier{Cause: report.NoNodeStays, Effect: report.Ends, Reason: "no other node is Ready and schedulable"})
	}
}

// awaitStartingNode waits for a node that will suit a pod once it has started. A component
// that is renamed with no alias is a creation, and a teardown right behind it.
func (v *view) awaitStartingNode(p *snapshot.Pod) verdict {
	if v.starting == nil {
		v.starting = append([]startingNode{}, v.startingNodes()...)
	}
	for _, n := range v.starting {
		if n.room.Fresh().Take(p) {
			return n.wait
		}
	}
	return verdict{}
}

// startingNode is the room that a node has once it has started, and the wait for that.
type startingNode struct {
	room *fit.Room
	wait verdict
}

func (v *view) startingNodes() (nodes []startingNode) {
	base := v.baseline
	for _, n := range v.cluster.Nodes {
		if !v.roll.stays(n) {
			continue
		}
		kept := v.roll.Teardown != nil && slices.Contains(v.roll.Teardown.Kept, n.Group)
		var trouble string
		switch taint := base.startupTaint(n, base.Taints); {
		case n.Ready && taint != "":
			trouble = "still has the taint " + taint
		case !n.Ready && (kept || n.Object.CreationTimestamp.Add(joinTime).After(v.now)):
			trouble = "is not Ready"
		default:
			continue
		}
		started := snapshot.Imagine(n.Object.Labels, slices.DeleteFunc(slices.Clone(n.Object.Spec.Taints), func(t corev1.Taint) bool {
			return t.Key == corev1.TaintNodeUnreachable || base.isStartupTaint(t.Key, slices.Contains(base.Taints, t.Key))
		}), n)
		started.Used = n.Used
		said := wait(report.Unstarted, "it has nowhere to go but "+n.Name+", which "+trouble)
		nodes = append(nodes, startingNode{fit.NewRoom(v.cluster, []*snapshot.Node{started}, fit.Growth{}), said})
	}
	return nodes
}

// Unmoved lists the pods on the old nodes, which all stay for one reason.
func Unmoved(c *snapshot.Cluster, roll Roll, reason string) (left []report.Blocker) {
	for _, n := range roll.OldNodes(c) {
		for _, p := range n.Pods {
			if p.Movable() {
				left = append(left, report.Blocker{Subject: p.String(), Node: n.Name, Reason: reason, Pod: p.UID})
			}
		}
	}
	return left
}
