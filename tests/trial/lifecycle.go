package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
)

// patience is for pods to start, and for EKS to delete a group.
const patience = 20 * time.Minute

func (w *world) create(ctx context.Context) error {
	if err := w.initStack(ctx); err != nil {
		return err
	}
	if err := w.up(ctx); err != nil {
		return err
	}
	meta, app := metav1.ObjectMeta{Name: "web"}, map[string]string{"app": "web"}
	selector, hosts := &metav1.LabelSelector{MatchLabels: app}, new(corev1.NodeInclusionPolicyHonor)
	_, err := w.kube.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.name}}, metav1.CreateOptions{})
	if err == nil {
		_, err = w.kube.PolicyV1().PodDisruptionBudgets(w.name).Create(ctx, &policyv1.PodDisruptionBudget{
			ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{Selector: selector, MinAvailable: new(intstr.FromInt(replicas - 1))},
		}, metav1.CreateOptions{})
	}
	if err == nil {
		_, err = w.kube.AppsV1().Deployments(w.name).Create(ctx, &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(replicas)), Selector: selector, Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: app}, Spec: corev1.PodSpec{
				NodeSelector: map[string]string{poolKey: w.name}, Tolerations: []corev1.Toleration{{Key: poolKey, Value: w.name}},
				Containers: []corev1.Container{{Name: "web", Image: w.Image}},
				TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
					MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: selector, NodeTaintsPolicy: hosts,
				}},
			}},
		}}, metav1.CreateOptions{})
	}
	if err != nil {
		return err
	}
	return w.watchBudget(ctx)
}

// watchBudget returns once the workload is whole, and from then on notes any fall below its budget.
func (w *world) watchBudget(ctx context.Context) error {
	pods := informers.NewSharedInformerFactoryWithOptions(w.kube, 0, informers.WithNamespace(w.name)).Core().V1().Pods().Informer()
	ready := func() (n int) {
		for _, object := range pods.GetStore().List() {
			pod := object.(*corev1.Pod)
			isReady := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
			if pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, isReady) {
				n++
			}
		}
		return n
	}
	go pods.RunWithContext(w.lifetime)
	if err := wait.PollUntilContextTimeout(ctx, w.Poll, patience, true, func(context.Context) (bool, error) { return ready() == replicas, nil }); err != nil {
		return fmt.Errorf("%d of %d pods in namespace %s are Ready: %w", ready(), replicas, w.name, err)
	}
	note := func(any) { w.belowBudget.CompareAndSwap(false, ready() < replicas-1) }
	_, err := pods.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(_, pod any) { note(pod) }, DeleteFunc: note})
	return err
}

// destroy takes the workload away first, since its pods could run on no other node.
func (w *world) destroy(ctx context.Context) error {
	namespaces := w.kube.CoreV1().Namespaces()
	if err := namespaces.Delete(ctx, w.name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	err := wait.PollUntilContextTimeout(ctx, w.Poll, patience, true, func(ctx context.Context) (bool, error) {
		_, err := namespaces.Get(ctx, w.name, metav1.GetOptions{})
		return apierrors.IsNotFound(err), nil
	})
	if err != nil {
		return fmt.Errorf("waiting for namespace %s to go: %w", w.name, err)
	}
	if err := w.pulumi(ctx, "destroy", "--yes", "--skip-preview"); err != nil {
		return err
	}
	left, err := w.groups(ctx)
	err = errors.Join(err, w.deleteTemplate(ctx))
	w.destroyed = err == nil && len(left) == 0
	return errors.Join(err, expect(len(left) == 0, "%d groups are left", len(left)))
}

// cleanUp does not count on the stack, which may not know a group whose creation was cut short.
func (w *world) cleanUp(ctx context.Context) error {
	if w.dir == "" {
		return nil
	}
	defer func() { _ = os.RemoveAll(w.dir) }()
	if w.destroyed {
		return nil
	}
	w.say("\n== Cleaning up. This can take some minutes.")
	if w.destroy(ctx) == nil {
		return nil
	}
	var last error
	err := wait.PollUntilContextTimeout(ctx, w.Poll, patience, true, func(ctx context.Context) (bool, error) {
		left, err := w.groups(ctx)
		last = err
		for _, g := range left {
			last = cmp.Or(w.deleteGroup(ctx, g), last)
		}
		return err == nil && len(left) == 0, nil
	})
	if err != nil {
		return fmt.Errorf("delete the groups %s-*, the launch template and the namespace %[1]s by hand, since AWS bills them: %w", w.name, errors.Join(err, last))
	}
	return w.deleteTemplate(ctx)
}

func (w *world) deleteGroup(ctx context.Context, g group) (err error) {
	switch {
	case g.deleting:
	case g.selfManaged:
		_, err = w.scaling.DeleteAutoScalingGroup(ctx, &autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: &g.name, ForceDelete: new(true)})
	default:
		_, err = w.eks.DeleteNodegroup(ctx, &eks.DeleteNodegroupInput{ClusterName: &w.Cluster, NodegroupName: &g.name})
	}
	return err
}
