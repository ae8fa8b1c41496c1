package lab

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

// A Setup is who made a load balancer, which decides its type and what the cluster shows of it.
// No annotation gives the target type: it is as if the controller's flag or the IngressClassParams had set it.
type Setup int

// The setups.
const (
	// InTreeClassic and InTreeNetwork show only as the host name of a Service of type LoadBalancer.
	InTreeClassic Setup = iota
	InTreeNetwork
	// ControllerService is a Network Load Balancer with such a Service and a TargetGroupBinding.
	ControllerService
	// ControllerIngress is an Application Load Balancer with an Ingress and a TargetGroupBinding.
	ControllerIngress
	// OwnBinding is a Network Load Balancer from outside the cluster, bound to a Service of type ClusterIP or NodePort.
	OwnBinding
	// RealBinding is OwnBinding, with a real controller to register the targets.
	RealBinding
)

const (
	bindingGroup = "elbv2.k8s.aws"
	servicePort  = 443
)

// Expose puts a load balancer before a workload.
func (c *Cluster) Expose(workload string, routing awssim.Routing, setup Setup) *Front {
	c.t.Helper()
	lb := awssim.LoadBalancer{Type: awssim.Network, Routing: routing, Workload: workload, RealController: setup == RealBinding}
	switch setup {
	case InTreeClassic:
		lb.Type = awssim.Classic
	case ControllerIngress:
		lb.Type = awssim.Application
	}
	hostName, name := c.EKS.Provision(lb)

	switch {
	case setup <= ControllerService:
		service := c.createService(lb, corev1.ServiceTypeLoadBalancer)
		service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: hostName}}
		_, err := c.Kube.CoreV1().Services(service.Namespace).UpdateStatus(c.ctx, service, metav1.UpdateOptions{})
		must(c.t, err)
	case routing == awssim.PodIP:
		c.createService(lb, corev1.ServiceTypeClusterIP)
	default:
		c.createService(lb, corev1.ServiceTypeNodePort)
	}
	if setup == ControllerIngress {
		backend := &networkingv1.IngressServiceBackend{Name: workload, Port: networkingv1.ServiceBackendPort{Number: servicePort}}
		create(c, c.Kube.NetworkingV1().Ingresses(metav1.NamespaceDefault), &networkingv1.Ingress{
			ObjectMeta: metav1.ObjectMeta{Name: workload},
			Spec:       networkingv1.IngressSpec{IngressClassName: new("alb"), DefaultBackend: &networkingv1.IngressBackend{Service: backend}},
		})
	}
	if setup >= ControllerService {
		c.bind(lb, name)
	}
	return &Front{cluster: c, name: name}
}

func (c *Cluster) createService(lb awssim.LoadBalancer, kind corev1.ServiceType) *corev1.Service {
	c.t.Helper()
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: lb.Workload}, Spec: corev1.ServiceSpec{
		Type: kind, Selector: selector(lb.Workload).MatchLabels, Ports: []corev1.ServicePort{{Port: servicePort}},
	}}
	if lb.Routing == awssim.OwnNode {
		service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	}
	service, err := c.Kube.CoreV1().Services(metav1.NamespaceDefault).Create(c.ctx, service, metav1.CreateOptions{})
	must(c.t, err)
	return service
}

// bind creates a TargetGroupBinding. If the cluster does not know that kind yet, it gets a definition that takes any fields.
func (c *Cluster) bind(lb awssim.LoadBalancer, targetGroup string) {
	c.t.Helper()
	err := c.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", Map{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
		"metadata": Map{"name": "targetgroupbindings." + bindingGroup},
		"spec": Map{
			"group": bindingGroup, "scope": "Namespaced", "names": Map{"kind": "TargetGroupBinding", "plural": "targetgroupbindings"},
			"versions": []Map{{
				"name": "v1beta1", "served": true, "storage": true,
				"schema": Map{"openAPIV3Schema": Map{"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
			}},
		},
	})
	if !apierrors.IsAlreadyExists(err) {
		must(c.t, err)
	}
	c.Eventually("TargetGroupBindings to be served", func() bool {
		err = c.post("/apis/"+bindingGroup+"/v1beta1/namespaces/default/targetgroupbindings", Map{
			"apiVersion": bindingGroup + "/v1beta1", "kind": "TargetGroupBinding", "metadata": Map{"name": lb.Workload},
			"spec": Map{
				"serviceRef": Map{"name": lb.Workload, "port": servicePort}, "targetType": lb.Routing.TargetType(), "targetGroupARN": targetGroup,
			},
		})
		return !apierrors.IsNotFound(err)
	})
	must(c.t, err)
}

func (c *Cluster) post(path string, object Map) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	return c.Kube.Discovery().RESTClient().Post().AbsPath(path).SetHeader("Content-Type", "application/json").Body(body).Do(c.ctx).Error()
}

// PreStop has the pods go on answering for as long as they take to stop, which outlasts their deregistration.
func PreStop(w *Workload) {
	const seconds = 4
	StopsIn(seconds * time.Second)(w)
	w.Pod.Spec.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: seconds}}}
}

// TargetGate has the pods be Ready only once a load balancer finds them healthy. It is the gate that the controller's webhook would add.
func TargetGate(w *Workload) {
	w.Pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: TargetGateOf(w.Name)}}
}

// TargetGateOf is the condition that the controller sets for a workload's binding.
func TargetGateOf(workload string) corev1.PodConditionType {
	return corev1.PodConditionType("target-health." + bindingGroup + "/" + workload)
}
