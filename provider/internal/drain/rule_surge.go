package drain

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// surgeRule turns an eviction into a surge where that is wanted, and keeps the surged pod
// until its replacement is Ready. No pod is down meanwhile, so no floor sets the pace.
func surgeRule(v *view, move Move) verdict {
	p, w := move.Pod, move.Pod.Workload
	overruled := v.overruled(report.Replacement, w) || v.overruled(report.Refused, w) || v.overruled(report.SurgeRefused, w)
	if !p.Serving() || overruled || !v.wantsSurge(move) {
		return verdict{}
	}
	return v.judgeSurge(p, v.tallyFor(p))
}

// wantsSurge is true by default where an eviction would leave the workload no Ready pod, or its budget can never allow one.
func (v *view) wantsSurge(move Move) bool {
	p, t := move.Pod, v.tallyFor(move.Pod)
	notOurs := func(other *snapshot.Pod) bool { return !v.roll.retires(other.Node) }
	switch {
	case v.cameBack(p) && t.surged > 0: // the pod that it was to replace still serves
		return false
	case !p.Surged && t.ready+t.surged > t.best && slices.ContainsFunc(t.surging, notOurs): // that one is the extra pod, and we cannot end its surge
		return false
	case v.roll.NoSurge, !p.Surged && (v.mayRunShort(p) || v.hasGained(p)) && !v.unpromisedRoom().Place(p, true).Fits():
		return false
	case v.roll.Surge, p.Surged:
		return true
	case t.ready+len(t.settling)+t.surged > 1: // it is not the last that serves
	case t.best <= 1, v.floorShortage(move) == "" && allowsOne(move.budgets):
		return true
	}
	return len(move.budgets) == 1 && move.budgets[0].Expected > 0 && move.budgets[0].Needed >= move.budgets[0].Expected
}

func allowsOne(budgets []*snapshot.Budget) bool { return len(budgets) == 0 || budgets[0].Allowed > 0 }

// leaderHint is for a surge that may never end.
func leaderHint(t *tally) string {
	if !slices.ContainsFunc(t.unready, (*snapshot.Pod).Running) || t.best > 1 {
		return ""
	}
	return " (if only a leader is ever Ready, give the Deployment `strategy: Recreate`, and it moves with a gap)"
}

func (v *view) judgeSurge(p *snapshot.Pod, t *tally) verdict {
	w := p.Workload
	// The quota does not count the replacements that have yet to be made.
	quota := v.cluster.QuotaWithoutRoom(p, 1+max(0, t.best-t.live()))
	switch {
	case p.Surged && t.ready+t.surged <= t.best:
		// Another workload may have taken the quota since the surge began.
		quota = v.cluster.QuotaWithoutRoom(p, 1)
		if quota == "" || t.createFailure == "" || !v.givesWayToQuota(p, t) {
			return wait(report.Replacement, "a surge keeps it until its replacement is Ready: "+t.shortfall()+leaderHint(t))
		}
	case !canSurge(v.cluster, p):
		return verdict{}
	case v.memory.surgeRefusals[w] != "":
		return surgeRefused(w, v.memory.surgeRefusals[w])
	case max(t.best-t.ready, v.extraPods(t)) >= v.cluster.Controllers[w].MaxSurge:
		return wait(report.Replacement, w.String()+" has as many replacements on their way as its maxSurge allows: "+t.shortfall())
	case quota == "":
		return verdict{instead: new(v.surge(p))}
	case v.surgeUnderWay(p.Namespace) || !v.givesWayToQuota(p, t):
		return wait(report.Room, "ResourceQuota "+quota+" has no room for its replacement")
	}
	return verdict{warnings: []string{w.String() + " cannot start an extra pod within ResourceQuota " + quota + ", so its old pods go first, within its floor"}}
}

func (v *view) surge(p *snapshot.Pod) Move {
	return Move{Pod: p, How: Surge, Owner: v.cluster.Controllers[p.Workload].UID}
}

// extraPods counts a surged pod from the request to surge it until its eviction has been accepted.
func (v *view) extraPods(t *tally) int {
	isExtra := func(p *snapshot.Pod) bool { return p.Serving() && (!p.Surged || v.moving[p] || !v.memory.accepted(p)) }
	return t.surged + countFunc(t.going, isExtra)
}

// surgeUnderWay reports whether a surge in a namespace holds quota that it will give back.
func (v *view) surgeUnderWay(namespace string) bool {
	for w := range v.promised {
		if w.Namespace != namespace {
			continue
		}
		if t := v.tally(w); t.surged > 0 || slices.ContainsFunc(t.going, func(p *snapshot.Pod) bool { return p.Surged }) {
			return true
		}
	}
	return false
}

// givesWayToQuota reports whether a pod is to be evicted, within its floor, because it holds the very quota that its replacement needs.
// That cannot be taken back, so the pods themselves must bear out the quota's status, which lags behind one that has ended.
func (v *view) givesWayToQuota(p *snapshot.Pod, t *tally) bool {
	overdrawn := v.cluster.QuotaWithoutRoom(p, 0) != ""
	staying := func(other *snapshot.Pod) bool {
		return !other.Terminating() && !v.memory.mayGo(other) && !v.moving[other]
	}
	return !overdrawn && len(t.going)+len(t.settling) == 0 && !t.awaitsStart() && v.cluster.FillsQuota(p, staying)
}

// canSurge is false where two copies of the pod must not, or cannot, run at once.
func canSurge(c *snapshot.Cluster, p *snapshot.Pod) bool { return whyNoSurge(c, p) == "" }

func whyNoSurge(c *snapshot.Cluster, p *snapshot.Pod) string {
	exclusive := func(name string) bool {
		claim := c.Claims[name]
		return claim == nil || !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) &&
			!slices.Contains(claim.Spec.AccessModes, corev1.ReadOnlyMany)
	}
	avoidsSiblings := func(t snapshot.Term) bool { // in a way that new nodes alone do not satisfy
		return t.TopologyKey != corev1.LabelHostname && c.Selects(&t, p)
	}
	switch owner := c.Controllers[p.Workload]; {
	case p.Surged || p.PerNode:
		return "it cannot leave its controller"
	case owner == nil || p.Workload.Kind != snapshot.KindDeployment:
		return "only a Deployment can start an extra pod"
	case slices.ContainsFunc(p.Claims, exclusive):
		return "its volume can be on only one node"
	case !owner.CanSurge:
		return "its strategy is Recreate, or has maxSurge: 0"
	case slices.ContainsFunc(p.Placement.AntiAffinity, avoidsSiblings):
		return "its anti-affinity keeps a second pod out of its zone"
	}
	return ""
}
