package drain

import (
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// PulumiPod tells which pod Pulumi itself runs in: a CI job's, or the Kubernetes operator's.
type PulumiPod struct {
	Hostname string
	// Namespace is empty when no service account is mounted.
	Namespace string
}

func (r PulumiPod) is(p *snapshot.Pod) bool {
	return r.Hostname != "" && r.Hostname == p.Hostname && (r.Namespace == "" || r.Namespace == p.Namespace)
}

// pulumiPodExemption moves the pod that runs Pulumi last of all. No node waits for it.
func pulumiPodExemption(v *view, p *snapshot.Pod) string {
	if v.roll.PulumiPod.is(p) {
		return "it runs this very update"
	}
	return ""
}

// pulumiPod returns that pod, if it is on an old node.
func (v *view) pulumiPod() *snapshot.Pod {
	if v.roll.PulumiPod.Hostname == "" {
		return nil
	}
	for _, n := range v.old {
		for _, p := range n.Pods {
			if p.Movable() && v.roll.PulumiPod.is(p) {
				return p
			}
		}
	}
	return nil
}

// isMoving reports whether there is such a pod, and it is about to end.
func (v *view) isMoving(p *snapshot.Pod) bool {
	return p != nil && (p.Terminating() || v.memory.accepted(p) && v.memory.moves[p.UID].how != Surge)
}

const runsOnOldNode report.BarrierCause = "runs-on-old-node"

// pulumiPodStays stops the update that is about to end with its pod, without a wait for that pod's replacement.
func (d *decision) pulumiPodStays() bool {
	p := d.pulumiPod()
	if d.isMoving(p) {
		d.stopForPulumiPod(p.String() + ", which runs this update, is moving to a new node")
	}
	return !d.isMoving(p)
}

// pulumiPodIsElsewhere is asked when nothing else is left. The group cannot be deleted under
// the update that deletes it, so this one stops, and the next starts on a new node.
func (d *decision) pulumiPodIsElsewhere() bool {
	p := d.pulumiPod()
	if p == nil {
		return true
	}
	if held, _ := heldBy(p, d.roll.Options, d.now); !p.Replaced() || held != "" {
		d.stopForPulumiPod("only " + p.String() + " is left, which runs this update and has to end first")
	} else if d.memory.drains <= 1 { // or the other drains would die with it
		d.move(p)
	}
	return false
}

func (d *decision) stopForPulumiPod(reason string) {
	d.bar(report.Barrier{Cause: runsOnOldNode, Effect: report.Stops, Reason: reason, Wording: report.Wording{
		WayOn: "Run `pulumi up` from the next pod, which starts on a new node, to finish",
	}})
}
