package drain

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
)

// Writes turn client-go's retries off. It would sleep through ten Retry-After
// answers, and then evict a pod on the strength of a decision minutes old.

// patch is a JSON merge patch. A nil value removes its key.
type patch struct {
	Metadata struct {
		UID         types.UID      `json:"uid,omitempty"`
		Labels      map[string]any `json:"labels,omitempty"`
		Annotations map[string]any `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec map[string]any `json:"spec,omitempty"`
}

func newPatch() *patch {
	p := &patch{Spec: map[string]any{}}
	p.Metadata.Labels, p.Metadata.Annotations = map[string]any{}, map[string]any{}
	return p
}

func (p *patch) send(ctx context.Context, request *rest.Request) error {
	body, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return ignoreGone(request.MaxRetries(0).Body(body).Do(ctx).Error())
}

func (p *patch) toNode(ctx context.Context, client *kube.Client, name string) error {
	return p.send(ctx, client.CoreV1().RESTClient().Patch(types.MergePatchType).Resource("nodes").Name(name))
}

func (p *patch) toPod(ctx context.Context, client *kube.Client, pod *Pod) error {
	p.Metadata.UID = pod.UID
	return p.send(ctx, client.CoreV1().RESTClient().Patch(types.MergePatchType).Namespace(pod.Namespace).Resource("pods").Name(pod.Name))
}

func applyMark(ctx context.Context, client *kube.Client, mark Mark) error {
	p := newPatch()
	if mark.Cordon != "" {
		p.Spec["unschedulable"], p.Metadata.Annotations[leavingAnnotation] = true, mark.Cordon
	}
	if mark.Shield {
		p.Metadata.Annotations[scaleDownAnnotation], p.Metadata.Annotations[shieldAnnotation] = "true", "true"
	}
	if mark.Turn != nil {
		turn, err := json.Marshal(mark.Turn)
		if err != nil {
			return err
		}
		p.Metadata.Annotations[turnAnnotation] = string(turn)
		if mark.Turn.Excluded {
			p.Metadata.Labels[corev1.LabelNodeExcludeBalancers] = "true"
		}
	}
	return p.toNode(ctx, client, mark.Node)
}

func applyMove(ctx context.Context, client *kube.Client, move Move) error {
	pod := move.Pod
	if move.How == Surge {
		// One patch, so that a pod is never out of its ReplicaSet without a mark that says so.
		p := newPatch()
		p.Metadata.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = nil
		p.Metadata.Annotations[surgedAnnotation] = pod.workload.Name + "-" + pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
		return p.toPod(ctx, client, pod)
	}
	// The precondition spares a StatefulSet's next pod, which has the same name.
	options := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}
	request := client.CoreV1().RESTClient().Delete().Body(options)
	if move.How == Evict {
		eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: options}
		request = client.CoreV1().RESTClient().Post().SubResource("eviction").Body(eviction)
	}
	return ignoreGone(request.Namespace(pod.Namespace).Resource("pods").Name(pod.Name).MaxRetries(0).Do(ctx).Error())
}

// ignoreGone takes an object that is gone, or going with its namespace, for success.
func ignoreGone(err error) error {
	if apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	return err
}

// confirmEmpty asks the API server itself before a group is given up for deletion.
// A watch that has silently fallen behind looks just like a quiet cluster.
func confirmEmpty(ctx context.Context, client *kube.Client, groups Groups, left []Blocker) error {
	nodes, err := nodesWhere(ctx, client, func(n *corev1.Node) bool { return groups.isOld(GroupOf(n, groups.all()...)) })
	if err != nil {
		return err
	}
	pods, err := podsOn(ctx, client, nodes)
	for _, p := range pods {
		if p.movable() && !slices.ContainsFunc(left, func(b Blocker) bool { return b.Subject == p.String() }) {
			return fmt.Errorf("%s is on %s, although the watch has not shown it", p, p.node)
		}
	}
	return err
}

// Nodes lists every node.
func Nodes(ctx context.Context, client *kube.Client) ([]*corev1.Node, error) {
	return nodesWhere(ctx, client, func(*corev1.Node) bool { return true })
}

func nodesWhere(ctx context.Context, client *kube.Client, wanted func(*corev1.Node) bool) (nodes []*corev1.Node, err error) {
	err = kube.Retry(ctx, func(ctx context.Context) error {
		nodes = nil
		_, err := nodeSource.each(ctx, client, func(o metav1.Object) {
			if n, ok := o.(*corev1.Node); ok && wanted(n) {
				nodes = append(nodes, n)
			}
		})
		return err
	})
	return nodes, err
}

func podsOn(ctx context.Context, client *kube.Client, nodes []*corev1.Node) (pods []*Pod, err error) {
	names := map[string]bool{}
	for _, n := range nodes {
		names[n.Name] = true
	}
	_, err = podSource.each(ctx, client, func(o metav1.Object) {
		if p, ok := o.(*Pod); ok && names[p.node] {
			pods = append(pods, p)
		}
	})
	return pods, err
}

// Release takes every mark that a roll set off a group that stays, and no other.
func Release(ctx context.Context, client *kube.Client, group Group) error {
	nodes, err := nodesWhere(ctx, client, func(n *corev1.Node) bool { return GroupOf(n, group) == group.Name })
	if err != nil {
		return err
	}
	// Pods first: the nodes' marks are what tells a later call to look for them.
	if slices.ContainsFunc(nodes, func(n *corev1.Node) bool { return factsOf(n).turn != nil }) {
		if err := rejoinReplicaSets(ctx, client, nodes); err != nil {
			return err
		}
	}
	var patches errgroup.Group
	patches.SetLimit(maxRequests)
	for _, n := range nodes {
		if p := undoing(n); len(p.Metadata.Annotations) > 0 {
			patches.Go(func() error {
				return kube.Retry(ctx, func(ctx context.Context) error { return p.toNode(ctx, client, n.Name) })
			})
		}
	}
	return patches.Wait()
}

func undoing(n *corev1.Node) *patch {
	p := newPatch()
	for _, key := range []string{shieldAnnotation, leavingAnnotation, turnAnnotation} {
		if metav1.HasAnnotation(n.ObjectMeta, key) {
			p.Metadata.Annotations[key] = nil
		}
	}
	if metav1.HasAnnotation(n.ObjectMeta, shieldAnnotation) {
		p.Metadata.Annotations[scaleDownAnnotation] = nil
	}
	if n.Annotations[leavingAnnotation] == cordonedByRoll {
		p.Spec["unschedulable"] = nil
	}
	if turn := factsOf(n).turn; turn != nil && turn.Excluded {
		p.Metadata.Labels[corev1.LabelNodeExcludeBalancers] = nil
	}
	return p
}

func rejoinReplicaSets(ctx context.Context, client *kube.Client, nodes []*corev1.Node) error {
	pods, err := podsOn(ctx, client, nodes)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if _, hash, ok := cutHash(pod.Annotations[surgedAnnotation]); ok {
			p := newPatch()
			p.Metadata.Labels[appsv1.DefaultDeploymentUniqueLabelKey], p.Metadata.Annotations[surgedAnnotation] = hash, nil
			if err := kube.Retry(ctx, func(ctx context.Context) error { return p.toPod(ctx, client, pod) }); err != nil {
				return err
			}
		}
	}
	return nil
}
