package drain

import (
	"cmp"
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Exclusion takes a node out of the load balancers.
type Exclusion struct {
	snapshot.Exclusion
	// Group and Instance are set when AWS has to be told as well. The label means nothing to a load balancer that is attached to a group.
	Group, Instance string
}

// leaveBalancers takes out the nodes whose turn has come. Then it takes out some that are next,
// so that their delays pass side by side, and names the drained ones that are still targets.
func (d *decision) leaveBalancers() {
	var next []*snapshot.Node
	allOut := true
	for _, n := range d.old {
		switch {
		case n.Turn != nil || slices.ContainsFunc(d.plan.Marks, func(m Mark) bool { return m.begins && m.Node == n.Name }):
			allOut = d.exclude(n) && allOut
			if n.TurnOver() && !d.isClear(n) {
				d.block(report.Blocker{Subject: "node " + n.Name, Cause: report.Balancer, Reason: "it is drained, but " + d.whyStillATarget(n)})
			}
		case d.fronts.nodeDelay == 0 && len(d.fronts.attached) == 0:
		case d.givenUp(n) && !d.hasServingTarget(n):
			d.exclude(n)
		case d.mayDrain(n) && d.inZone(n) && d.hasServingTarget(n) && !d.hasPodToAwait(n):
			next = append(next, n)
		}
	}
	quota := d.admission.quota - countFunc(d.plan.Marks, func(m Mark) bool { return m.begins }) - countFunc(next, d.isLeavingBalancers)
	for _, n := range next {
		mayGoAhead := allOut && quota > 0 && !d.admission.resting
		if mayGoAhead && !d.isLeavingBalancers(n) && d.exclude(n) {
			quota--
		}
	}
}

// isClear reports whether the load balancers no longer keep a node's instance from ending.
func (v *view) isClear(n *snapshot.Node) bool {
	unfronted := v.fronts.nodeDelay == 0 && len(v.fronts.attached) == 0
	return unfronted || v.roll.Force && v.memory.overruled[override{cause: report.Balancer}] || v.hasLeftBalancers(n)
}

func (v *view) hasServingTarget(n *snapshot.Node) bool {
	for _, p := range n.Pods {
		if p.Movable() && p.Serving() && v.servesThroughNode(p) {
			return true
		}
	}
	return false
}

// exclude reports whether the node is out, or on its way.
func (d *decision) exclude(n *snapshot.Node) bool {
	listed, _ := d.listed(n)
	last := d.memory.marks[n.Name]
	told := !listed || d.memory.excluding[n.Name] && last.err == nil // AWS is told once in each run
	switch {
	case (n.Exclusion != nil || n.Excluded) && told:
		return true
	case n.Exclusion == nil && !d.memory.excluding[n.Name] && d.whyNeeded(n) != "":
		return false
	}
	exclusion := &Exclusion{Exclusion: *cmp.Or(n.Exclusion, &snapshot.Exclusion{At: d.now, Labelled: !n.Excluded})}
	if listed {
		exclusion.Group, exclusion.Instance = n.Group, n.Instance
	}
	d.fronts.excluding[n] = true
	if i := slices.IndexFunc(d.plan.Marks, func(m Mark) bool { return m.Node == n.Name }); i >= 0 {
		d.plan.Marks[i].Exclusion = exclusion // a node takes one patch at a time
	} else {
		d.mark(n, Mark{Exclusion: exclusion})
	}
	return true
}

// balancerWait is about how long the delays add to a roll.
func (d preview) balancerWait() time.Duration {
	waves := d.roll.Waves(d.roll.Pace(len(d.old)))
	total := d.fronts.nodeDelay * time.Duration(1+waves) // for the first new node to come in, and each wave to go out
	for _, n := range d.old {
		for _, p := range n.Pods {
			front := d.cluster.FrontageOf(p)
			if !p.Movable() || !front.Local && (!front.ByIP || p.HasTargetGate) {
				continue
			}
			best := d.tally(p.Workload).best
			step := max(1, best-d.toKeep(p))
			steps := time.Duration(max(min(waves, best), (best+step-1)/step))
			if front.Local {
				total = max(total, d.fronts.nodeDelay*2*steps)
			} else {
				total = max(total, d.fronts.delay*max(1, steps-1))
			}
		}
	}
	return total
}

// preStopNotice names what only a workload can do. A pod that is a target itself is deregistered only once it has been told to end.
func preStopNotice(v *view, p *snapshot.Pod) string {
	if p.HasPreStop || !v.cluster.FrontageOf(p).ByIP {
		return ""
	}
	return "it is a load balancer's target, and gets requests for a while after it is told to end; unless it goes on serving by itself, give it a preStop delay"
}
