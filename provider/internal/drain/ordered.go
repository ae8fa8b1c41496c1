package drain

import (
	"strconv"
	"time"
)

// An OrderedReady StatefulSet starts a pod only when all those before it are Ready.

// longestBlip is how long a pod may be unready only because a sibling has just gone.
const longestBlip = time.Minute

// outOfOrder says why a serving pod's StatefulSet would not start it again, if it would not.
func (d *decision) outOfOrder(p *Pod) string {
	if elder := d.unreadyElder(p); elder != "" && p.serving() {
		return p.workload.String() + " would not bring it back while " + elder + " is not Ready"
	}
	return ""
}

// missingBehind counts the pods that will not be started until an unready one is mended or moved.
func (d *decision) missingBehind(p *Pod) int {
	t, owner := d.tally(p.workload), d.cluster.controllers[p.workload]
	if owner == nil || !owner.ordered || t.live() >= t.target || d.unreadyElder(p) != "" || !d.due(p.unreadySince.Add(longestBlip)) {
		return 0
	}
	return t.target - t.live()
}

// unreadyElder names the first pod that p's StatefulSet would wait for before it started p.
func (d *decision) unreadyElder(p *Pod) string {
	owner := d.cluster.controllers[p.workload]
	if owner == nil || !owner.ordered {
		return ""
	}
	for i := range owner.replicas {
		name := owner.Name + "-" + strconv.Itoa(owner.firstOrdinal+i)
		if name == p.Name {
			break
		}
		if elder := d.cluster.workloads[p.workload][name]; elder == nil || !elder.serving() {
			return name
		}
	}
	return ""
}
