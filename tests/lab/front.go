package lab

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

// BalancerDelay is the default drain.loadBalancerDelay at the lab's speed, with as much again for a busy machine.
const BalancerDelay = "3s"

// A Front is a load balancer with a client that sends it steady requests.
type Front struct {
	cluster *Cluster
	name    string
	before  awssim.Traffic
}

// Expose puts a load balancer before a workload, with the Service or the Ingress that a controller would make it for.
func (c *Cluster) Expose(workload string, routing awssim.Routing) *Front {
	c.t.Helper()
	meta := metav1.ObjectMeta{Name: workload}
	service := &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeLoadBalancer, Selector: selector(workload).MatchLabels, Ports: []corev1.ServicePort{{Port: 443}},
	}}
	if routing == awssim.OwnNode {
		service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	}
	if routing == awssim.PodIP {
		service.Spec.Type, meta.Annotations = corev1.ServiceTypeClusterIP, map[string]string{"alb.ingress.kubernetes.io/target-type": "ip"}
		backend := &networkingv1.IngressServiceBackend{Name: workload, Port: networkingv1.ServiceBackendPort{Number: 443}}
		create(c, c.Kube.NetworkingV1().Ingresses(metav1.NamespaceDefault),
			&networkingv1.Ingress{ObjectMeta: meta, Spec: networkingv1.IngressSpec{DefaultBackend: &networkingv1.IngressBackend{Service: backend}}})
	}
	create(c, c.Kube.CoreV1().Services(metav1.NamespaceDefault), service)
	return c.Route(workload, routing, workload)
}

// Route has a load balancer, such as a target group that a group is attached to, send requests to a workload.
func (c *Cluster) Route(balancer string, routing awssim.Routing, workload string) *Front {
	c.EKS.Route(balancer, routing, workload)
	return &Front{cluster: c, name: balancer}
}

// Mark waits until the targets have settled, and counts the requests from then on.
func (f *Front) Mark() *Front {
	f.cluster.t.Helper()
	f.before = f.settle()
	return f
}

// Traffic waits until the targets have settled again, and returns the counts since the mark.
func (f *Front) Traffic() awssim.Traffic {
	f.cluster.t.Helper()
	f.settle()
	return f.SoFar()
}

// SoFar is Traffic for a load balancer that may never have a healthy target again.
func (f *Front) SoFar() awssim.Traffic {
	now, _ := f.cluster.EKS.Traffic(f.name)
	return awssim.Traffic{Sent: now.Sent - f.before.Sent, Failed: now.Failed - f.before.Failed}
}

func (f *Front) settle() (counts awssim.Traffic) {
	f.cluster.t.Helper()
	f.cluster.Eventually("the targets of "+f.name+" to settle", func() (settled bool) {
		counts, settled = f.cluster.EKS.Traffic(f.name)
		return settled
	})
	return counts
}

// ExpectNoFailure fails the test if a request has failed since the mark, or none was sent.
func (f *Front) ExpectNoFailure() {
	f.cluster.t.Helper()
	if counts := f.Traffic(); counts.Failed > 0 || counts.Sent == 0 {
		f.cluster.t.Errorf("%d of %d requests to %s failed", counts.Failed, counts.Sent, f.name)
	}
}

// PreStop has the pods go on answering for as long as they take to stop, which outlasts their deregistration.
func PreStop(w *Workload) {
	StopsIn(2 * time.Second)(w)
	w.Pod.Spec.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 2}}}
}

// TargetGate has the pods be Ready only once a load balancer finds them healthy.
func TargetGate(w *Workload) {
	w.Pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: awssim.TargetGate}}
}
