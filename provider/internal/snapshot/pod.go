package snapshot

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

const (
	// SafeToEvictAnnotation is the cluster autoscaler's.
	SafeToEvictAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	// DoNotDisruptAnnotation is Karpenter's.
	DoNotDisruptAnnotation = "karpenter.sh/do-not-disrupt"

	// CriticalPriority is that of system-cluster-critical; system-node-critical is above it.
	CriticalPriority = 2_000_000_000
)

// Pod is what a drain needs to know about a pod.
type Pod struct {
	metav1.ObjectMeta

	NodeName string
	Hostname string
	Node     *Node // set when the pod enters a snapshot
	Workload Workload
	// CronJob names the one that has made its Job, if one has.
	CronJob string
	phase   corev1.PodPhase
	ready   bool
	// ReadySince is by our clock for a change that we saw, and by the kubelet's otherwise.
	ReadySince   time.Time
	UnreadySince time.Time
	Started      time.Time
	// Unschedulable is the scheduler's reason for giving the pod no node.
	Unschedulable string
	// FailingSince is when a pod that cannot start last made headway. Creating is true if the kubelet names no fault.
	FailingSince time.Time
	Creating     bool
	// Grace is its terminationGracePeriodSeconds.
	Grace time.Duration
	// PreStopSleep is how long its preStop hooks sleep, as far as they show that.
	PreStopSleep time.Duration
	// WhyUnready is the kubelet's reason, if it gives one.
	WhyUnready string
	// Restart is the latest of any of its containers, or nil.
	Restart *Restart
	// Exit is set when a pod that runs to an end has lost a container, and runs on.
	Exit *Exit
	// Seen orders pods by when they entered the snapshot.
	Seen int

	stays           bool // a DaemonSet or mirror pod, or a per-node pod with no budget
	PerNode         bool // it belongs to its node, although no DaemonSet runs it
	Critical        bool
	Placeholder     bool // of negative priority: the scheduler takes its room for any other pod
	RunsToEnd       bool // its owner is one that finishes
	MayEnd          bool // its restartPolicy lets it end, which is all that is known
	ToleratesCordon bool
	Surged          bool
	quota           quotaFacts
	CustomScheduler bool
	IP              string
	// AwaitsTargetGate is true when its containers are ready, and a load balancer has yet to find it healthy.
	AwaitsTargetGate bool
	// HasTargetGate is true when the pod is Ready only once a load balancer finds it healthy.
	HasTargetGate, HasPreStop bool
	autoscaler                bool
	Priority                  int32
	// Preempts is true when the scheduler may end pods of lower priority to make room for this one.
	Preempts bool

	Requests       Resources
	Affinity       nodeaffinity.RequiredNodeAffinity
	Tolerations    []corev1.Toleration
	Placement      Placement
	Claims         []string
	hostPaths      []string // those that it may keep data in
	readOnlyClaims []string
	images         []string // of DaemonSet pods only
}

// NewPod cuts a pod down.
func NewPod(p *corev1.Pod) *Pod {
	_, mirror := p.Annotations[corev1.MirrorPodAnnotationKey]
	pod := &Pod{
		ObjectMeta:      identity(p),
		NodeName:        p.Spec.NodeName,
		Hostname:        cmp.Or(p.Spec.Hostname, hostnameOf(p.Name)),
		Workload:        workloadOf(p),
		phase:           p.Status.Phase,
		Critical:        schedulinghelper.PodPriority(p) >= CriticalPriority,
		Placeholder:     schedulinghelper.PodPriority(p) < 0,
		Priority:        schedulinghelper.PodPriority(p),
		Preempts:        p.Spec.PreemptionPolicy == nil || *p.Spec.PreemptionPolicy != corev1.PreemptNever,
		autoscaler:      slices.ContainsFunc(p.Spec.Containers, isAutoscaler),
		ToleratesCordon: tolerates(p.Spec.Tolerations, corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule),
		Surged:          isSurged(p),
		Grace:           time.Duration(ptr.Deref(p.Spec.TerminationGracePeriodSeconds, 0)) * time.Second,
		CustomScheduler: p.Spec.SchedulerName != "" && p.Spec.SchedulerName != corev1.DefaultSchedulerName,
		Requests:        resourcesOf(resourcehelper.PodRequests(p, resourcehelper.PodResourcesOptions{})),
		Affinity:        nodeaffinity.GetRequiredNodeAffinity(p),
		Tolerations:     p.Spec.Tolerations,
		quota:           quotaFactsOf(p),
		Placement:       placementOf(p),
	}
	pod.FailingSince, pod.Creating = failingSince(p)
	pod.CronJob = cronJobOf(pod.Workload, p.CreationTimestamp.Time)
	pod.Labels, pod.CreationTimestamp, pod.DeletionTimestamp = p.Labels, p.CreationTimestamp, p.DeletionTimestamp
	pod.Requests[corev1.ResourcePods] = 1000
	pod.stays = mirror || pod.Workload.Kind == KindDaemonSet
	if !pod.stays && isPerNode(p, pod.Workload) {
		pod.PerNode, pod.stays = true, true
	}
	if policy := p.Spec.RestartPolicy; !pod.stays && (policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure) {
		pod.RunsToEnd, pod.MayEnd, pod.Exit = pod.Workload.finishes(), !pod.Workload.finishes(), partialExit(p)
	}
	for _, key := range []string{SurgedAnnotation, SafeToEvictAnnotation, DoNotDisruptAnnotation} {
		if value, ok := p.Annotations[key]; ok {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
		}
	}
	if pod.autoscaler && pod.Annotations[SafeToEvictAnnotation] == "false" {
		delete(pod.Annotations, SafeToEvictAnnotation) // it only keeps the autoscaler from evicting itself
	}
	if p.Status.StartTime != nil {
		pod.Started = p.Status.StartTime.Time
	}
	for _, c := range p.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
			pod.ready, pod.ReadySince = true, c.LastTransitionTime.Time
		} else if c.Type == corev1.PodReady {
			pod.UnreadySince = c.LastTransitionTime.Time
		}
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			pod.Unschedulable, _, _ = strings.Cut(c.Message, ". ") // the rest is about preemption
		}
	}
	for _, v := range p.Spec.Volumes {
		if v.PersistentVolumeClaim != nil {
			pod.Claims = append(pod.Claims, p.Namespace+"/"+v.PersistentVolumeClaim.ClaimName)
		} else if v.Ephemeral != nil && pod.stays { // a pod that moves gets a new one
			pod.Claims = append(pod.Claims, p.Namespace+"/"+p.Name+"-"+v.Name)
		}
	}
	noteShutdown(pod, p)
	if pod.stays {
		for _, c := range p.Spec.Containers {
			pod.images = append(pod.images, c.Image)
		}
	} else {
		pod.Restart = latestRestart(p)
		noteWrites(pod, p)
	}
	if !pod.ready && !pod.stays && !pod.Finished() {
		pod.WhyUnready = whyUnready(p)
	}
	return pod
}

// shareWith drops what another pod holds an equal of. Those parts are most of a pod's size, and are never written to.
func (p *Pod) shareWith(other *Pod) {
	if other == nil {
		return
	}
	share(&p.Labels, other.Labels)
	share(&p.Requests, other.Requests)
	share(&p.quota.limits, other.quota.limits)
	share(&p.Tolerations, other.Tolerations)
	share(&p.Affinity, other.Affinity)
}

func share[T any](own *T, other T) {
	if reflect.DeepEqual(*own, other) {
		*own = other
	}
}

// isSurged is false once somebody has put the pod's label back, since its ReplicaSet then takes it in again.
func isSurged(p *corev1.Pod) bool {
	return p.Annotations[SurgedAnnotation] != "" && p.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == ""
}

func tolerates(tolerations []corev1.Toleration, key string, effect corev1.TaintEffect) bool {
	return schedulinghelper.TolerationsTolerateTaint(klog.Logger{}, tolerations, &corev1.Taint{Key: key, Effect: effect}, true)
}

// ToleratesWaitingTaint reports whether not even that taint steers the pod away from a node.
func (p *Pod) ToleratesWaitingTaint() bool {
	return tolerates(p.Tolerations, WaitingTaint, corev1.TaintEffectPreferNoSchedule)
}

// workloadOf needs only the pod, so it gives the same answer whichever watch is ahead.
func workloadOf(p *corev1.Pod) Workload {
	if deployment, _, ok := cutHash(p.Annotations[SurgedAnnotation]); ok {
		return Workload{KindDeployment, p.Namespace, deployment}
	}
	owner := metav1.GetControllerOfNoCopy(p)
	if owner == nil {
		return Workload{KindPod, p.Namespace, p.Name}
	}
	deployment, hash, ok := cutHash(owner.Name)
	if ok && owner.Kind == KindReplicaSet && hash == p.Labels[appsv1.DefaultDeploymentUniqueLabelKey] {
		return Workload{KindDeployment, p.Namespace, deployment}
	}
	if rollout, ok := rolloutOf(owner.Name, p); ok && owner.Kind == KindReplicaSet {
		return rollout
	}
	kind := owner.Kind
	group, _, _ := strings.Cut(owner.APIVersion, "/")
	_, hashed := p.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	// Some operators reuse the built-in kinds' names, and some ReplicaSets a Deployment's label. We watch neither.
	reusesName := kind != KindDaemonSet && strings.Contains(group, ".") || kind == KindReplicaSet && hashed
	// A pod that a Deployment controls directly is none of its replicas.
	if reusesName || kind == KindDeployment {
		kind += "." + group
	}
	return Workload{kind, p.Namespace, owner.Name}
}

// cronJobOf goes by the Job's name, which ends in its scheduled time in minutes. Jobs are not watched.
func cronJobOf(job Workload, podCreated time.Time) string {
	name, suffix, _ := cutHash(job.Name)
	minutes, err := strconv.ParseInt(suffix, 10, 32)
	if job.Kind != "Job" || err != nil || podCreated.Sub(time.Unix(minutes*60, 0)).Abs() > 30*24*time.Hour {
		return ""
	}
	return name
}

// cutHash splits the name of a Deployment's ReplicaSet.
func cutHash(replicaSet string) (deployment, hash string, ok bool) {
	i := strings.LastIndexByte(replicaSet, '-')
	if i < 1 {
		return "", "", false
	}
	return replicaSet[:i], replicaSet[i+1:], true
}

func (p *Pod) String() string { return Key(p) }

// Finished reports whether the pod has run to its end.
func (p *Pod) Finished() bool { return p.phase == corev1.PodSucceeded || p.phase == corev1.PodFailed }

// Running reports whether the pod's containers have been started.
func (p *Pod) Running() bool { return p.phase == corev1.PodRunning }

// Terminating reports whether the pod has been deleted, and is shutting down.
func (p *Pod) Terminating() bool { return p.DeletionTimestamp != nil }

// Movable reports whether a drain has to get the pod off its node.
func (p *Pod) Movable() bool { return !p.stays && !p.Finished() }

// Bare reports whether the pod has no controller.
func (p *Pod) Bare() bool { return p.Workload.Kind == KindPod }

// Serving reports whether the pod takes traffic. On a lost node its status is stale.
func (p *Pod) Serving() bool {
	return p.ready && !p.Terminating() && !p.Finished() && p.Node.Object != nil && !p.Node.Unreachable
}

// Replaced reports whether a controller starts an equal pod elsewhere when this one goes.
func (p *Pod) Replaced() bool { return !p.Bare() && !p.RunsToEnd && !p.PerNode }

// hostnameOf cuts a pod's name as the kubelet does.
func hostnameOf(podName string) string {
	return strings.TrimRight(podName[:min(len(podName), 63)], "-.")
}

// SurgedFrom returns the pod-template-hash of the ReplicaSet that a surge took the pod out of.
func (p *Pod) SurgedFrom() (hash string, ok bool) {
	_, hash, ok = cutHash(p.Annotations[SurgedAnnotation])
	return hash, ok
}

// ReplicaSet names the one that makes the pod's replacement, if one does.
func (p *Pod) ReplicaSet() string {
	switch w := p.Workload; w.Kind {
	case KindDeployment:
		surgedFrom, _ := p.SurgedFrom()
		return w.Name + "-" + cmp.Or(p.Labels[appsv1.DefaultDeploymentUniqueLabelKey], surgedFrom)
	case KindRollout:
		return w.Name + "-" + p.Labels[rolloutHashLabel]
	case KindReplicaSet, KindReplicaSet + "." + appsv1.GroupName:
		return w.Name
	}
	return ""
}
