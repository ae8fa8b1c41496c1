package drain

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/fit"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// hostnames gathers what the spreads over host names need of the old nodes.
type hostnames struct {
	unlabel []*snapshot.Node
	// users are the pods for which a node has to keep its label.
	users []*snapshot.Pod
}

func (h *hostnames) note(v fit.Finding) {
	h.unlabel = append(h.unlabel, v.Unlabel...)
	if v.Awaits != nil {
		h.users = append(h.users, v.Awaits)
	}
}

// clearHostnames takes the host name label off the old nodes that a spread must stop counting.
func (d *decision) clearHostnames() {
	d.noteUnscheduledSpreads()
	// A critical pod goes last, and would otherwise wait for the pod that waits for it.
	for _, p := range d.hostnames.users {
		if p.Critical && p.Node.InTurn() && d.roll.retires(p.Node) && d.exempt(p) == "" {
			d.move(p)
		}
	}
	if len(d.hostnames.unlabel) == 0 {
		return
	}
	marked := map[string]bool{}
	for _, mark := range d.plan.Marks {
		marked[mark.Node] = true
	}
	for _, n := range d.hostnames.unlabel {
		if !marked[n.Name] {
			d.mark(n, Mark{Hostname: new(n.Object.Labels[corev1.LabelHostname])})
			marked[n.Name] = true
		}
	}
}

// noteUnscheduledSpreads helps a replacement that is stuck already: version 0.1 evicted its pod, or a kubelet has put its label back.
func (d *decision) noteUnscheduledSpreads() {
	byHost := func(s snapshot.Spread) bool { return s.TopologyKey == corev1.LabelHostname }
	for w := range d.promised {
		if t := d.tallies[w]; t != nil {
			if p := t.unscheduled(); p != nil && p.Unschedulable != "" && slices.ContainsFunc(p.Placement.Spreads, byHost) {
				d.hostnames.note(d.unpromisedRoom().Fresh().Place(p, false))
			}
		}
	}
}

// hostnameToShed returns the label's value, if a drained node is to lose it. The node may stay for long, in a
// pause or after a rollback, and a strict spread that counted it would let no other node take a second pod.
func (v *view) hostnameToShed(n *snapshot.Node) *string {
	countsCordoned := func(s snapshot.Spread) bool { return s.TopologyKey == corev1.LabelHostname && !s.HonorsTaints }
	for _, pods := range v.cluster.Workloads {
		for _, p := range pods {
			if !slices.ContainsFunc(p.Placement.Spreads, countsCordoned) {
				break // its siblings are like it
			}
			if !v.unpromisedRoom().CanLoseHostname(n) {
				return nil
			}
			return new(n.Object.Labels[corev1.LabelHostname])
		}
	}
	return nil
}
