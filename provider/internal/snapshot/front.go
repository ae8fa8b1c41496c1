package snapshot

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

const (
	albAnnotations     = "alb.ingress.kubernetes.io/"
	serviceAnnotations = "service.beta.kubernetes.io/aws-load-balancer-"
	// targetHealthGate begins the readiness gates by which a pod is Ready only once its target is healthy.
	targetHealthGate = "target-health."
)

// service is what a drain needs to know about a Service.
type service struct {
	metav1.ObjectMeta
	selector map[string]string
	kind     corev1.ServiceType
	// local is true under externalTrafficPolicy: Local, and byIP when a load balancer has the pods themselves for targets.
	local, byIP bool
	hostname    string
}

func newService(s *corev1.Service) *service {
	result := &service{
		ObjectMeta: identity(s), selector: s.Spec.Selector, kind: s.Spec.Type, local: s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal,
	}
	targets := s.Annotations[serviceAnnotations+"nlb-target-type"]
	result.byIP = targets == "ip" || s.Annotations[serviceAnnotations+"type"] == "nlb-ip" || s.Annotations[albAnnotations+"target-type"] == "ip" ||
		targets == "" && ptr.Deref(s.Spec.LoadBalancerClass, "") == "eks.amazonaws.com/nlb" // Auto Mode's default
	if status := s.Status.LoadBalancer.Ingress; len(status) > 0 {
		result.hostname = status[0].Hostname
	}
	return result
}

func (s *service) selects(p *Pod) bool {
	return s != nil && len(s.selector) > 0 && labels.ValidatedSetSelector(s.selector).Matches(labels.Set(p.Labels))
}

// ingress is what a drain needs to know about an Ingress.
type ingress struct {
	metav1.ObjectMeta
	// backends are the keys of its Services.
	backends []string
	// isALB is true when its class or its annotations say so.
	isALB, byIP bool
	hostname    string
}

func newIngress(o *networkingv1.Ingress) *ingress {
	class := ptr.Deref(o.Spec.IngressClassName, o.Annotations["kubernetes.io/ingress.class"])
	i := &ingress{ObjectMeta: identity(o), isALB: strings.Contains(class, "alb"), byIP: o.Annotations[albAnnotations+"target-type"] == "ip"}
	for key := range o.Annotations {
		i.isALB = i.isALB || strings.HasPrefix(key, albAnnotations)
	}
	add := func(b *networkingv1.IngressBackend) {
		if b != nil && b.Service != nil {
			i.backends = append(i.backends, o.Namespace+"/"+b.Service.Name)
		}
	}
	add(o.Spec.DefaultBackend)
	for _, rule := range o.Spec.Rules {
		for _, path := range ptr.Deref(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths {
			add(&path.Backend)
		}
	}
	if status := o.Status.LoadBalancer.Ingress; len(status) > 0 {
		i.hostname = status[0].Hostname
	}
	return i
}

// frontState is the part of a Cluster that says how traffic comes in.
type frontState struct {
	services map[string]*service
	// exposed holds, by namespace, the Services that are a LoadBalancer or Local.
	exposed   map[string]map[string]*service
	ingresses map[string]map[string]*ingress
	// hostnames counts the Services that have each load balancer.
	hostnames map[string]int
}

func newFrontState() frontState {
	return frontState{map[string]*service{}, map[string]map[string]*service{}, map[string]map[string]*ingress{}, map[string]int{}}
}

func (f frontState) putService(s *service) {
	f.removeService(s)
	f.services[Key(s)] = s
	f.hostnames[s.hostname]++
	if s.local || s.kind == corev1.ServiceTypeLoadBalancer {
		index(f.exposed, s.Namespace)[s.Name] = s
	}
}

func (f frontState) removeService(s *service) {
	if old := f.services[Key(s)]; old != nil {
		f.hostnames[old.hostname]--
	}
	delete(f.services, Key(s))
	delete(f.exposed[s.Namespace], s.Name)
}

// Frontage is how load balancers reach a pod, or the pods of a cluster.
type Frontage struct {
	// ByInstance is true when the targets are nodes, and ByIP when they are pods.
	ByInstance, ByIP bool
	// Local is true when a node passes traffic only to its own pods.
	Local bool
}

// FrontageOf looks at the Services that select a pod.
func (f frontState) FrontageOf(p *Pod) Frontage {
	return f.frontage(Frontage{}, p.Namespace, func(s *service) bool { return s.selects(p) })
}

// Frontage looks at them all.
func (f frontState) Frontage() (all Frontage) {
	for _, namespace := range slices.AppendSeq(slices.Collect(maps.Keys(f.exposed)), maps.Keys(f.ingresses)) {
		all = f.frontage(all, namespace, func(s *service) bool { return s != nil })
	}
	return all
}

func (f frontState) frontage(so Frontage, namespace string, counts func(*service) bool) Frontage {
	note := func(byIP bool) { so.ByIP, so.ByInstance = so.ByIP || byIP, so.ByInstance || !byIP }
	for _, s := range f.exposed[namespace] {
		if counts(s) {
			so.Local = so.Local || s.local && !s.byIP
			if s.kind == corev1.ServiceTypeLoadBalancer {
				note(s.byIP)
			}
		}
	}
	for _, i := range f.ingresses[namespace] {
		if !i.isALB && (i.hostname == "" || f.hostnames[i.hostname] > 0) {
			continue // a controller in the cluster serves it, behind a Service
		}
		for _, key := range i.backends {
			if s := f.services[key]; counts(s) {
				note(i.byIP || s.byIP || s.kind == corev1.ServiceTypeClusterIP)
			}
		}
	}
	return so
}

// noteShutdown finds what a pod does about being a load balancer's target.
func noteShutdown(pod *Pod, p *corev1.Pod) {
	pod.HasTargetGate = slices.ContainsFunc(p.Spec.ReadinessGates, func(g corev1.PodReadinessGate) bool {
		return strings.HasPrefix(string(g.ConditionType), targetHealthGate)
	})
	pod.HasPreStop = slices.ContainsFunc(p.Spec.Containers, func(c corev1.Container) bool { return c.Lifecycle != nil && c.Lifecycle.PreStop != nil })
}
