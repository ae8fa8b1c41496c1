package drain

import (
	"os"
	"strings"
)

// Runner tells which pod Pulumi itself runs in: a CI job's, or the Kubernetes operator's.
type Runner struct {
	Hostname string
	// Namespace is empty when no service account is mounted.
	Namespace string
}

// ThisRunner is zero outside a pod.
func ThisRunner() Runner {
	if os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		return Runner{}
	}
	hostname := os.Getenv("HOSTNAME")
	if hostname == "" {
		hostname, _ = os.Hostname() // without one, no pod is taken for ours
	}
	namespace, _ := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	return Runner{Hostname: hostname, Namespace: string(namespace)}
}

func (r Runner) is(p *Pod) bool {
	return r.Hostname != "" && r.Hostname == p.hostname && (r.Namespace == "" || r.Namespace == p.Namespace)
}

// hostnameOf cuts a pod's name as the kubelet does.
func hostnameOf(podName string) string {
	return strings.TrimRight(podName[:min(len(podName), 63)], "-.")
}

const runsPulumi = "it runs this very update"

// ownPod returns the pod that Pulumi runs in, if that is on an old node.
func (d *decision) ownPod() *Pod {
	if d.roll.Runner.Hostname == "" {
		return nil
	}
	for _, n := range d.old {
		for _, p := range n.pods {
			if p.movable() && d.roll.Runner.is(p) {
				return p
			}
		}
	}
	return nil
}

// moveOwnPod ends a roll in which nothing else is left. The group cannot be deleted under
// the update that deletes it, so this one stops, and the next starts on a new node.
func (d *decision) moveOwnPod(p *Pod) {
	d.plan.Done = false
	hold, _ := d.hold(p)
	switch {
	case p.terminating() || d.memory.accepted(p) && d.memory.claimed(p):
		d.plan.OwnPod = p.String() + ", which runs this update, is moving to a new node"
	case !p.replaced() || hold != "":
		d.plan.OwnPod = "only " + p.String() + " is left, which runs this update and has to end first"
	case d.memory.drains <= 1: // or the other drains would die with it
		d.move(p)
	}
}
