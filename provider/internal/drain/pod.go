package drain

import (
	"cmp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

const (
	// surgedAnnotation marks a pod that was taken out of its ReplicaSet, and names that ReplicaSet.
	surgedAnnotation = "eksroll.io/surged"

	safeToEvictAnnotation  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	doNotDisruptAnnotation = "karpenter.sh/do-not-disrupt"

	// The priority of system-cluster-critical; system-node-critical is above it.
	criticalPriority = 2_000_000_000

	// startGrace is how long a Job's pod may fail to start before it is taken to have no work to lose.
	startGrace = 10 * time.Minute
)

// Pod is what a drain needs to know about a pod.
type Pod struct {
	metav1.ObjectMeta

	node     string
	hostname string
	host     *Node // set when the pod enters a snapshot
	workload Workload
	phase    corev1.PodPhase
	ready    bool
	// readySince is by our clock for a change that we saw, and by the kubelet's otherwise.
	readySince   time.Time
	unreadySince time.Time
	started      time.Time
	// unschedulable is the scheduler's reason for giving the pod no node.
	unschedulable string
	failingSince  time.Time
	// seen orders pods by when they entered the snapshot.
	seen int

	stays           bool // a DaemonSet or mirror pod
	critical        bool
	placeholder     bool // of negative priority: the scheduler takes its room for any other pod
	shunsSiblings   bool // by an anti-affinity that new nodes alone do not satisfy
	runsToEnd       bool
	surged          bool
	customScheduler bool
	hasEmptyDir     bool

	requests    resources
	affinity    nodeaffinity.RequiredNodeAffinity
	tolerations []corev1.Toleration
	claims      []string
	images      []string // of DaemonSet pods only
}

func newPod(p *corev1.Pod) *Pod {
	_, mirror := p.Annotations[corev1.MirrorPodAnnotationKey]
	pod := &Pod{
		ObjectMeta:      identity(p),
		node:            p.Spec.NodeName,
		hostname:        cmp.Or(p.Spec.Hostname, hostnameOf(p.Name)),
		workload:        workloadOf(p),
		phase:           p.Status.Phase,
		critical:        schedulinghelper.PodPriority(p) >= criticalPriority,
		placeholder:     schedulinghelper.PodPriority(p) < 0,
		runsToEnd:       p.Spec.RestartPolicy == corev1.RestartPolicyNever || p.Spec.RestartPolicy == corev1.RestartPolicyOnFailure,
		surged:          p.Annotations[surgedAnnotation] != "",
		customScheduler: p.Spec.SchedulerName != "" && p.Spec.SchedulerName != corev1.DefaultSchedulerName,
		requests:        resourcesOf(resourcehelper.PodRequests(p, resourcehelper.PodResourcesOptions{})),
		affinity:        nodeaffinity.GetRequiredNodeAffinity(p),
		tolerations:     p.Spec.Tolerations,
		failingSince:    failingSince(p),
	}
	pod.Labels, pod.CreationTimestamp, pod.DeletionTimestamp = p.Labels, p.CreationTimestamp, p.DeletionTimestamp
	pod.requests[corev1.ResourcePods] = 1000
	pod.stays = mirror || pod.workload.Kind == kindDaemonSet
	for _, key := range []string{surgedAnnotation, safeToEvictAnnotation, doNotDisruptAnnotation} {
		if value, ok := p.Annotations[key]; ok {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
		}
	}
	if p.Status.StartTime != nil {
		pod.started = p.Status.StartTime.Time
	}
	if a := p.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		pod.shunsSiblings = slices.ContainsFunc(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
			func(term corev1.PodAffinityTerm) bool { return term.TopologyKey != corev1.LabelHostname })
	}
	for _, c := range p.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
			pod.ready, pod.readySince = true, c.LastTransitionTime.Time
		} else if c.Type == corev1.PodReady {
			pod.unreadySince = c.LastTransitionTime.Time
		}
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			pod.unschedulable, _, _ = strings.Cut(c.Message, ". ") // the rest is about preemption
		}
	}
	for _, v := range p.Spec.Volumes {
		pod.hasEmptyDir = pod.hasEmptyDir || v.EmptyDir != nil && v.EmptyDir.Medium == corev1.StorageMediumDefault
		if v.PersistentVolumeClaim != nil {
			pod.claims = append(pod.claims, p.Namespace+"/"+v.PersistentVolumeClaim.ClaimName)
		} else if v.Ephemeral != nil && pod.stays { // a pod that moves gets a new one
			pod.claims = append(pod.claims, p.Namespace+"/"+p.Name+"-"+v.Name)
		}
	}
	if pod.stays {
		for _, c := range p.Spec.Containers {
			pod.images = append(pod.images, c.Image)
		}
	}
	return pod
}

// failingSince is when a pod that cannot start last made headway, or zero for any other.
func failingSince(p *corev1.Pod) (since time.Time) {
	if p.Status.Phase != corev1.PodPending || p.Status.StartTime == nil ||
		!slices.ContainsFunc(slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses), failsToStart) {
		return time.Time{}
	}
	since = p.Status.StartTime.Time
	for _, c := range p.Status.InitContainerStatuses {
		if done := c.State.Terminated; done != nil && done.FinishedAt.After(since) {
			since = done.FinishedAt.Time
		}
	}
	return since
}

// failsToStart knows the faults that a kubelet retries for ever, even in a pod that runs once.
func failsToStart(c corev1.ContainerStatus) bool {
	return c.State.Waiting != nil && slices.Contains([]string{
		"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError", "CreateContainerError",
	}, c.State.Waiting.Reason)
}

// workloadOf needs only the pod, so it gives the same answer whichever watch is ahead.
func workloadOf(p *corev1.Pod) Workload {
	if deployment, _, ok := cutHash(p.Annotations[surgedAnnotation]); ok {
		return Workload{kindDeployment, p.Namespace, deployment}
	}
	owner := metav1.GetControllerOfNoCopy(p)
	if owner == nil {
		return Workload{kindPod, p.Namespace, p.Name}
	}
	deployment, hash, ok := cutHash(owner.Name)
	if ok && owner.Kind == kindReplicaSet && hash == p.Labels[appsv1.DefaultDeploymentUniqueLabelKey] {
		return Workload{kindDeployment, p.Namespace, deployment}
	}
	kind := owner.Kind
	group, _, _ := strings.Cut(owner.APIVersion, "/")
	_, hashed := p.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	// Some operators reuse the built-in kinds' names, and some ReplicaSets a Deployment's label. We watch neither.
	if kind != kindDaemonSet && strings.Contains(group, ".") || kind == kindReplicaSet && hashed {
		kind += "." + group
	}
	return Workload{kind, p.Namespace, owner.Name}
}

// cutHash splits the name of a Deployment's ReplicaSet.
func cutHash(replicaSet string) (deployment, hash string, ok bool) {
	i := strings.LastIndexByte(replicaSet, '-')
	if i < 1 {
		return "", "", false
	}
	return replicaSet[:i], replicaSet[i+1:], true
}

func (p *Pod) String() string { return key(p) }

func (p *Pod) finished() bool    { return p.phase == corev1.PodSucceeded || p.phase == corev1.PodFailed }
func (p *Pod) terminating() bool { return p.DeletionTimestamp != nil }
func (p *Pod) movable() bool     { return !p.stays && !p.finished() }
func (p *Pod) bare() bool        { return p.workload.Kind == kindPod }

// serving reports whether the pod takes traffic. On a lost node its status is stale.
func (p *Pod) serving() bool {
	return p.ready && !p.terminating() && !p.finished() && p.host.object != nil && !p.host.unreachable
}

// replaced reports whether a controller starts an equal pod when this one goes.
func (p *Pod) replaced() bool { return !p.bare() && !p.runsToEnd }

// hold says why the pod should be left to end by itself, and until when if that is known.
func (p *Pod) hold(now time.Time) (reason string, until time.Time) {
	doNotDisrupt := p.Annotations[doNotDisruptAnnotation]
	if period, err := time.ParseDuration(doNotDisrupt); err == nil {
		until = p.started.Add(period)
	}
	switch {
	case p.Annotations[safeToEvictAnnotation] == "false":
		return "it is marked " + safeToEvictAnnotation + `: "false"`, time.Time{}
	case doNotDisrupt == "true" || now.Before(until):
		return "it is marked " + doNotDisruptAnnotation, until
	case !p.runsToEnd || p.bare() || p.Annotations[safeToEvictAnnotation] == "true":
	case p.failingSince.IsZero():
		return p.workload.String() + " is still running", time.Time{}
	case now.Before(p.failingSince.Add(startGrace)):
		return p.workload.String() + " may yet start", p.failingSince.Add(startGrace)
	}
	return "", time.Time{}
}
