package drain

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// laggingPercent of a successor's nodes, rounded down, need not be healthy.
const laggingPercent = 5

// successorTrouble says why the new group is not healthy, if it is not.
func (d *decision) successorTrouble() string {
	if d.roll.Unread != nil {
		return "AWS does not say how the groups stand: " + d.roll.Unread.Error()
	}
	s := d.roll.New
	if s == nil {
		return ""
	}
	var example string
	daemonSets := d.workingDaemonSets()
	for _, n := range d.new {
		if trouble := d.nodeTrouble(n, daemonSets); trouble != "" {
			example = "; " + n.name + " " + trouble
			continue
		}
		if d.plan.NewNodes++; n.readySince.After(d.plan.newNodesReadyAt) {
			d.plan.newNodesReadyAt = n.readySince
		}
	}
	shortfall := fmt.Sprintf("the new group %s has %d of %d nodes ready for pods%s", s.Name, d.plan.NewNodes, s.Desired, example)
	switch {
	case s.Trouble != "":
		return fmt.Sprintf("the new group %s is %s", s.Name, s.Trouble)
	case d.plan.NewNodes < s.Desired-s.Desired*laggingPercent/100:
		return shortfall
	case d.plan.NewNodes == 0 && slices.ContainsFunc(d.old, func(n *Node) bool { return n.movable > 0 }):
		return emptySuccessor("the new group " + s.Name)
	case d.plan.NewNodes < s.Desired:
		d.plan.Lagging = shortfall
	}
	return ""
}

func emptySuccessor(subject string) string {
	return subject + " has no node for the pods that have to move: give it a scalingConfig.desiredSize of 1 or more"
}

// nodeTrouble says why a new node is not ready for pods, if it is not.
func (d *decision) nodeTrouble(n *Node, daemonSets []Workload) string {
	switch {
	case !n.ready:
		return "is not Ready"
	case n.cordoned:
		return "is cordoned"
	case !n.labelled: // and so lacks the group's own labels and taints too
		return "has yet to get the label " + GroupLabel
	}
	if key := d.startupTaint(n, d.roll.New.Taints); key != "" {
		return "still has the taint " + key
	}
	for _, w := range daemonSets {
		if count := n.daemonSets[w]; count.ready == 0 && (count.pods > 0 || d.cluster.daemonSets[w].belongsOn(n)) {
			return "has no Ready pod of " + w.String() + ", which is Ready on the old nodes"
		}
	}
	return ""
}

// baseline is the group that ran before the roll, which the new one is compared with.
func (d *decision) baseline() (Group, []*Node) {
	for _, g := range d.roll.Old {
		if nodes := d.cluster.groups[g.Name]; len(nodes) > 0 {
			return g, nodes
		}
	}
	return Group{}, nil
}

func (d *decision) workingDaemonSets() []Workload {
	working := map[Workload]int{}
	_, nodes := d.baseline()
	for _, n := range nodes {
		for w, count := range n.daemonSets {
			if count.ready > 0 {
				working[w]++
			}
		}
	}
	return sortedWorkloads(working)
}

// startupTaint returns the key of a taint that an agent has yet to lift from a node whose group declares those given.
func (d *decision) startupTaint(n *Node, declared []string) string {
	for _, t := range n.object.Spec.Taints {
		if repels(&t) && d.isStartupTaint(t.Key, slices.Contains(declared, t.Key)) {
			return t.Key
		}
	}
	return ""
}

// isStartupTaint goes by what became of the taint on the old nodes, and by its name where
// they never had it. Any other taint may be meant to stay, and is left to the fit check.
func (d *decision) isStartupTaint(key string, declared bool) bool {
	old, _ := d.baseline()
	names := func(signs ...string) bool {
		return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(strings.ToLower(key), sign) })
	}
	switch kept := d.oldNodesKeep(key); {
	case declared && (kept || slices.Contains(old.Taints, key)):
		return !kept
	case names("not-ready", "notready", "uninitialized", "unregistered", "network-unavailable",
		"startup-taint.cluster-autoscaler", "ignore-taint.cluster-autoscaler", "readiness.k8s.io/"):
		return true
	default:
		return names("startup") && !declared && !kept
	}
}

// oldNodesKeep goes by the majority: one node may have just joined, or have had a taint removed by hand.
func (d *decision) oldNodesKeep(key string) bool {
	kept, known := d.keptTaints[key]
	if !known {
		_, nodes := d.baseline()
		tainted := countFunc(nodes, func(n *Node) bool { return HasTaint(n.object, key) })
		kept = tainted*2 > len(nodes)
		d.keptTaints[key] = kept
	}
	return kept
}

// HasTaint reports whether a node has a taint with this key.
func HasTaint(n *corev1.Node, key string) bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

func countFunc[T any](items []T, counts func(T) bool) (n int) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}
