package drain

import (
	"maps"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// A load balancer takes minutes to find a new target healthy, and to stop sending to an old one. So a target is taken out
// well before it ends, and only while others serve. Where AWS cannot be asked, each of the two takes drain.loadBalancerDelay.

// defaultBalancerDelay is about what a Network Load Balancer takes to register a target.
const defaultBalancerDelay = 3 * time.Minute

// rounds is how many steps a workload's targets are replaced in, at most. Each costs a delay or two, and the rest bear its load.
const rounds = 3

// fronts is what a decision knows of the load balancers.
type fronts struct {
	// delay is drain.loadBalancerDelay as it applies in this cluster. nodeDelay is the same, or 0 if only pods are targets.
	delay, nodeDelay time.Duration
	// attached are those of the old groups, of which AWS tells.
	attached []cloud.Balancer
	// excluding holds the nodes that this decision takes out.
	excluding map[*snapshot.Node]bool
	// due is when the last of the delays ends that it has had to wait for.
	due time.Time
}

func newFronts(c *snapshot.Cluster, roll Roll) fronts {
	f, all := fronts{excluding: map[*snapshot.Node]bool{}}, c.Frontage()
	if all.ByInstance || all.ByIP {
		f.delay = defaultBalancerDelay
	}
	f.delay = ptr.Deref(roll.LoadBalancerDelay, f.delay)
	if all.ByInstance || !all.ByIP {
		f.nodeDelay = f.delay
	}
	for _, g := range roll.Old {
		f.attached = append(f.attached, g.Balancers...)
	}
	return f
}

// hasPassed reports whether a delay has, since the latest of some times.
func (v *view) hasPassed(delay time.Duration, since ...time.Time) bool {
	until := slices.MaxFunc(since, time.Time.Compare).Add(delay)
	if delay == 0 || v.due(until) {
		return true
	}
	if until.After(v.fronts.due) {
		v.fronts.due = until
	}
	return false
}

// listed reports whether AWS says that a node's instance is a target, and whether it is a healthy one.
func (v *view) listed(n *snapshot.Node) (listed, healthy bool) {
	for _, b := range v.fronts.attached {
		passes, is := b.Targets[n.Instance]
		listed, healthy = listed || is, healthy || passes
	}
	return listed, healthy
}

func (v *view) isLeavingBalancers(n *snapshot.Node) bool {
	return n.Excluded || n.Exclusion != nil || v.fronts.excluding[n] || v.memory.excluding[n.Name]
}

// hasLeftBalancers reports whether no request can reach a node any more.
func (v *view) hasLeftBalancers(n *snapshot.Node) bool {
	if !n.Ready {
		return true
	}
	listed, _ := v.listed(n)
	if listed || n.Exclusion == nil {
		return !listed && n.Excluded
	}
	return v.hasPassed(v.fronts.nodeDelay, n.Exclusion.At)
}

// servesThroughNode reports whether a pod's node is a target that works only as long as it has such a pod.
func (v *view) servesThroughNode(p *snapshot.Pod) bool {
	listed, _ := v.listed(p.Node)
	return listed && len(p.Placement.Ports) > 0 || v.cluster.FrontageOf(p).Local
}

// takesTraffic reports whether the load balancers have come to send to a pod through its node.
func (v *view) takesTraffic(p *snapshot.Pod) bool {
	n, front := p.Node, v.cluster.FrontageOf(p)
	if _, healthy := v.listed(n); v.isLeavingBalancers(n) || !healthy && len(v.fronts.attached) > 0 && !front.ByInstance {
		return false
	}
	return !front.Local || v.hasPassed(v.fronts.nodeDelay, p.ReadySince, n.ReadySince, v.roll.Reopened[n.Name])
}

// toKeep is how many of a workload's other pods must take traffic before one stops. A single replica that does not surge has its gap.
func (v *view) toKeep(p *snapshot.Pod) int {
	t := v.tally(p.Workload)
	switch {
	case !p.Movable() || p.Surged && t.best <= 1:
		return 1
	case t.best <= 1:
		return 0
	}
	return max(1, t.best-max(t.step, (t.best+rounds-1)/rounds))
}

// hasSiblings reports whether so many of a pod's siblings serve, are not about to go, and pass a test.
func (v *view) hasSiblings(p *snapshot.Pod, wanted int, test func(*snapshot.Pod) bool) bool {
	for _, other := range v.cluster.Workloads[p.Workload] {
		if wanted > 0 && other != p && v.keepsServing(other) && test(other) {
			wanted--
		}
	}
	return wanted <= 0
}

// balancerRule keeps a pod that a load balancer still depends on.
func balancerRule(v *view, move Move) verdict {
	p := move.Pod
	unfronted := v.fronts.delay == 0 && len(v.fronts.attached) == 0
	if unfronted || move.How == Surge || !p.Serving() || !p.Replaced() {
		return verdict{}
	}
	registered := func(other *snapshot.Pod) bool {
		return other.HasTargetGate || v.hasPassed(v.fronts.delay, other.ReadySince)
	}
	if v.cluster.FrontageOf(p).ByIP && !p.HasTargetGate && !v.hasSiblings(p, v.toKeep(p), registered) {
		return wait(report.Balancer, "its load balancer has yet to register the pods that take over (drain.loadBalancerDelay)")
	}
	beside := func(other *snapshot.Pod) bool { return other.Node == p.Node }
	isNeeded := v.servesThroughNode(p) && v.toKeep(p) > 0 && !v.hasSiblings(p, 1, beside)
	if !isNeeded || v.hasLeftBalancers(p.Node) || !v.roll.retires(p.Node) {
		return verdict{}
	}
	return wait(report.Balancer, "it serves through its node, and "+v.whyStillATarget(p.Node))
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
	serve := "take traffic"
	for _, b := range v.fronts.attached {
		if !b.Targets[n.Instance] {
			continue
		}
		if !v.hasOtherTarget(b, n) {
			return "another instance is healthy in " + b.Name
		}
		serve = "are healthy in " + b.Name
	}
	for _, p := range snapshot.ByName(n.Pods) {
		elsewhere := func(other *snapshot.Pod) bool { return other.Node != n && v.takesTraffic(other) }
		lost := !p.Movable() && v.roll.accepts(p.Namespace, p.Workload.Name)
		if p.Serving() && !lost && v.servesThroughNode(p) && !v.hasSiblings(p, max(1, v.toKeep(p)), elsewhere) {
			return "enough other pods of " + p.Workload.String() + " " + serve
		}
	}
	if v.fronts.nodeDelay == 0 {
		return ""
	}
	others := slices.DeleteFunc(v.lastingNodes(), v.isLeavingBalancers)
	since := func(n *snapshot.Node) time.Time {
		return slices.MaxFunc([]time.Time{n.ReadySince, v.roll.Reopened[n.Name]}, time.Time.Compare)
	}
	earlier := func(a, b *snapshot.Node) int { return since(a).Compare(since(b)) }
	if len(others) > 0 && !v.hasPassed(v.fronts.nodeDelay, since(slices.MinFunc(others, earlier))) {
		return "they have registered the nodes that stay (drain.loadBalancerDelay)"
	}
	return ""
}

func (v *view) hasOtherTarget(b cloud.Balancer, n *snapshot.Node) bool {
	healthy := countFunc(slices.Collect(maps.Values(b.Targets)), func(healthy bool) bool { return healthy })
	return healthy > countFunc(v.cluster.Nodes, func(other *snapshot.Node) bool {
		return b.Targets[other.Instance] && (other == n || v.isLeavingBalancers(other))
	})
}
