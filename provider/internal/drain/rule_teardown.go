package drain

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/eksroll/pulumi-eksroll/provider/internal/fit"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// joinTime is how long EKS gives a node to become Ready.
const joinTime = 15 * time.Minute

// teardownExemption has a teardown leave the pods that would only keep it waiting.
func teardownExemption(v *view, p *snapshot.Pod) string {
	if !v.policy.BestEffort {
		return ""
	}
	if reason := v.memory.abandoned[p.Workload.String()]; reason != "" || p.Terminating() || v.memory.mayGo(p) {
		return reason
	}
	for _, rule := range []rule{sidecarRule, heldRule, bareRule} {
		if said := rule(v, Move{Pod: p}); said.wait {
			return said.reason
		}
	}
	if t, reason := v.tally(p.Workload), outOfOrder(v.cluster, p); t.ready >= t.best && reason != "" {
		return reason // for a pod that was broken all along, and so may never mend
	}
	if p.Surged || p.PerNode { // neither needs a place
		return ""
	}
	return v.nowhereToGo(p)
}

// refuge is where a teardown's pods could go. Every pod is put to it, so it is worked out once in a decision.
type refuge struct {
	room *fit.Room
	// starting holds, for each node that is still starting, its room once it has, and the wait for that.
	starting []startingNode
}

type startingNode struct {
	room *fit.Room
	wait verdict
}

func (v *view) findRefuge() *refuge {
	if v.refuge == nil {
		v.refuge = &refuge{room: roomThatStays(v.cluster, v.roll), starting: v.startingNodes()}
	}
	return v.refuge
}

// nowhereToGo says why no node takes a pod, now or once it has started.
func (v *view) nowhereToGo(p *snapshot.Pod) (reason string) {
	if space := v.findRefuge().room.Fresh(); !space.Take(p) && !v.awaitStartingNode(p).wait {
		reason, _ = space.Explain(p)
	}
	return reason
}

// awaitStartingNode waits for a node that will suit a pod once it has started. A component
// that is renamed with no alias is a creation, and a teardown right behind it.
func (v *view) awaitStartingNode(p *snapshot.Pod) verdict {
	for _, n := range v.findRefuge().starting {
		if n.room.Fresh().Take(p) {
			return n.wait
		}
	}
	return verdict{}
}

func (v *view) startingNodes() (nodes []startingNode) {
	base := v.baseline
	for _, n := range v.cluster.Nodes {
		if !v.roll.stays(n) {
			continue
		}
		kept := slices.Contains(v.roll.Kept, n.Group)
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
		said := wait(report.Room, "it has nowhere to go but "+n.Name+", which "+trouble)
		if kept {
			said.cause = report.Unstarted
		}
		nodes = append(nodes, startingNode{fit.NewRoom(v.cluster, []*snapshot.Node{started}, fit.Growth{}), said})
	}
	return nodes
}

// Unmoved lists the pods on the old nodes that a plan which ends here has not named.
func Unmoved(c *snapshot.Cluster, roll Roll, status report.Status) (left []report.Blocker) {
	named := map[types.UID]bool{}
	for _, b := range slices.Concat(status.Blockers, status.Left) {
		named[b.Pod] = true
	}
	for _, n := range roll.OldNodes(c) {
		for _, p := range n.Pods {
			if p.Movable() && !named[p.UID] {
				left = append(left, report.Blocker{Subject: p.String(), Node: n.Name, Reason: "the drain did not get to it", Pod: p.UID})
			}
		}
	}
	return left
}
