package drainer

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Writes turn client-go's retries off. It would sleep through ten Retry-After
// answers, and then evict a pod on the strength of a decision minutes old.

// patch is a JSON merge patch. A nil value removes its key.
type patch struct {
	Metadata struct {
		UID             types.UID      `json:"uid,omitempty"`
		ResourceVersion string         `json:"resourceVersion,omitempty"`
		Labels          map[string]any `json:"labels,omitempty"`
		Annotations     map[string]any `json:"annotations,omitempty"`
		// Owners takes a strategic merge patch, which merges them by UID.
		Owners []any `json:"ownerReferences,omitempty"`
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

func (p *patch) toNode(ctx context.Context, client kubernetes.Interface, name string) error {
	return p.send(ctx, client.CoreV1().RESTClient().Patch(types.MergePatchType).Resource("nodes").Name(name))
}

// setTaints writes the whole list, and so holds only for the node as it was read.
func (p *patch) setTaints(n *corev1.Node, taints []corev1.Taint) {
	p.Metadata.ResourceVersion, p.Spec["taints"] = n.ResourceVersion, taints
}

func othersTaints(n *corev1.Node, ours ...string) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(n.Spec.Taints), func(t corev1.Taint) bool { return slices.Contains(ours, t.Key) })
}

func applyMark(ctx context.Context, client kubernetes.Interface, mark drain.Mark) error {
	if mark.LiftTaint != nil {
		return liftTaint(ctx, client, mark.Node, *mark.LiftTaint)
	}
	p := newPatch()
	if mark.Cordon != "" {
		p.Spec["unschedulable"], p.Metadata.Annotations[snapshot.LeavingAnnotation] = true, mark.Cordon
	}
	if mark.DisableScaleDown {
		p.Metadata.Annotations[snapshot.ScaleDownAnnotation], p.Metadata.Annotations[snapshot.OurScaleDownAnnotation] = "true", "true"
	}
	if mark.Hold {
		p.Metadata.Annotations[snapshot.RequestAnnotation] = snapshot.HoldRequest
	}
	if mark.Turn != nil {
		turn, err := json.Marshal(mark.Turn)
		if err != nil {
			return err
		}
		p.Metadata.Annotations[snapshot.TurnAnnotation] = string(turn)
	}
	if mark.Exclusion != nil {
		exclusion, err := json.Marshal(mark.Exclusion.Exclusion)
		if err != nil {
			return err
		}
		p.Metadata.Annotations[snapshot.ExclusionAnnotation] = string(exclusion)
		if mark.Exclusion.Labelled {
			p.Metadata.Labels[corev1.LabelNodeExcludeBalancers] = "true"
		}
	}
	if mark.Best != nil {
		best, err := json.Marshal(mark.Best)
		if err != nil {
			return err
		}
		p.Metadata.Annotations[snapshot.BestAnnotation] = string(best)
	}
	if n := mark.Waits; n != nil {
		p.setTaints(n, append(othersTaints(n, snapshot.WaitingTaint), corev1.Taint{Key: snapshot.WaitingTaint, Effect: corev1.TaintEffectPreferNoSchedule}))
	}
	p.removeHostname(mark.Hostname)
	return p.toNode(ctx, client, mark.Node)
}

// liftTaint sends a JSON patch. A merge patch would write the whole list, and undo a change that the watch has yet to show.
func liftTaint(ctx context.Context, client kubernetes.Interface, node string, index int) error {
	taint := fmt.Sprintf("/spec/taints/%d", index)
	body, err := json.Marshal([]map[string]string{
		{"op": "test", "path": taint + "/key", "value": snapshot.RetiringTaint},
		{"op": "remove", "path": taint},
		{"op": "add", "path": "/metadata/annotations/" + strings.ReplaceAll(snapshot.TaintLiftedAnnotation, "/", "~1"), "value": "true"},
	})
	if err != nil {
		return err
	}
	return ignoreGone(client.CoreV1().RESTClient().Patch(types.JSONPatchType).Resource("nodes").Name(node).MaxRetries(0).Body(body).Do(ctx).Error())
}

func applyMove(ctx context.Context, client kubernetes.Interface, move drain.Move) error {
	pod := move.Pod
	if move.How == drain.Surge {
		return surge(ctx, podPatch(client, pod), move)
	}
	// The precondition spares a StatefulSet's next pod, which has the same name.
	options := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}
	if move.Rescues { // no floor was asked, and the pod may have turned Ready since the watch last showed it
		options.Preconditions.ResourceVersion = &pod.ResourceVersion
	}
	request := client.CoreV1().RESTClient().Delete().Body(options)
	if move.How == drain.Evict {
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

func send(ctx context.Context, request func(context.Context) error) error {
	sending, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	if ctx.Err() != nil {
		cancel()
	}
	// An eviction cut off halfway has spent its budget, for two minutes, on a pod that stays.
	defer context.AfterFunc(ctx, func() { time.AfterFunc(requestGrace, cancel) })()
	return request(sending)
}
