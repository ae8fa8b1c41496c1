package drain

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// This file says how a target stands: by AWS's word, or by drain.loadBalancerDelay where AWS cannot be asked.

const (
	// defaultBalancerDelay is the most that a Network Load Balancer takes to register a target, or to stop sending to one.
	defaultBalancerDelay = 5 * time.Minute
	// longestDeregistration is the longest delay that AWS lets a target group have, and a margin.
	longestDeregistration = time.Hour + defaultBalancerDelay
	// controllerLag is how long AWS may go on calling a node healthy that a controller is about to deregister.
	controllerLag = 10 * time.Second
)

// fronts is what a decision knows of the load balancers.
type fronts struct {
	delay time.Duration
	// ofNodes are those whose targets are instances, and ofPods is true if there are others.
	ofNodes []*snapshot.Front
	ofPods  bool
	// attached stands for all that are attached to the roll's groups. Which of them a pod serves, nothing tells.
	attached *snapshot.Front
	// excluding holds the nodes that this decision takes out.
	excluding map[*snapshot.Node]bool
	// due is when the last of the waits ends that it has had to make, or may.
	due time.Time
}

func newFronts(c *snapshot.Cluster, roll Roll, now time.Time) fronts {
	f := fronts{delay: ptr.Deref(roll.LoadBalancerDelay, defaultBalancerDelay), excluding: map[*snapshot.Node]bool{}}
	for _, front := range c.Fronts() {
		if f.ofPods = f.ofPods || front.ByIP; !front.ByIP {
			f.ofNodes = append(f.ofNodes, front)
		}
	}
	if roll.LoadBalancerDelay != nil && !f.any() { // the user knows of one that we cannot see
		f.ofNodes = []*snapshot.Front{{Balancer: cloud.Balancer{Name: "the load balancer"}}}
	}
	for _, g := range roll.All() {
		for _, b := range g.Balancers {
			f.attach(b, now)
		}
	}
	return f
}

func (f *fronts) attach(b cloud.Balancer, now time.Time) {
	if slices.ContainsFunc(f.ofNodes, func(known *snapshot.Front) bool { return known.Name == b.Name }) {
		return
	}
	f.ofNodes = append(f.ofNodes, &snapshot.Front{Balancer: b, AskedAt: now})
	if f.attached == nil {
		f.attached = &snapshot.Front{Balancer: cloud.Balancer{Name: b.Name, Targets: map[string]bool{}, Draining: map[string]bool{}}, AskedAt: now}
	} else {
		f.attached.Name = "the group's load balancers"
	}
	for instance, healthy := range b.Targets {
		f.attached.Targets[instance] = f.attached.Targets[instance] || healthy
		f.attached.Draining[instance] = f.attached.Draining[instance] || b.Draining[instance]
	}
}

func (f *fronts) any() bool { return f.ofPods || len(f.ofNodes) > 0 }

// patience is how long a load balancer may take over one change.
func (f *fronts) patience() time.Duration { return max(f.delay, defaultBalancerDelay) }

// isAttached reports whether AWS lists a node's instance in a load balancer of its group's own.
func (v *view) isAttached(n *snapshot.Node) bool {
	return v.fronts.attached != nil && v.fronts.attached.Lists(n.Instance)
}

// localFronts are the load balancers that reach a pod only through its own node.
func (v *view) localFronts(p *snapshot.Pod) (local []*snapshot.Front) {
	if len(v.fronts.ofNodes) == 0 {
		return nil
	}
	for _, f := range v.cluster.FrontsOf(p) {
		if f.Local {
			local = append(local, f)
		}
	}
	if v.isAttached(p.Node) && v.mayServeAttached(p) {
		local = append(local, v.fronts.attached)
	}
	return local
}

// mayServeAttached takes the node port of a Service that has a load balancer of its own to serve that one alone.
func (v *view) mayServeAttached(p *snapshot.Pod) bool {
	hasItsOwn := func() bool {
		return slices.ContainsFunc(v.cluster.FrontsOf(p), func(f *snapshot.Front) bool { return f.Local })
	}
	return v.cluster.IsReachedLocally(p) && (len(p.Placement.Ports) > 0 || !hasItsOwn())
}

// isHealthyTarget reports whether a load balancer has come to send to a pod that serves.
func (v *view) isHealthyTarget(f *snapshot.Front, p *snapshot.Pod) bool {
	switch {
	case !f.ByIP:
		return v.isHealthyNode(f, p.Node) && (f.Asked() || v.hasPassed(p.ReadySince))
	case f.Asked():
		return v.awaitAWSFor(f.Targets[p.IP], p.ReadySince)
	}
	return p.HasTargetGate || v.hasPassed(p.ReadySince)
}

func (v *view) isHealthyNode(f *snapshot.Front, n *snapshot.Node) bool {
	if !f.Asked() {
		return v.isRegistered(n)
	}
	current := !f.AskedAt.Before(v.roll.Reopened[n.Name].Add(controllerLag))
	return !v.isLeavingBalancers(n) && v.awaitAWSFor(current && f.Targets[n.Instance], v.openSince(n))
}

// isRegistered goes by the clock.
func (v *view) isRegistered(n *snapshot.Node) bool {
	return !v.isLeavingBalancers(n) && v.hasPassed(v.openSince(n))
}

// openSince is since when a controller could have registered a node. That an earlier run has reopened one, no mark tells.
func (v *view) openSince(n *snapshot.Node) time.Time {
	since := latest(n.ReadySince, v.roll.Reopened[n.Name])
	if v.roll.New != nil && v.roll.receives(n) {
		since = latest(since, v.roll.Connected)
	}
	return since
}

// isKnownIdle reports whether AWS has just said that a pod gets no request.
func isKnownIdle(f *snapshot.Front, p *snapshot.Pod) bool {
	id := p.Node.Instance
	if f.ByIP {
		id = p.IP
	}
	return f.Asked() && f.Err == nil && id != "" && !f.Targets[id] && !f.Draining[id]
}

func (v *view) isLeavingBalancers(n *snapshot.Node) bool {
	return n.Excluded || n.Exclusion != nil || v.fronts.excluding[n] || v.memory.excluding[n.Name]
}

// hasLeftBalancers reports whether no request can reach a node any more.
func (v *view) hasLeftBalancers(n *snapshot.Node) bool {
	switch {
	case !n.Ready:
		return true
	case n.Exclusion == nil:
		return n.Excluded && !v.isAttached(n)
	}
	left := true
	for _, f := range v.fronts.ofNodes {
		switch {
		case !f.Asked():
			left = v.hasPassed(n.Exclusion.At) && left
		case f.Draining[n.Instance]:
			left = false
			v.awaited(Earliest(v.now.Add(time.Minute), n.Exclusion.At.Add(longestDeregistration)))
		default:
			left = v.awaitAWSFor(!f.Lists(n.Instance) && !f.AskedAt.Before(n.Exclusion.At), n.Exclusion.At) && left
		}
	}
	return left
}

// hasPassed reports whether drain.loadBalancerDelay has, since a time.
func (v *view) hasPassed(since time.Time) bool {
	until := since.Add(v.fronts.delay)
	passed := v.fronts.delay == 0 || v.due(until)
	if !passed {
		v.fronts.due = latest(v.fronts.due, until)
	}
	return passed
}

// awaitAWSFor passes on whether AWS has done something. Until it has had its time for that, to wait is no stall.
func (v *view) awaitAWSFor(done bool, since time.Time) bool {
	if !done {
		v.fronts.due = latest(v.fronts.due, since.Add(v.fronts.patience()))
	}
	return done
}
