package snapshot

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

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
		result.hostname = strings.ToLower(status[0].Hostname)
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
		i.hostname = strings.ToLower(status[0].Hostname)
	}
	return i
}

// noteShutdown finds what a pod does about being a load balancer's target.
func noteShutdown(pod *Pod, p *corev1.Pod) {
	pod.HasTargetGate = slices.ContainsFunc(p.Spec.ReadinessGates, func(g corev1.PodReadinessGate) bool {
		return strings.HasPrefix(string(g.ConditionType), targetHealthGate)
	})
	containersReady := func(c corev1.PodCondition) bool {
		return c.Type == corev1.ContainersReady && c.Status == corev1.ConditionTrue
	}
	pod.IP, pod.AwaitsTargetGate = p.Status.PodIP, pod.HasTargetGate && !pod.ready && slices.ContainsFunc(p.Status.Conditions, containersReady)
	pod.HasPreStop = slices.ContainsFunc(p.Spec.Containers, func(c corev1.Container) bool { return c.Lifecycle != nil && c.Lifecycle.PreStop != nil })
	for _, c := range p.Spec.Containers {
		if c.Lifecycle != nil && c.Lifecycle.PreStop != nil {
			pod.PreStopSleep = min(max(pod.PreStopSleep, sleepOf(c.Lifecycle.PreStop)), pod.Grace)
		}
	}
}

var sleepCommand = regexp.MustCompile(`\bsleep (\d{1,6})\b`)

func sleepOf(hook *corev1.LifecycleHandler) time.Duration {
	var seconds int64
	if hook.Sleep != nil {
		seconds = hook.Sleep.Seconds
	} else if hook.Exec != nil {
		if match := sleepCommand.FindStringSubmatch(strings.Join(hook.Exec.Command, " ")); match != nil {
			seconds, _ = strconv.ParseInt(match[1], 10, 64) // it is digits
		}
	}
	return time.Duration(seconds) * time.Second
}
