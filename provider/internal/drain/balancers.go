package drain

import (
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// A load balancer takes minutes to find a new target healthy, and to stop sending to an old one. So a target is
// taken out well before it ends, and only while others serve. fronts.go says how each target stands.

// rounds is how many steps a workload's targets are replaced in, at most. Each costs a delay, and the rest bear its load.
const rounds = 3

// balancerRule keeps a pod that a load balancer still depends on.
func balancerRule(v *view, move Move) verdict {
	p := move.Pod
	if move.How == Surge || !p.Serving() || !p.Replaced() || !v.fronts.any() {
		return verdict{}
	}
	keep := v.toKeep(p)
	for _, f := range v.cluster.FrontsOf(p) {
		if f.ByIP && !v.mayDoWithout(f, p, keep) {
			return wait(report.Balancer, f.Name+" has yet to find the pods that take over healthy"+byWhat(f))
		}
	}
	beside := func(other *snapshot.Pod) bool { return other.Node == p.Node }
	if !v.servesThroughNode(p) || keep == 0 || v.hasSiblings(p, 1, beside) || v.hasLeftBalancers(p.Node) {
		return verdict{}
	}
	return wait(report.Balancer, "it serves through its node, and "+v.whyStillATarget(p.Node))
}

// servesThroughNode reports whether a pod's node is a target that works only as long as it has such a pod.
func (v *view) servesThroughNode(p *snapshot.Pod) bool { return len(v.localFronts(p)) > 0 }

// toKeep is how many of a workload's other pods must take traffic before one stops. A single replica that does not surge has its gap.
func (v *view) toKeep(p *snapshot.Pod) int {
	t := v.tally(p.Workload)
	switch {
	case !p.Movable():
		return 1
	case t.best <= 1:
		return min(1, t.ready+len(t.settling)+t.surged+countFunc(t.going, func(going *snapshot.Pod) bool { return going == p })-1)
	}
	return max(1, t.best-max(t.step, (t.best+rounds-1)/rounds))
}

// mayDoWithout reports whether enough of a pod's siblings are a balancer's healthy targets.
func (v *view) mayDoWithout(f *snapshot.Front, p *snapshot.Pod, keep int) bool {
	if keep <= 0 || isKnownIdle(f, p) {
		return true
	}
	another := func(other *snapshot.Pod) bool { return f.ByIP || other.Node != p.Node }
	healthy := func(other *snapshot.Pod) bool { return another(other) && v.isHealthyTarget(f, other) }
	nodesByClock := !f.Asked() && !f.ByIP
	// The rest only share the load. One that was no target before the roll will not be, and by the clock any is soon.
	sharing := func(other *snapshot.Pod) bool {
		if other.Surged && v.roll.retires(other.Node) && !p.Surged { // its replacement's share is its own to leave by, or it would keep the surge's slot for ever
			return false
		}
		neverWas := isKnownIdle(f, other) && !v.roll.receives(other.Node)
		if other.Node.Exclusion != nil {
			neverWas = (isKnownIdle(f, other) || nodesByClock) && v.wasLeftOut(other.Node)
		}
		return healthy(other) || another(other) && (neverWas || nodesByClock && v.isRegistered(other.Node))
	}
	return v.hasSiblings(p, 1, healthy) && v.hasSiblings(p, keep, sharing) && !v.awaitsTargetInZone(p, healthy)
}

// wasLeftOut reports whether another roll took a node out of the load balancers before this run, and has not come back to it.
func (v *view) wasLeftOut(n *snapshot.Node) bool {
	return !v.roll.retires(n) && n.Exclusion.At.Before(v.roll.Connected) && !v.isYoung(v.roll.Connected)
}

// awaitsTargetInZone reports whether a pod is the last target of its zone, where another is on its way.
// Without cross-zone balancing, the load balancer's address in a zone serves only from that zone.
func (v *view) awaitsTargetInZone(p *snapshot.Pod, healthy func(*snapshot.Pod) bool) bool {
	inZone := func(other *snapshot.Pod) bool { return zoneOf(other.Node) == zoneOf(p.Node) && zoneOf(p.Node) != "" }
	coming := func(other *snapshot.Pod) bool {
		return inZone(other) && !other.Node.Leaving && v.isYoung(other.ReadySince)
	}
	return !v.hasSiblings(p, 1, func(other *snapshot.Pod) bool { return inZone(other) && healthy(other) }) && v.hasSiblings(p, 1, coming)
}

// awaitsSurge reports whether a pod's replacement is to come first, and has yet to show whether it serves the same zone.
func (v *view) awaitsSurge(p *snapshot.Pod) bool {
	t := v.tally(p.Workload)
	if p.Surged {
		return t.ready+len(t.settling)+t.surged <= t.best
	}
	// A surge keeps its slot until its node has left. So two nodes that each hold one and want the other's would wait for ever.
	if t.surged > 0 && t.ready >= t.best && slices.ContainsFunc(v.surgedOn([]*snapshot.Node{p.Node}), v.servesThroughNode) {
		return false
	}
	return v.maySurge(p) && v.wantsSurge(Move{Pod: p, budgets: v.cluster.BudgetsOf(p)})
}

// isYoung reports whether a load balancer may yet take a target that was ready for it at a time.
func (v *view) isYoung(since time.Time) bool { return !v.due(since.Add(2 * v.fronts.patience())) }

// hasSiblings reports whether so many of a pod's siblings serve, are not about to go, and pass a test.
func (v *view) hasSiblings(p *snapshot.Pod, wanted int, test func(*snapshot.Pod) bool) bool {
	for _, other := range v.cluster.Workloads[p.Workload] {
		if wanted > 0 && other != p && other.Serving() && !v.memory.mayGo(other) && !v.moving[other] && test(other) {
			wanted--
		}
	}
	return wanted <= 0
}

func (v *view) whyStillATarget(n *snapshot.Node) string {
	if reason := v.whyNeeded(n); reason != "" && !v.isLeavingBalancers(n) {
		return "that stays in the load balancers until " + reason
	}
	return "the load balancers have yet to stop sending to that"
}

// whyNeeded says what the load balancers must have before they can do without a node, if anything.
func (v *view) whyNeeded(n *snapshot.Node) string {
	if !n.Ready {
		return ""
	}
	for _, f := range v.fronts.ofNodes {
		if !f.Local && !v.hasOtherNode(f, n) {
			return "another instance is healthy in " + f.Name + byWhat(f)
		}
	}
	for _, p := range snapshot.ByName(n.Pods) {
		if lost := !p.Movable() && v.roll.accepts(p.Namespace, p.Workload.Name); lost || !p.Serving() {
			continue
		}
		for _, f := range v.localFronts(p) {
			if !v.mayDoWithout(f, p, max(1, v.toKeep(p))) || v.awaitsSurge(p) && !isKnownIdle(f, p) {
				return "enough other pods of " + p.Workload.String() + " are healthy in " + f.Name + byWhat(f)
			}
		}
	}
	return ""
}

// hasOtherNode reports whether a balancer that any node can serve has one to take a node's place: in its zone if one is on its way.
func (v *view) hasOtherNode(f *snapshot.Front, n *snapshot.Node) bool {
	if f.Asked() && f.Err == nil && !f.Targets[n.Instance] {
		return true
	}
	eligible := func(other *snapshot.Node) bool {
		return other != n && other.Instance != "" && !v.isLeavingBalancers(other)
	}
	healthy := func(other *snapshot.Node) bool { return eligible(other) && v.isHealthyNode(f, other) }
	if f.Service == "" && f.Asked() { // it may pass only the nodes with a certain pod, and those of other clusters
		return hasForeignTarget(f, v.cluster.Nodes) || slices.ContainsFunc(v.cluster.Nodes, healthy)
	}
	others := slices.DeleteFunc(v.lastingNodes(), func(other *snapshot.Node) bool { return !eligible(other) })
	inZone := func(other *snapshot.Node) bool { return zoneOf(other) == zoneOf(n) }
	coming := func(other *snapshot.Node) bool { return inZone(other) && v.isYoung(v.openSince(other)) }
	healthyInZone := func(other *snapshot.Node) bool { return inZone(other) && healthy(other) }
	switch {
	case len(others) == 0: // with no spare node, the old ones that wait are all there is
		return !slices.ContainsFunc(v.cluster.Nodes, eligible) && v.lastTargetMayGo() || slices.ContainsFunc(v.cluster.Nodes, healthy)
	case slices.ContainsFunc(v.cluster.Nodes, healthyInZone):
	case slices.ContainsFunc(others, coming):
		return false
	}
	return slices.ContainsFunc(others, healthy)
}

// lastTargetMayGo is true once no pod is left for it to pass requests to. In waves it is true unless another old node makes way for a new one.
func (v *view) lastTargetMayGo() bool {
	if !v.roll.InWaves() || v.roll.New == nil {
		return !slices.ContainsFunc(v.old, func(n *snapshot.Node) bool { return n.Movable > 0 && !n.TurnOver() })
	}
	return v.roll.countEnded(v.roll.Old)+len(v.old) <= 1 || slices.ContainsFunc(v.new, isReady)
}

func hasForeignTarget(f *snapshot.Front, nodes []*snapshot.Node) bool {
	var healthy int
	for _, passes := range f.Targets {
		if passes {
			healthy++
		}
	}
	return healthy > countFunc(nodes, func(n *snapshot.Node) bool { return f.Targets[n.Instance] })
}

// byWhat names the setting that stands in for AWS's word, where it does.
func byWhat(f *snapshot.Front) string {
	if f.Asked() {
		return ""
	}
	return " (drain.loadBalancerDelay)"
}
