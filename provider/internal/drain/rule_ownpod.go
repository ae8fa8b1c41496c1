package drain

import "github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"

// PulumiPod tells which pod Pulumi itself runs in: a CI job's, or the Kubernetes operator's.
type PulumiPod struct {
	Hostname string
	// Namespace is empty when no service account is mounted.
	Namespace string
}

func (r PulumiPod) is(p *snapshot.Pod) bool {
	return r.Hostname != "" && r.Hostname == p.Hostname && (r.Namespace == "" || r.Namespace == p.Namespace)
}

// ownPodRule moves the pod that runs Pulumi last of all. No node waits for it.
type ownPodRule struct{}

func (ownPodRule) exempt(d *decision, p *snapshot.Pod) string {
	if d.roll.PulumiPod.is(p) {
		return "it runs this very update"
	}
	return ""
}

// find returns that pod, if it is on an old node.
func (ownPodRule) find(d *decision) *snapshot.Pod {
	if d.roll.PulumiPod.Hostname == "" {
		return nil
	}
	for _, n := range d.old {
		for _, p := range n.Pods {
			if p.Movable() && d.roll.PulumiPod.is(p) {
				return p
			}
		}
	}
	return nil
}

// finish ends a roll in which nothing else is left. The group cannot be deleted under
// the update that deletes it, so this one stops, and the next starts on a new node.
func (r ownPodRule) finish(d *decision) {
	p := r.find(d)
	if p == nil || d.roll.Goal == Teardown || d.roll.Goal == Back {
		return
	}
	d.plan.Done = false
	hold, _ := heldBy(p, d.roll.Options, d.now)
	switch {
	case p.Terminating() || d.memory.accepted(p) && d.memory.moves[p.UID].how != Surge:
		d.plan.OwnPod = p.String() + ", which runs this update, is moving to a new node"
	case !p.Replaced() || hold != "":
		d.plan.OwnPod = "only " + p.String() + " is left, which runs this update and has to end first"
	case d.memory.drains <= 1: // or the other drains would die with it
		d.move(p)
	}
}
