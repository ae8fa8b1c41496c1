package lab

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

// An Operator stands in for one that runs pods itself, for an object with no scale subresource.
type Operator struct {
	cluster *Cluster
	owner   *corev1.ConfigMap
}

// Operator creates that object. Its pods are labelled app=<name>.
func (c *Cluster) Operator(name string) *Operator {
	c.t.Helper()
	owner, err := c.Kube.CoreV1().ConfigMaps(metav1.NamespaceDefault).Create(c.ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	must(c.t, err)
	return &Operator{c, owner}
}

// CreatePod makes one of the operator's pods.
func (o *Operator) CreatePod(ctx context.Context, name string, options ...Option) error {
	w := newWorkload(o.owner.Name, options)
	w.Pod.Name = name
	w.Pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(o.owner, corev1.SchemeGroupVersion.WithKind(kube.OperatorKind))}
	_, err := o.cluster.Kube.CoreV1().Pods(w.Namespace).Create(ctx, &corev1.Pod{ObjectMeta: w.Pod.ObjectMeta, Spec: w.Pod.Spec}, metav1.CreateOptions{})
	return err
}

// Reconcile shows a function the operator's pods, by name, a few times a second until the test ends.
// What it fails to do, it can do the next time.
func (o *Operator) Reconcile(reconcile func(context.Context, map[string]*corev1.Pod)) {
	ctx, cancel := context.WithCancel(o.cluster.ctx)
	var running sync.WaitGroup
	o.cluster.t.Cleanup(func() { cancel(); running.Wait() })
	running.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			pods := map[string]*corev1.Pod{}
			for _, item := range o.cluster.Kubelets.Pods.GetStore().List() {
				if pod := item.(*corev1.Pod); metav1.IsControlledBy(pod, o.owner) {
					pods[pod.Name] = pod
				}
			}
			reconcile(ctx, pods)
		}, 200*time.Millisecond)
	})
}
