package sim

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Route is how a load balancer's requests reach a pod.
type Route string

// The routes. A controller in the cluster registers the targets of all but the last, which is attached to every group.
const (
	AnyNode  Route = "any node"
	OwnNode  Route = "the pod's own node"
	PodIP    Route = "the pod's address"
	HostPort Route = "a host port"
)

// A Balancer is a load balancer with one target group, to which clients send requests all the time.
type Balancer struct {
	Route Route
	// Gated gives the pods a readiness gate.
	Gated bool
	// Bound leaves a TargetGroupBinding the only sign of it: the Service is no LoadBalancer.
	// InTree is the opposite, and has only the Service's host name.
	Bound, InTree bool
	// Network gives it the times of a Network Load Balancer. Zonal turns its cross-zone balancing off.
	Network, Zonal bool

	workload *Workload
	arn      string
	targets  []*target
	// served holds the zones that had a healthy target when the judge last looked.
	served map[string]bool
}

type target struct {
	// Either a pod is the target, or else a node or an instance is.
	pod      *pod
	node     *node
	instance *instance
	zone     string
	// Health checks begin at checkedFrom. healthy follows what they find at flipAt.
	registeredAt, checkedFrom, flipAt time.Time
	healthy                           bool
	// Once it is deregistered, it gets new connections until sentUntil, and is listed until listedUntil.
	deregisteredAt, sentUntil, listedUntil time.Time
}

const (
	targetHealthGate = "target-health.elbv2.k8s.aws/sim"
	// A target needs this long to pass its health checks, or to fail them.
	passTime, failTime = 30 * time.Second, 20 * time.Second
	// deregistrationDelay is AWS's default.
	deregistrationDelay = 5 * time.Minute
)

// delay is how long it takes to register a target, and to stop sending to one.
func (b *Balancer) delay() span {
	if b.Network {
		return seconds(180, 300)
	}
	return seconds(5, 25)
}

// Expose runs a workload behind a load balancer.
func (w *World) Expose(wl *Workload, b *Balancer) *Workload {
	w.do(func() {
		wl.Namespace = "shop"
		wl.balancer, b.workload, b.served = b, wl, map[string]bool{}
		b.arn = "arn:aws:elasticloadbalancing:" + region + ":" + accountID + ":targetgroup/" + wl.Name + "/1"
		w.balancers = append(w.balancers, b)
		switch b.Route {
		case HostPort:
			wl.HostPort, wl.Selects = 8080, map[string]string{OursLabel: "true"}
			for _, g := range w.groups {
				w.attachGroup(g, b.arn)
			}
			return
		case PodIP: // as docs/load-balancers.md asks
			wl.Shutdown = b.delay().most + 5*time.Second
		}
		w.put(b.service())
	})
	return w.Run(wl)
}

func (w *World) deleteBalancer(wl *Workload) {
	if b := wl.balancer; b != nil {
		wl.balancer, w.balancers = nil, without(w.balancers, b)
		if service := w.table("services").objects[wl.Namespace+"/"+wl.Name]; service != nil {
			w.remove(service)
		}
		for _, g := range w.groups {
			g.attachments = without(g.attachments, b.arn)
		}
	}
}

func (b *Balancer) hostname() string { return b.workload.Name + ".elb.example.com" }

func (b *Balancer) service() *corev1.Service {
	wl := b.workload
	s := &corev1.Service{ObjectMeta: wl.meta(wl.Name), Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Selector: wl.selector()}}
	if b.Route == OwnNode {
		s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	}
	switch {
	case b.Bound && b.Route == PodIP:
		s.Spec.Type = corev1.ServiceTypeClusterIP
	case b.Bound:
		s.Spec.Type = corev1.ServiceTypeNodePort
	case b.Route == PodIP && b.InTree: // otherwise the controller's flag sets the type
		s.Annotations = map[string]string{"service.beta.kubernetes.io/aws-load-balancer-nlb-target-type": "ip"}
	}
	if !b.Bound {
		s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: b.hostname()}}
	}
	return s
}

func (t *target) registered() bool { return t.sentUntil.IsZero() }

func (t *target) String() string {
	switch {
	case t.pod != nil:
		return t.pod.String()
	case t.node != nil:
		return t.node.String()
	}
	return t.instance.String()
}

func (w *World) register(b *Balancer, wanted target) {
	same := func(t *target) bool {
		return t.pod == wanted.pod && t.node == wanted.node && t.instance == wanted.instance
	}
	if !slices.ContainsFunc(b.targets, func(t *target) bool { return same(t) && t.registered() }) {
		wanted.registeredAt = time.Now()
		wanted.checkedFrom = time.Now().Add(w.takes(b.delay(), wanted.String()))
		b.targets = append(b.targets, new(wanted))
		w.stir()
	}
}

func (w *World) deregister(b *Balancer, t *target) {
	if t.registered() {
		if t.healthy {
			w.note("%s is deregistered from %s", t, b.workload.Name)
		}
		t.deregisteredAt = time.Now()
		t.sentUntil = time.Now().Add(w.takes(b.delay(), t.String()))
		t.listedUntil = time.Now().Add(deregistrationDelay)
		w.wakeAt(t.sentUntil)
	}
}

// reconcileBalancer is the controller that registers the targets, and the load balancer's health checks.
func (w *World) reconcileBalancer(b *Balancer) {
	// A controller heeds neither cordons nor taints.
	wantsNode := func(n *node) bool {
		_, excluded := n.Labels[corev1.LabelNodeExcludeBalancers]
		return !excluded && n.condition() != corev1.ConditionFalse && slices.Contains(w.nodes, n)
	}
	wantsPod := func(p *pod) bool { return p.up && p.active() }
	switch b.Route {
	case PodIP:
		for _, p := range filter(b.workload.pods, wantsPod) {
			w.register(b, target{pod: p, zone: p.node.Labels[corev1.LabelTopologyZone]})
		}
	case AnyNode, OwnNode:
		for _, n := range filter(w.nodes, wantsNode) {
			w.register(b, target{node: n, zone: n.Labels[corev1.LabelTopologyZone]})
		}
	}
	for _, t := range b.targets {
		if t.pod != nil && !wantsPod(t.pod) || t.node != nil && !wantsNode(t.node) {
			w.deregister(b, t)
		}
		if t.registered() {
			w.checkHealth(b, t)
		}
	}
	b.targets = filter(b.targets, func(t *target) bool { return t.registered() || !w.due(t.listedUntil) })
}

func (w *World) checkHealth(b *Balancer, t *target) {
	passes := b.answers(t, (*pod).ready)
	switch {
	case !w.due(t.checkedFrom):
	case passes == t.healthy:
		t.flipAt = time.Time{}
	case t.flipAt.IsZero():
		t.flipAt = time.Now().Add(map[bool]time.Duration{true: passTime, false: failTime}[passes])
		w.wakeAt(t.flipAt)
	case w.due(t.flipAt):
		t.healthy, t.flipAt = passes, time.Time{}
		if t.pod != nil && b.Gated {
			t.pod.gatePassed = passes
			t.pod.setCondition(targetHealthGate, passes)
			w.reportStatus(t.pod)
		}
	}
}

// answers reports whether a request to a target gets to a pod that serves. kube-proxy passes it to those that are usable.
func (b *Balancer) answers(t *target, usable func(*pod) bool) bool {
	n := t.node
	switch {
	case t.pod != nil:
		return t.pod.serves()
	case t.instance != nil:
		n, usable = t.instance.node, (*pod).serves
	}
	reached := func(p *pod) bool { return p.serves() && usable(p) && (b.Route == AnyNode || p.node == n) }
	return n != nil && n.alive && slices.ContainsFunc(b.workload.pods, reached)
}

// failure says why some requests fail now, if they do. A pod that is terminating answers for as long as it runs.
func (b *Balancer) failure() string {
	sending := filter(b.targets, func(t *target) bool { return t.healthy && (t.registered() || time.Now().Before(t.sentUntil)) })
	for _, t := range sending {
		if !b.answers(t, (*pod).serves) {
			return fmt.Sprintf("it still sends to %s, which does not answer", t)
		}
	}
	if len(sending) == 0 {
		return "it has no healthy target"
	}
	for _, zone := range zones {
		had := b.served[zone]
		b.served[zone] = slices.ContainsFunc(sending, func(t *target) bool { return t.zone == zone })
		if b.Zonal && had && !b.served[zone] && b.leftEarly(zone) {
			return "the last target in " + zone + " has gone, while another there was on its way"
		}
	}
	return ""
}

// leftEarly is false of a zone that no longer has a pod or a node, whose address AWS takes out of DNS.
func (b *Balancer) leftEarly(zone string) bool {
	inZone := filter(b.targets, func(t *target) bool { return t.zone == zone })
	var last time.Time
	for _, t := range filter(inZone, func(t *target) bool { return t.healthy }) {
		last = later(last, t.deregisteredAt)
	}
	return slices.ContainsFunc(inZone, func(t *target) bool {
		answers := b.answers(t, func(p *pod) bool { return p.ready() && p.readySince.Add(lag).Before(last) })
		return t.registered() && t.registeredAt.Add(lag).Before(last) && answers
	})
}

func (w *World) attachGroup(g *group, arns ...string) {
	for _, arn := range arns {
		g.attachments = append(without(g.attachments, arn), arn)
	}
	for _, i := range filter(g.instances, func(i *instance) bool { return i.state == inService }) {
		w.attachInstance(i)
	}
}

func (w *World) attachInstance(i *instance) {
	for _, b := range w.balancers {
		if slices.Contains(i.group.attachments, b.arn) {
			w.register(b, target{instance: i, zone: i.zone})
		}
	}
}

// detachInstance returns how long Auto Scaling has to wait for the load balancers.
func (w *World) detachInstance(i *instance) (wait time.Duration) {
	for _, b := range w.balancers {
		for _, t := range filter(b.targets, func(t *target) bool { return t.instance == i }) {
			w.deregister(b, t)
			wait = max(wait, time.Until(t.listedUntil))
		}
	}
	return wait
}
