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

// teardownRule has a teardown leave the pods that would only keep it waiting.
type teardownRule struct{}

func (teardownRule) exempt(d *decision, p *snapshot.Pod) string {
	if d.roll.Goal != Teardown {
		return ""
	}
	if reason := d.memory.abandoned[p.Workload.String()]; reason != "" || p.Terminating() || d.memory.mayGo(p) {
		return reason
	}
	for _, r := range []rule{sidecarRule{}, holdRule{}, bareRule{}} {
		if v := r.judge(d, &Move{Pod: p}); v.wait {
			return v.reason
		}
	}
	if t, reason := d.tally(p.Workload), outOfOrder(d.cluster, p); t.ready >= t.best && reason != "" {
		return reason // for a pod that was broken all along, and so may never mend
	}
	if p.Surged || p.PerNode { // neither needs a place
		return ""
	}
	return nowhereToGo(d, p)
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

func refugeOf(d *decision) *refuge {
	if d.refuge == nil {
		d.refuge = &refuge{room: roomThatStays(d.cluster, d.roll), starting: startingNodes(d)}
	}
	return d.refuge
}

// nowhereToGo says why no node takes a pod, now or once it has started.
func nowhereToGo(d *decision, p *snapshot.Pod) (reason string) {
	if space := refugeOf(d).room.Fresh(); !space.Take(p) && !awaitStartingNode(d, p).wait {
		reason, _ = space.Explain(p)
	}
	return reason
}

// awaitStartingNode waits for a node that will suit a pod once it has started. A component
// that is renamed with no alias is a creation, and a teardown right behind it.
func awaitStartingNode(d *decision, p *snapshot.Pod) verdict {
	for _, n := range refugeOf(d).starting {
		if n.room.Fresh().Take(p) {
			return n.wait
		}
	}
	return verdict{}
}

func startingNodes(d *decision) (nodes []startingNode) {
	base := d.baseline
	for _, n := range d.cluster.Nodes {
		if !d.roll.stays(n) {
			continue
		}
		kept := slices.Contains(d.roll.Kept, n.Group)
		var trouble string
		switch taint := base.startupTaint(n, base.Taints); {
		case n.Ready && taint != "":
			trouble = "still has the taint " + taint
		case !n.Ready && (kept || n.Object.CreationTimestamp.Add(joinTime).After(d.now)):
			trouble = "is not Ready"
		default:
			continue
		}
		started := snapshot.Imagine(n.Object.Labels, slices.DeleteFunc(slices.Clone(n.Object.Spec.Taints), func(t corev1.Taint) bool {
			return t.Key == corev1.TaintNodeUnreachable || base.isStartupTaint(t.Key, slices.Contains(base.Taints, t.Key))
		}), n)
		started.Used = n.Used
		v := wait(report.Room, "it has nowhere to go but "+n.Name+", which "+trouble)
		if kept {
			v.cause = report.Unstarted
		}
		nodes = append(nodes, startingNode{fit.NewRoom(d.cluster, []*snapshot.Node{started}, fit.Growth{}), v})
	}
	return nodes
}

// Unmoved lists the pods on the old nodes that a plan which ends here has not named.
func Unmoved(c *snapshot.Cluster, roll Roll, plan report.Status) (left []report.Blocker) {
	named := map[string]bool{}
	for _, b := range slices.Concat(plan.Blockers, plan.Left) {
		named[b.Subject] = true
	}
	for _, g := range roll.Old {
		for _, n := range c.Groups[g.Name] {
			for _, p := range n.Pods {
				if p.Movable() && !named[p.String()] {
					left = append(left, report.Blocker{Subject: p.String(), Node: n.Name, Reason: "the drain did not get to it"})
				}
			}
		}
	}
	return left
}
