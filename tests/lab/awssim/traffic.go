package awssim

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

const requestInterval = 25 * time.Millisecond

// A Routing is how a load balancer reaches a workload.
type Routing int

// The routings. In the first two, a controller registers every node that lacks the exclusion label, even a cordoned or a tainted one.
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

// TargetType is a target group's word for what it holds.
func (r Routing) TargetType() string {
	if r == PodIP {
		return "ip"
	}
	return "instance"
}

// front is a load balancer with one target group, and a client that sends each of its targets steady requests.
type front struct {
	cluster *Cluster
	LoadBalancer
	targets
	// members are the targets that a real controller has registered, all on one port.
	members map[string]bool
	port    int
}

func newFront(c *Cluster, lb LoadBalancer) *front {
	return &front{cluster: c, LoadBalancer: lb, targets: newTargets(lb.Type == Network), members: map[string]bool{}, port: 30080}
}

// Route has a balancer that a group can be attached to send requests to a workload.
func (c *Cluster) Route(name string, routing Routing, workload string) {
	c.aws.locked(func() {
		f := c.aws.fronts[balancer(name)]
		f.Routing, f.Workload = routing, workload
		f.step(balancer(name)) // or the targets would look settled until the next step
	})
}

// Traffic returns a balancer's counts so far, and whether every target has settled, with some healthy.
func (c *Cluster) Traffic(name string) (counts Traffic, settled bool) {
	c.aws.locked(func() {
		f := c.aws.fronts[balancer(name)]
		counts, settled = f.Traffic, f.settled()
	})
	return counts, settled
}

func (c *Cluster) runFronts() {
	for c.aws.ctx.Err() == nil {
		c.sleep(requestInterval)
		c.aws.locked(func() {
			for name, f := range c.aws.fronts {
				if f.cluster == c {
					f.step(name)
				}
			}
		})
	}
}

func (f *front) step(name balancer) {
	backends, now := f.backends(name), time.Now()
	f.update(backends, now)
	if f.Workload != "" {
		f.send(backends, now)
	}
}

func (f *front) backends(name balancer) map[string]backend {
	backends := f.podBackends()
	if f.Routing != PodIP {
		backends = f.instanceBackends(name)
	}
	if f.RealController {
		for id := range f.members {
			b := backends[id] // It stays registered when nothing is behind it any more.
			backends[id] = b
		}
		for id, b := range backends {
			b.registered = f.members[id]
			backends[id] = b
		}
	}
	return backends
}

func (f *front) pods() (pods []*corev1.Pod) {
	for _, item := range f.cluster.Pods.List() {
		if pod := item.(*corev1.Pod); pod.Labels["app"] == f.Workload && pod.Status.PodIP != "" {
			pods = append(pods, pod)
		}
	}
	return pods
}

// answers is false of a pod as soon as it is told to stop, unless it has a preStop delay.
func answers(pod *corev1.Pod) bool {
	return kube.ContainersReady(pod) && (pod.DeletionTimestamp == nil || pod.Spec.Containers[0].Lifecycle != nil)
}

func (f *front) podBackends() map[string]backend {
	backends := map[string]backend{}
	for _, pod := range f.pods() {
		b := backend{registered: kube.ContainersReady(pod) && pod.DeletionTimestamp == nil, passes: answers(pod), answers: answers(pod)}
		if node := f.node(pod.Spec.NodeName); node != nil {
			b.zone = node.Labels[corev1.LabelTopologyZone]
		}
		backends[pod.Status.PodIP] = b
	}
	return backends
}

func (f *front) instanceBackends(name balancer) map[string]backend {
	c, backends, hosts := f.cluster, map[string]backend{}, map[string]bool{}
	for _, pod := range f.pods() {
		hosts[pod.Spec.NodeName] = hosts[pod.Spec.NodeName] || answers(pod)
	}
	anyPod := slices.Contains(slices.Collect(maps.Values(hosts)), true)
	for _, g := range c.groups {
		for _, i := range g.instancesWhere((*instance).exists) {
			up := i.joined && !slices.Contains(c.faults, i.sickness)
			b := backend{zone: i.Zone, registered: f.registers(name, g, i), passes: up, answers: up && anyPod}
			if f.Routing == OwnNode || f.Routing == HostPort {
				b.passes, b.answers = up && hosts[i.Node], up && hosts[i.Node]
			}
			backends[i.ID] = b
		}
	}
	return backends
}

func (f *front) registers(name balancer, g *group, i *instance) bool {
	if f.Routing == Attached || f.Routing == HostPort {
		return slices.Contains(g.balancers, name) && !i.unregistered && !i.deregistered[name] && !i.inServiceAt.IsZero() && !i.isTerminating()
	}
	node := f.node(i.Node)
	return node != nil && !metav1.HasLabel(node.ObjectMeta, corev1.LabelNodeExcludeBalancers)
}

func (f *front) node(name string) *corev1.Node {
	item, _, _ := f.cluster.Nodes.GetByKey(name) // a store's lookup cannot fail
	node, _ := item.(*corev1.Node)
	return node
}

// IsHealthyTarget reports whether the simulated controller has found a pod healthy, and so would pass its readiness gate.
func (c *Cluster) IsHealthyTarget(pod *corev1.Pod) (found bool) {
	c.aws.locked(func() {
		for _, f := range c.aws.fronts {
			found = found || f.cluster == c && !f.RealController && f.states()[pod.Status.PodIP] == healthy
		}
	})
	return found
}
