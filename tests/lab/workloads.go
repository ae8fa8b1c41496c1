package lab

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/eksroll/pulumi-eksroll/tests/lab/judge"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

// A Workload is what a builder is about to create. Its pods are labelled app=<name>.
type Workload struct {
	Name, Namespace string
	Pod             corev1.PodTemplateSpec
	// Strategy applies to a Deployment.
	Strategy appsv1.DeploymentStrategy
	// MinReadySeconds applies to a Deployment and a StatefulSet.
	MinReadySeconds int32
	// NoWait returns without waiting for the pods to be Ready.
	NoWait bool
}

// An Option changes a workload.
type Option func(*Workload)

// NoWait is for pods that will not be Ready soon.
func NoWait(w *Workload) { w.NoWait = true }

// OnePerNode keeps the workload's pods on different nodes.
func OnePerNode(w *Workload) {
	w.Pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: selector(w.Name)}},
	}}
}

// TolerateEverything lets the pods onto any node, cordoned or not.
func TolerateEverything(w *Workload) {
	w.Pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

// InNamespace puts the workload in a namespace that exists.
func InNamespace(namespace string) Option { return func(w *Workload) { w.Namespace = namespace } }

// Requests has each pod ask for so much of a resource, such as Requests("cpu", "1500m").
func Requests(name corev1.ResourceName, quantity string) Option {
	return func(w *Workload) { w.Pod.Spec.Containers[0].Resources.Requests[name] = resource.MustParse(quantity) }
}

// NodeSelector ties the pods to nodes with a label.
func NodeSelector(key, value string) Option {
	return func(w *Workload) { w.Pod.Spec.NodeSelector[key] = value }
}

// Annotated annotates the pods.
func Annotated(key, value string) Option { return func(w *Workload) { w.Pod.Annotations[key] = value } }

// StartsIn overrides how long the pods take to become Ready.
func StartsIn(d time.Duration) Option { return Annotated(kube.StartDelayAnnotation, d.String()) }

// StopsIn overrides how long the pods take to terminate.
func StopsIn(d time.Duration) Option { return Annotated(kube.StopDelayAnnotation, d.String()) }

// Deployment creates one and waits until its pods are Ready.
func (c *Cluster) Deployment(name string, replicas int, options ...Option) {
	c.t.Helper()
	w := newWorkload(name, options)
	create(c, c.Kube.AppsV1().Deployments(w.Namespace), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       appsv1.DeploymentSpec{Replicas: new(int32(replicas)), Selector: selector(name), Template: w.Pod, Strategy: w.Strategy, MinReadySeconds: w.MinReadySeconds},
	})
	c.await(w, replicas)
}

// StatefulSet creates one and waits until its pods are Ready.
func (c *Cluster) StatefulSet(name string, replicas int, options ...Option) {
	c.t.Helper()
	w := newWorkload(name, options)
	create(c, c.Kube.AppsV1().StatefulSets(w.Namespace), &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       appsv1.StatefulSetSpec{Replicas: new(int32(replicas)), Selector: selector(name), Template: w.Pod, MinReadySeconds: w.MinReadySeconds},
	})
	c.await(w, replicas)
}

// DaemonSet creates one that tolerates everything, and waits until every node has its pod Ready.
func (c *Cluster) DaemonSet(name string, options ...Option) {
	c.t.Helper()
	w := newWorkload(name, append([]Option{TolerateEverything}, options...))
	w.Pod.Spec.TerminationGracePeriodSeconds = new(int64(1)) // for which a roll keeps each emptied node
	create(c, c.Kube.AppsV1().DaemonSets(w.Namespace), &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       appsv1.DaemonSetSpec{Selector: selector(name), Template: w.Pod},
	})
	c.await(w, len(c.Nodes()))
}

// Job creates one whose pod runs until Finish is called, and waits until it is Ready.
func (c *Cluster) Job(name string, options ...Option) {
	c.t.Helper()
	w := newWorkload(name, options)
	w.Pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	create(c, c.Kube.BatchV1().Jobs(w.Namespace), &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: batchv1.JobSpec{Template: w.Pod}})
	c.await(w, 1)
}

// BarePod creates a pod that no controller owns, and waits until it is Ready.
func (c *Cluster) BarePod(name string, options ...Option) {
	c.t.Helper()
	w := newWorkload(name, options)
	w.Pod.Name = name
	create(c, c.Kube.CoreV1().Pods(w.Namespace), &corev1.Pod{ObjectMeta: w.Pod.ObjectMeta, Spec: w.Pod.Spec})
	c.await(w, 1)
}

// AwaitReady waits until the workload has at least so many Ready pods.
func (c *Cluster) AwaitReady(workload string, pods int) {
	c.t.Helper()
	c.Eventually(fmt.Sprintf("%d Ready pods of %s", pods, workload), func() bool { return c.judge.Ready(workload) >= pods })
}

// A BudgetOption shapes a PodDisruptionBudget.
type BudgetOption func(*policyv1.PodDisruptionBudget)

// MinAvailable sets the budget's floor.
func MinAvailable(pods int) BudgetOption {
	return func(b *policyv1.PodDisruptionBudget) { b.Spec.MinAvailable = new(intstr.FromInt(pods)) }
}

// MaxUnavailable sets how many pods the budget lets be down.
func MaxUnavailable(pods int) BudgetOption {
	return func(b *policyv1.PodDisruptionBudget) { b.Spec.MaxUnavailable = new(intstr.FromInt(pods)) }
}

// BudgetName names the budget, so that a workload can have two.
func BudgetName(name string) BudgetOption {
	return func(b *policyv1.PodDisruptionBudget) { b.Name = name }
}

// Budget covers a workload with a budget of the same name, or changes that budget, and waits until it is in force.
func (c *Cluster) Budget(workload string, options ...BudgetOption) {
	c.t.Helper()
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: workload, Namespace: metav1.NamespaceDefault},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: selector(workload)},
	}
	if pods := c.Pods(workload); len(pods) > 0 {
		budget.Namespace = pods[0].Namespace
	}
	for _, option := range options {
		option(budget)
	}
	budgets := c.Kube.PolicyV1().PodDisruptionBudgets(budget.Namespace)
	if existing, err := budgets.Get(c.ctx, budget.Name, metav1.GetOptions{}); err == nil {
		existing.Spec = budget.Spec
		_, err = budgets.Update(c.ctx, existing, metav1.UpdateOptions{})
		must(c.t, err)
	} else {
		create(c, budgets, budget)
	}
	c.Eventually("the status of budget "+budget.Name, func() bool {
		live, err := budgets.Get(c.ctx, budget.Name, metav1.GetOptions{})
		must(c.t, err)
		return live.Status.ObservedGeneration == live.Generation
	})
}

func (c *Cluster) await(w *Workload, pods int) {
	c.t.Helper()
	if !w.NoWait {
		c.AwaitReady(w.Name, pods)
	}
}

func newWorkload(name string, options []Option) *Workload {
	w := &Workload{Name: name, Namespace: metav1.NamespaceDefault, Pod: corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: selector(name).MatchLabels, Annotations: map[string]string{}},
		Spec: corev1.PodSpec{
			NodeSelector: map[string]string{},
			Containers:   []corev1.Container{{Name: "main", Image: name, Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{}}}},
		},
	}}
	for _, option := range options {
		option(w)
	}
	return w
}

func selector(workload string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{judge.WorkloadLabel: workload}}
}

// HostPort has each pod take a port of its node.
func HostPort(port int32) Option {
	return func(w *Workload) {
		w.Pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: port, HostPort: port}}
	}
}

// NeverSurges has a Deployment end a pod before it starts the next, so that a budget which can spare none blocks a drain.
func NeverSurges(w *Workload) {
	w.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt(0)), MaxUnavailable: new(intstr.FromInt(1))}
}

// Recreates is NeverSurges for a single replica, which moves with a gap.
func Recreates(w *Workload) { w.Strategy.Type = appsv1.RecreateDeploymentStrategyType }
