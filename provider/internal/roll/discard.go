package roll

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Discard has EKS delete an attempt that failed or was never recorded, unless its nodes hold a pod
// that a drain would move. Pulumi's own deletion comes later, and does not mind.
func Discard(ctx context.Context, account *cloud.Account, client *kube.Client, owner string, f lineage.Family, failed cloud.Group) error {
	nodes, err := possibleNodes(ctx, account, client, failed)
	if err != nil {
		return err
	}
	if err := requireVacant(ctx, client, nodes); err != nil {
		return err
	}
	for _, node := range nodes {
		if node.Labels[snapshot.GroupLabel] != failed.Name {
			return fmt.Errorf("node %s may be one of its own, and lacks the label %s", node.Name, snapshot.GroupLabel)
		}
		cordon := []byte(`{"spec":{"unschedulable":true}}`)
		if _, err := client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, cordon, metav1.PatchOptions{}); err != nil {
			return fmt.Errorf("cordoning %s: %w", node.Name, err)
		}
	}
	if err := requireVacant(ctx, client, nodes); err != nil { // a pod may have come before the cordon
		return err
	}
	// An adopted group has no owner tag yet, and may be known only as the one that this replaces.
	if before, ok := lineage.MemberOf(failed.Tags[lineage.ReplacesTag]); ok {
		if g, ok := f.Find(before); ok {
			if err := own(ctx, account, owner, g); err != nil {
				return err
			}
		}
	}
	return ignoreNotFound(account.DeleteGroup(ctx, failed.GroupRef))
}

// possibleNodes lists a group's nodes. When its instances cannot be read, that
// takes in every node that is no older than the group and names no other.
func possibleNodes(ctx context.Context, account *cloud.Account, client *kube.Client, g cloud.Group) ([]corev1.Node, error) {
	capacity, err := account.Capacity(ctx, g)
	denied := errors.Is(err, cloud.ErrDenied)
	if err != nil && !denied {
		return nil, err
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	return slices.DeleteFunc(nodes.Items, func(node corev1.Node) bool {
		label := node.Labels[snapshot.GroupLabel]
		possible := label == g.Name || slices.Contains(capacity.Instances, path.Base(node.Spec.ProviderID)) ||
			denied && label == "" && node.CreationTimestamp.Unix() >= g.CreatedAt.Unix()
		return !possible
	}), nil
}

// requireVacant asks the API server, and names the first pod that it finds in the way.
func requireVacant(ctx context.Context, client *kube.Client, nodes []corev1.Node) error {
	for _, node := range nodes {
		onNode := fields.OneTermEqualSelector("spec.nodeName", node.Name).String()
		pods, err := client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: onNode})
		if err != nil {
			return fmt.Errorf("listing the pods on %s: %w", node.Name, err)
		}
		for _, pod := range pods.Items {
			if !goesWithItsNode(&pod) {
				return fmt.Errorf("%s/%s runs on %s", pod.Namespace, pod.Name, node.Name)
			}
		}
	}
	return nil
}

func goesWithItsNode(pod *corev1.Pod) bool {
	controller := metav1.GetControllerOf(pod)
	return controller != nil && controller.Kind == "DaemonSet" || metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey) ||
		pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// AwaitGone returns once EKS has finished deleting the groups.
func AwaitGone(ctx context.Context, account *cloud.Account, f lineage.Family) error {
	for _, g := range f {
		err := wait.PollUntilContextCancel(ctx, 3*time.Second, true, func(ctx context.Context) (bool, error) {
			latest, err := account.Group(ctx, g.GroupRef)
			if err == nil && !latest.Deleting() {
				err = fmt.Errorf("it is %s", latest.Condition())
			}
			return errors.Is(err, cloud.ErrNotFound), ignoreNotFound(err)
		})
		if err != nil {
			return fmt.Errorf("waiting for EKS to delete %s: %w", g.Name, err)
		}
	}
	return nil
}
