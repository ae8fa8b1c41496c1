package drain

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// surgeRule turns an eviction into a surge where the user has asked for that, and keeps the
// surged pod until its replacement is Ready. No pod is down meanwhile, so no floor sets the pace.
type surgeRule struct{}

// quotaDelay lets a ResourceQuota's status catch up with a pod that has just gone.
const quotaDelay = 2 * time.Second

func (r surgeRule) judge(d *decision, move *Move) verdict {
	p, w := move.Pod, move.Pod.Workload
	if !p.Serving() || !d.roll.Surge || d.overruled(report.Replacement, w) {
		return verdict{}
	}
	t := d.tally(w)
	if d.memory.mayGo(p) {
		t = t.beforeAsking(p)
	}
	switch owner := d.cluster.Controllers[w]; {
	case p.Surged && t.ready+t.surged <= t.target && !r.outOfQuota(d, p, t):
		return wait(report.Replacement, "drain.surge keeps it until its replacement is Ready: "+t.shortfall())
	case !canSurge(d.cluster, p):
	case max(t.target-t.ready, r.extraPods(d, t)) >= owner.MaxSurge || t.surged > 0 && owner.CreateFailure != "":
		return wait(report.Replacement, w.String()+" has all the replacements on their way that it can have: "+t.shortfall())
	default:
		*move = Move{Pod: p, How: Surge}
	}
	return verdict{}
}

// extraPods counts a surged pod from the request to surge it until its eviction has been accepted.
func (surgeRule) extraPods(d *decision, t *tally) int {
	return t.surged + countFunc(t.going, func(p *snapshot.Pod) bool { return p.Serving() && (!p.Surged || !d.memory.accepted(p)) })
}

// outOfQuota reports whether a surged pod holds the very quota that its replacement needs. It is then
// evicted within its floor. Any other refusal is waited out: the pod would not come back.
func (surgeRule) outOfQuota(d *decision, p *snapshot.Pod, t *tally) bool {
	if t.createFailure == "" || len(t.going)+len(t.settling) > 0 || t.live() >= t.target || t.awaitsStart() {
		return false
	}
	if d.cluster.QuotasHidden {
		d.warn(report.QuotasHidden)
	}
	quota := d.cluster.FullQuota(p)
	if quota == "" || !d.due(d.memory.goingAt[p.Workload].Add(quotaDelay)) {
		return false
	}
	d.warn(p.Workload.String() + " cannot start an extra pod within ResourceQuota " + quota + ", so its old pods go first, within its floor")
	return true
}

// canSurge is false where two copies of the pod must not, or cannot, run at once.
func canSurge(c *snapshot.Cluster, p *snapshot.Pod) bool {
	owner := c.Controllers[p.Workload]
	exclusive := func(name string) bool {
		claim := c.Claims[name]
		return claim == nil || !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) &&
			!slices.Contains(claim.Spec.AccessModes, corev1.ReadOnlyMany)
	}
	return owner != nil && owner.CanSurge && !p.Surged && !p.PerNode && !p.AvoidsSiblings && !slices.ContainsFunc(p.Claims, exclusive)
}
