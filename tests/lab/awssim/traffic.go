package awssim

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

// A load balancer's times, at 120 times the speed of AWS's defaults.
const (
	checkInterval = 250 * time.Millisecond
	// A target turns healthy after five checks that pass, and unhealthy after two that fail.
	toHealthy, toUnhealthy = 5 * checkInterval, 2 * checkInterval
	// One that is deregistered gets new requests for a while, and is listed for the whole deregistration delay.
	toSilent, toGone = time.Second, 2500 * time.Millisecond

	requestInterval = 25 * time.Millisecond
)

// The states of a target, in a target group's words.
const (
	initial   = "initial"
	healthy   = "healthy"
	unhealthy = "unhealthy"
	draining  = "draining"
)

// A Routing is how a load balancer reaches a workload.
type Routing int

// The routings. In the first two, a controller registers every node that lacks the exclusion label.
const (
	// AnyNode is externalTrafficPolicy: Cluster, and OwnNode is Local.
	AnyNode Routing = iota
	OwnNode
	// PodIP has a controller register each pod that is running, and deregister it when it is told to end.
	PodIP
	// Attached has an Auto Scaling group register its instances, which forward to any pod. HostPort has each answer only with its own.
	Attached
	HostPort
)

// TargetGate is the readiness gate that the load balancer's controller sets.
const TargetGate = "target-health.elbv2.k8s.aws/lab"

// front is a load balancer with one target group, and a client that sends each of its targets steady requests.
type front struct {
	cluster  *Cluster
	routing  Routing
	workload string
	targets  map[string]*target
	Traffic
}

// Traffic counts a client's requests. One fails if it reaches a target with nothing behind it, or there is no target.
type Traffic struct{ Sent, Failed int }

type target struct {
	state string
	// passes is the result of the health check since a time. That is also when a draining target was deregistered.
	passes bool
	since  time.Time
	// wasHealthy is true of a draining target that was getting requests.
	wasHealthy bool
}

// backend is how a target would do now.
type backend struct{ registered, passes, answers bool }

func newFront(c *Cluster, routing Routing, workload string) *front {
	return &front{cluster: c, routing: routing, workload: workload, targets: map[string]*target{}}
}

// Route has a balancer send requests to a workload. It makes one if the name is that of none that a group can be attached to.
func (c *Cluster) Route(name string, routing Routing, workload string) {
	c.aws.locked(func() {
		f := cmp.Or(c.aws.fronts[balancer(name)], newFront(c, routing, workload))
		f.routing, f.workload, c.aws.fronts[balancer(name)] = routing, workload, f
	})
}

// Traffic returns a balancer's counts so far, and whether every target has settled, with some healthy.
func (c *Cluster) Traffic(name string) (counts Traffic, settled bool) {
	c.aws.locked(func() {
		f := c.aws.fronts[balancer(name)]
		counts, settled = f.Traffic, slices.Contains(slices.Collect(maps.Values(f.states())), healthy)
		for _, t := range f.targets {
			settled = settled && t.state != draining && t.passes == (t.state == healthy)
		}
	})
	return counts, settled
}

func (c *Cluster) runFronts() {
	for c.aws.ctx.Err() == nil {
		c.sleep(requestInterval)
		c.aws.locked(func() {
			for name, f := range c.aws.fronts {
				if f.cluster == c {
					f.send(f.update(name))
				}
			}
		})
	}
}

func (f *front) states() map[string]string {
	states := map[string]string{}
	for id, t := range f.targets {
		states[id] = t.state
	}
	return states
}

// update registers, checks and deregisters.
func (f *front) update(name balancer) map[string]backend {
	backends, now := f.backends(name), time.Now()
	for id, b := range backends {
		if t := f.targets[id]; b.registered && (t == nil || t.state == draining) {
			f.targets[id] = &target{state: initial, passes: b.passes, since: now}
		}
	}
	for id, t := range f.targets {
		switch b, age := backends[id], now.Sub(t.since); {
		case t.state == draining:
			if age > toGone {
				delete(f.targets, id)
			}
		case !b.registered:
			*t = target{state: draining, since: now, wasHealthy: t.state == healthy}
		case b.passes != t.passes:
			t.passes, t.since = b.passes, now
		case t.passes && age > toHealthy:
			t.state = healthy
		case !t.passes && age > toUnhealthy:
			t.state = unhealthy
		}
	}
	return backends
}

// send fails open, as AWS does: with no healthy target, it tries them all.
func (f *front) send(backends map[string]backend) {
	if f.workload == "" {
		return
	}
	var chosen []string
	for id, t := range f.targets {
		if t.state == healthy || t.wasHealthy && time.Since(t.since) < toSilent {
			chosen = append(chosen, id)
		}
	}
	if len(chosen) == 0 {
		chosen = append(slices.Collect(maps.Keys(f.targets)), "no target")[:max(1, len(f.targets))]
	}
	for _, id := range chosen {
		f.Sent++
		if !backends[id].answers {
			f.Failed++
		}
	}
}

func (f *front) backends(name balancer) map[string]backend {
	c, backends, hosts := f.cluster, map[string]backend{}, map[string]bool{}
	for _, item := range c.Pods.List() {
		pod := item.(*corev1.Pod)
		if pod.Labels["app"] != f.workload {
			continue
		}
		// A pod stops when it is told to, unless it has a preStop delay.
		answers := kube.ContainersReady(pod) && (pod.DeletionTimestamp == nil || pod.Spec.Containers[0].Lifecycle != nil)
		hosts[pod.Spec.NodeName] = hosts[pod.Spec.NodeName] || answers
		if f.routing == PodIP {
			backends[string(pod.UID)] = backend{kube.ContainersReady(pod) && pod.DeletionTimestamp == nil, answers, answers}
		}
	}
	anyPod := slices.Contains(slices.Collect(maps.Values(hosts)), true)
	for _, g := range c.groups {
		for _, i := range g.instancesWhere(func(i *instance) bool { return i.exists() && f.routing != PodIP }) {
			up := i.joined && !slices.Contains(c.faults, i.sickness)
			b := backend{registered: f.registers(name, g, i), passes: up, answers: up && anyPod}
			if f.routing == OwnNode || f.routing == HostPort {
				b.passes, b.answers = up && hosts[i.Node], up && hosts[i.Node]
			}
			backends[i.ID] = b
		}
	}
	return backends
}

func (f *front) registers(name balancer, g *group, i *instance) bool {
	if f.routing == Attached || f.routing == HostPort {
		return slices.Contains(g.balancers, name) && !i.unregistered && !i.deregistered[name] && !i.inServiceAt.IsZero() && !i.isTerminating()
	}
	node, exists, _ := f.cluster.Nodes.GetByKey(i.Node) // a store's lookup cannot fail
	return exists && !metav1.HasLabel(node.(*corev1.Node).ObjectMeta, corev1.LabelNodeExcludeBalancers)
}

// IsHealthyTarget reports whether a load balancer has found a pod healthy.
func (c *Cluster) IsHealthyTarget(pod *corev1.Pod) (found bool) {
	c.aws.locked(func() {
		for _, f := range c.aws.fronts {
			found = found || f.states()[string(pod.UID)] == healthy
		}
	})
	return found
}
