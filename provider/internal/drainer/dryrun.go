package drainer

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

const dryRunsForbidden = "This identity may not create pods, " +
	"so eksroll cannot ask by a dry run whether a pod's replacement would be admitted. " +
	"A pod that a newer policy forbids would not come back. See eksroll's docs/permissions.md."

// ask starts the dry runs of a plan. Their answers wake the loop.
func (r *loop) ask(ctx context.Context, questions []drain.Question) {
	for _, q := range questions {
		r.requests.Go(func() {
			var answer drain.Answer
			_ = send(ctx, func(ctx context.Context) error { answer = dryRun(ctx, r.client, q); return nil })
			if answer.Forbidden && !r.dryRunsRefused.Swap(true) {
				r.log.Warning(dryRunsForbidden)
			}
			r.live.Update(func(*snapshot.Cluster) { r.roll.DryRuns.Answered(q, answer, time.Now()) })
		})
	}
}

// DryRuns asks about every workload that a roll would move, for as long as patience lasts. The warning says what could not be asked.
func (d *Drainer) DryRuns(ctx context.Context, roll drain.Roll, patience time.Duration) (runs *drain.DryRuns, warning string, err error) {
	var questions []drain.Question
	list := func(c *snapshot.Cluster) { questions = drain.Questions(c, roll, time.Now()) }
	if err := d.Inspect(ctx, roll.Groups, patience, list); err != nil {
		return nil, "", err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answers := make([]drain.Answer, len(questions))
	var requests errgroup.Group
	requests.SetLimit(maxRequests)
	for i, q := range questions {
		requests.Go(func() error { answers[i] = dryRun(ctx, d.client, q); return nil })
	}
	_ = requests.Wait()
	runs, unasked := drain.NewDryRuns(), 0
	for i, a := range answers {
		if a.Err != nil && ctx.Err() != nil {
			unasked++
		} else {
			runs.Answered(questions[i], a, time.Now())
		}
	}
	switch {
	case slices.ContainsFunc(answers, func(a drain.Answer) bool { return a.Forbidden }):
		warning = dryRunsForbidden
	case unasked > 0:
		warning = "There was no time to ask whether the new pods of " + report.Count(unasked, "workload") +
			" would be admitted. The roll asks before it moves them."
	}
	return runs, warning, nil
}

func dryRun(ctx context.Context, client kubernetes.Interface, q drain.Question) (answer drain.Answer) {
	pod, err := replacementOf(ctx, client, q.Pod)
	if err != nil || pod == nil {
		return drain.Answer{Err: err}
	}
	create := client.CoreV1().RESTClient().Post().Namespace(q.Pod.Namespace).Resource("pods").Body(pod)
	err = ignoreGone(dry(create).MaxRetries(0).Do(ctx).Error())
	switch {
	case isUnauthorized(err):
		return drain.Answer{Forbidden: true}
	case err == nil, apierrors.IsAlreadyExists(err), isOverQuota(err): // the old pod holds its name and its quota until it has gone
	case apierrors.IsInvalid(err) && !q.Pod.Workload.Watched(): // the copy of an operator's pod has been through the webhooks once already
	case drain.IsDenial(err):
		answer.Refusal = oneLine(err)
	default:
		answer.Err = err
	}
	if q.Surge != nil {
		if err := surge(ctx, dry(podPatch(client, q.Pod)), *q.Surge); drain.IsDenial(err) && !isUnauthorized(err) {
			answer.SurgeRefusal = oneLine(err)
		}
	}
	return answer
}

func dry(request *rest.Request) *rest.Request {
	return request.Param("dryRun", metav1.DryRunAll).WarningHandler(rest.NoWarnings{})
}

// RBAC, a quota and a policy all answer 403, so only their words tell them apart.

func isUnauthorized(err error) bool {
	mayNot := func(verb string) bool { return strings.Contains(err.Error(), "cannot "+verb+` resource "pods"`) }
	return apierrors.IsForbidden(err) && (mayNot("create") || mayNot("patch"))
}

func isOverQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
}

func oneLine(err error) string {
	return fmt.Sprintf("%.600s", strings.Join(strings.Fields(err.Error()), " "))
}

// named selects one object from a list, since a roll may list what it may not get.
func named(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}
}

// replacementOf returns the pod that a controller would make next, or nil if that has gone. An operator is taken to make the same again.
func replacementOf(ctx context.Context, client kubernetes.Interface, p *snapshot.Pod) (*corev1.Pod, error) {
	switch {
	case p.ReplicaSet() != "":
		sets, err := client.AppsV1().ReplicaSets(p.Namespace).List(ctx, named(p.ReplicaSet()))
		if err != nil || len(sets.Items) == 0 {
			return nil, err
		}
		return fromTemplate(sets.Items[0].Spec.Template, &sets.Items[0], snapshot.KindReplicaSet), nil
	case p.Workload.Kind == snapshot.KindStatefulSet:
		sets, err := client.AppsV1().StatefulSets(p.Namespace).List(ctx, named(p.Workload.Name))
		if err != nil || len(sets.Items) == 0 {
			return nil, err
		}
		return nextMember(&sets.Items[0], p), nil
	}
	pods, err := client.CoreV1().Pods(p.Namespace).List(ctx, named(p.Name))
	if err != nil || len(pods.Items) == 0 {
		return nil, err
	}
	return copyOf(&pods.Items[0]), nil
}

func fromTemplate(template corev1.PodTemplateSpec, owner metav1.Object, kind string) *corev1.Pod {
	return &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		GenerateName: owner.GetName() + "-", Labels: template.Labels, Annotations: template.Annotations,
		OwnerReferences: []metav1.OwnerReference{controlledBy(kind, owner)},
	}}
}

func controlledBy(kind string, owner metav1.Object) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: appsv1.SchemeGroupVersion.String(), Kind: kind, Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true),
	}
}

// nextMember adds what a StatefulSet's controller does: the pod's identity, and its claims.
func nextMember(set *appsv1.StatefulSet, p *snapshot.Pod) *corev1.Pod {
	pod := fromTemplate(set.Spec.Template, set, snapshot.KindStatefulSet)
	pod.Name, pod.Spec.Hostname, pod.Spec.Subdomain = p.Name, p.Hostname, set.Spec.ServiceName
	for _, key := range []string{appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel, appsv1.ControllerRevisionHashLabelKey} {
		if value, ok := p.Labels[key]; ok {
			metav1.SetMetaDataLabel(&pod.ObjectMeta, key, value)
		}
	}
	for _, claim := range set.Spec.VolumeClaimTemplates {
		own := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + p.Name}
		source := corev1.VolumeSource{PersistentVolumeClaim: own}
		others := slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name })
		pod.Spec.Volumes = append(others, corev1.Volume{Name: claim.Name, VolumeSource: source})
	}
	return pod
}

// copyOf leaves out what the cluster has added to a pod, and would refuse in a new one.
func copyOf(p *corev1.Pod) *corev1.Pod {
	pod := &corev1.Pod{Spec: p.Spec, ObjectMeta: metav1.ObjectMeta{Name: p.Name, Labels: p.Labels, Annotations: p.Annotations}}
	pod.Spec.NodeName, pod.Spec.EphemeralContainers = "", nil
	pod.Spec.Priority, pod.Spec.PreemptionPolicy, pod.Spec.Overhead = nil, nil, nil
	for _, owner := range p.OwnerReferences {
		owner.BlockOwnerDeletion = nil // which takes a right on the owner
		pod.OwnerReferences = append(pod.OwnerReferences, owner)
	}
	return pod
}
