package drain

import (
	"strconv"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// An OrderedReady StatefulSet starts a pod only when all those before it are Ready.

// longestBlip is how long a pod may be unready only because a sibling has just gone.
const longestBlip = time.Minute

// outOfOrder says why a serving pod's StatefulSet would not start it again, if it would not.
func outOfOrder(c *snapshot.Cluster, p *snapshot.Pod) string {
	if elder := unreadyElder(c, p); elder != "" && p.Serving() {
		return p.Workload.String() + " would not bring it back while " + elder + " is not Ready"
	}
	return ""
}

// missingBehind counts the pods that will not be started until an unready one is mended or moved.
func missingBehind(v *view, p *snapshot.Pod) int {
	t, owner := v.tally(p.Workload), v.cluster.Controllers[p.Workload]
	lacksPods := owner != nil && owner.Ordered && t.live() < t.best
	if !lacksPods || unreadyElder(v.cluster, p) != "" || !v.due(p.UnreadySince.Add(longestBlip)) {
		return 0
	}
	return t.best - t.live()
}

// unreadyElder names the first pod that p's StatefulSet would wait for before it started p.
func unreadyElder(c *snapshot.Cluster, p *snapshot.Pod) string {
	owner := c.Controllers[p.Workload]
	if owner == nil || !owner.Ordered {
		return ""
	}
	for i := range owner.Replicas {
		name := owner.Name + "-" + strconv.Itoa(owner.FirstOrdinal+i)
		if name == p.Name {
			break
		}
		if elder := c.Workloads[p.Workload][name]; elder == nil || !elder.Serving() {
			return name
		}
	}
	return ""
}
