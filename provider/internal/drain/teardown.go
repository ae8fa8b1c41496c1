package drain

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// joinTime is how long EKS gives a node to become Ready.
const joinTime = 15 * time.Minute

// leftByTeardown says why a teardown does not move a pod, if it does not.
func (d *decision) leftByTeardown(p *Pod) string {
	if reason := d.memory.abandoned[p.workload]; reason != "" || p.terminating() || d.memory.claimed(p) {
		return reason
	}
	if _, reason := d.objection(p); reason != "" {
		return reason
	}
	if t, reason := d.tally(p.workload), d.outOfOrder(p); t.ready >= t.target && reason != "" {
		return reason // for a pod that was broken all along, and so may never mend
	}
	if space := d.untakenRoom(); !p.surged && !space.take(p) && d.startingNodeFor(p) == nil {
		_, reason := space.explain(p)
		return reason
	}
	return ""
}

// startingNodeFor returns a node that will suit a pod once it has started. A component
// that is renamed with no alias is a creation, and a teardown right behind it.
func (d *decision) startingNodeFor(p *Pod) *Node {
	old, _ := d.baseline()
	for _, n := range d.cluster.sorted {
		if n.cordoned || n.leaving || d.roll.isOld(n.group) {
			continue
		}
		joining := !n.ready && (slices.Contains(d.roll.Kept, n.group) || n.object.CreationTimestamp.Add(joinTime).After(d.now))
		if !joining && (!n.ready || d.startupTaint(n, old.Taints) == "") {
			continue
		}
		started := *n
		started.object = n.object.DeepCopy()
		started.object.Spec.Taints = slices.DeleteFunc(started.object.Spec.Taints, func(t corev1.Taint) bool {
			return t.Key == corev1.TaintNodeUnreachable || d.isStartupTaint(t.Key, slices.Contains(old.Taints, t.Key))
		})
		if space := (&room{cluster: d.cluster, nodes: []*Node{&started}, taken: map[*Node]resources{}}); space.take(p) {
			return n
		}
	}
	return nil
}

// awaitStart is the verdict on a pod that has only a starting node to go to.
func (d *decision) awaitStart(n *Node) verdict {
	reason := "it has nowhere to go but " + n.name + ", which is not Ready"
	if old, _ := d.baseline(); n.ready {
		reason = "it has nowhere to go but " + n.name + ", which still has the taint " + d.startupTaint(n, old.Taints)
	}
	if slices.Contains(d.roll.Kept, n.group) {
		return blocked(Unstarted, reason)
	}
	return blocked(Room, reason)
}

// unmoved lists the pods on the old nodes that a plan which ends here has not named.
func unmoved(c *Cluster, roll Roll, plan Plan) (left []Blocker) {
	named := map[string]bool{}
	for _, b := range slices.Concat(plan.Blockers, plan.Left) {
		named[b.Subject] = true
	}
	for _, g := range roll.Old {
		for _, n := range c.groups[g.Name] {
			for _, p := range n.pods {
				if p.movable() && !named[p.String()] {
					left = append(left, Blocker{Subject: p.String(), Node: n.name, Reason: "the drain did not get to it"})
				}
			}
		}
	}
	return left
}
