package drainer

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// surge is one patch, so that a pod is never out of its ReplicaSet without a mark that says so, nor without an owner.
// Tools prune a pod that has none, and it would outlive its Deployment.
func surge(ctx context.Context, request *rest.Request, move drain.Move) error {
	pod, p := move.Pod, newPatch()
	p.Metadata.UID, p.Metadata.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = pod.UID, nil
	p.Metadata.Annotations[snapshot.SurgedAnnotation] = pod.ReplicaSet()
	p.Metadata.Owners = []any{metav1.OwnerReference{
		APIVersion: appsv1.SchemeGroupVersion.String(), Kind: snapshot.KindDeployment, Name: pod.Workload.Name, UID: move.Owner,
	}}
	return p.send(ctx, request)
}

func podPatch(client kubernetes.Interface, pod *snapshot.Pod) *rest.Request {
	return client.CoreV1().RESTClient().Patch(types.StrategicMergePatchType).Namespace(pod.Namespace).Resource("pods").Name(pod.Name)
}

// finishTime is enough for a load balancer to take one target and let another go, at AWS's default settings.
const finishTime = 15 * time.Minute

// finishSurges comes between a stop and its return, for the surges that cannot be undone. It outlasts a first Ctrl-C, but not drain.timeout.
func (r *loop) finishSurges(ctx context.Context, changed <-chan struct{}) {
	var unfinished []*snapshot.Pod
	r.live.Locked(func(c *snapshot.Cluster) { unfinished = drain.Unfinished(c, r.memory, r.roll, time.Now()) })
	if len(unfinished) == 0 || errors.Is(context.Cause(ctx), report.ErrTimeout) || r.roll.Expired != nil {
		return
	}
	r.log.Info(report.Finishing(unfinished[0].String(), len(unfinished)-1, ctx.Err() != nil))
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithDeadline(r.lifetime, drain.Earliest(time.Now().Add(finishTime), deadline))
	r.undoSurges(ctx) // first, since a CI job that was cancelled is killed within seconds
	r.roll.Stopping = true
	_ = r.run(ctx, drain.NewStallClock(r.roll, time.Now()), changed) // rejoinSurged names what this leaves
	cancel()
	r.requests.Wait()
}

// rejoinSurged is for a stop. Outside its ReplicaSet, a pod would go on serving through any release.
func (r *loop) rejoinSurged(ctx context.Context, stop *report.Stop) {
	for _, pod := range r.undoSurges(ctx) {
		if !stop.CallsForRollback(r.roll.RollsBack) {
			r.log.Warning(report.RunsTwice(pod.String()))
		}
	}
}

// undoSurges returns the pods of those that cannot be undone.
func (r *loop) undoSurges(ctx context.Context) (unfinished []*snapshot.Pod) {
	var pods []*snapshot.Pod
	r.live.Locked(func(c *snapshot.Cluster) {
		unfinished = drain.Unfinished(c, r.memory, r.roll, time.Now())
		pods = r.memory.Surged(c, r.roll, unfinished)
	})
	r.giveBack(ctx, pods)
	return unfinished
}

func (r *loop) giveBack(ctx context.Context, pods []*snapshot.Pod) {
	var requests errgroup.Group
	requests.SetLimit(maxRequests)
	for _, pod := range pods {
		requests.Go(func() error {
			if err := rejoin(ctx, r.client, pod); err != nil {
				r.log.Warning(report.NotRejoined(pod.String(), err))
			}
			return nil
		})
	}
	_ = requests.Wait()
}

func rejoinReplicaSets(ctx context.Context, client kubernetes.Interface, nodes []*corev1.Node) error {
	pods, err := snapshot.ListPods(ctx, client, nodes)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if pod.Surged && !pod.Terminating() {
			if err := rejoin(ctx, client, pod); err != nil {
				return err
			}
		}
	}
	return nil
}

// rejoin gives a pod its label and its owner back. Its ReplicaSet then ends the spare pod that is least ready.
// If that is gone, nothing would adopt it, and it would have ended with the others. So it is evicted.
func rejoin(ctx context.Context, client kubernetes.Interface, pod *snapshot.Pod) error {
	hash, surged := pod.SurgedFrom()
	if !surged { // the watch has yet to show it
		hash = pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	}
	return kube.Retry(ctx, func(ctx context.Context) error {
		sets, err := client.AppsV1().ReplicaSets(pod.Namespace).List(ctx, named(pod.ReplicaSet()))
		if err != nil {
			return err
		}
		if len(sets.Items) == 0 || sets.Items[0].DeletionTimestamp != nil {
			err := applyMove(ctx, client, drain.Move{Pod: pod, How: drain.Evict})
			if apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) {
				return nil // it keeps its mark, and the next drain moves it when the budget allows
			}
			return err
		}
		p := newPatch()
		p.Metadata.Labels[appsv1.DefaultDeploymentUniqueLabelKey], p.Metadata.Annotations[snapshot.SurgedAnnotation] = hash, nil
		adoption := controlledBy(snapshot.KindReplicaSet, &sets.Items[0])
		p.Metadata.UID, p.Metadata.Owners = pod.UID, []any{adoption}
		if deployment := metav1.GetControllerOfNoCopy(&sets.Items[0]); deployment != nil {
			p.Metadata.Owners = append(p.Metadata.Owners, map[string]any{"$patch": "delete", "uid": deployment.UID})
		}
		return p.send(ctx, podPatch(client, pod))
	})
}
