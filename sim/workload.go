package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Kind is what makes a workload's pods.
type Kind string

// The kinds. An Operator makes its pods itself, and nothing makes a Bare pod again.
const (
	Deployment  Kind = "Deployment"
	StatefulSet Kind = "StatefulSet"
	DaemonSet   Kind = "DaemonSet"
	Job         Kind = "Job"
	Operator    Kind = "Cluster"
	Bare        Kind = "Pod"
)

// Ailment is what goes wrong with a pod.
type Ailment int

// The ailments.
const (
	Healthy    Ailment = iota
	Crashes            // it is never Ready
	FailsLate          // it is Ready for some minutes, and then crashes for good
	Flaps              // it is Ready for moments between crashes
	Creating           // its container is never made
	FailsProbe         // it runs, and is never Ready
)

// A Workload is pods that stand in for each other. The zero value of each field is the ordinary case.
type Workload struct {
	Name, Namespace string
	Kind            Kind
	Replicas        int
	// MilliCPU is each pod's request, of the 4,000 that a node has.
	MilliCPU int
	// MinAvailable or MaxUnavailable gives it a budget.
	MinAvailable, MaxUnavailable int

	// Step is a Deployment's maxUnavailable.
	Step                   int
	Recreate, NoSurge      bool
	MinReady               time.Duration
	Parallel               bool
	Annotations            map[string]string
	Image                  string
	Critical, ToleratesAll bool
	// Selects is its node selector.
	Selects    map[string]string
	OnePerNode bool
	HostPort   int32
	// HostPath is mounted for writing. Volume gives each pod a claim, which is zonal or else Local.
	HostPath      string
	Volume, Local bool
	// Shutdown is how long a pod serves after it is told to end, within its grace period.
	Shutdown time.Duration
	// RunsFor is how long a Job's pod takes.
	RunsFor time.Duration
	// Webhook has it serve one that fails closed, for the pods of its own namespace.
	Webhook bool
	// RefusesSurge has a policy deny any change of its pods' labels.
	RefusesSurge bool

	// OwnerEach gives each pod a controller of its own. An Operator makes another, with a new name, for one that has lost its pod.
	OwnerEach bool
	// NeverRestarts is restartPolicy: Never.
	NeverRestarts bool
	// HasPrimary keeps one pod under a budget of zero, until its operator can switch over to a replica on an open node.
	HasPrimary bool
	// OwnedBy is a Deployment that controls the pods directly.
	OwnedBy *Workload
	// Follows has each pod be the worker of one of another's, which is restarted when it loses that worker.
	Follows *Workload

	// Ails is what befalls a pod on a node with one of BadImages.
	Ails      Ailment
	BadImages []int
	// Broken is how many of its pods have the ailment Has wherever they run.
	Broken int
	Has    Ailment
	// WorksIn is the one zone in which its pods do not crash.
	WorksIn string

	pods    []*pod
	budgets []*budget
	volumes map[int]*volume
	objects []object
	// retryAt is when an operator next makes the pod of a slot.
	retryAt          map[int]time.Time
	balancer         *Balancer
	started, deleted bool
	completions      int
	record
}

const (
	hashLabel        = appsv1.DefaultDeploymentUniqueLabelKey
	hash             = "5d4f"
	roleLabel        = "role"
	primary, replica = "primary", "replica"
)

// Run deploys a workload, and returns it once it is up and serves.
func (w *World) Run(wl *Workload) *Workload {
	w.together(func() {
		w.do(func() {
			wl.Namespace, wl.Kind, wl.Has = cmp.Or(wl.Namespace, "shop"), cmp.Or(wl.Kind, Deployment), cmp.Or(wl.Has, Crashes)
			wl.volumes, wl.retryAt = map[int]*volume{}, map[int]time.Time{}
			w.namespace(wl.Namespace)
			w.workloads = append(w.workloads, wl)
			w.declare(wl)
		})
	})
	return wl
}

// together has all the workloads that a function deploys start side by side.
func (w *World) together(deploy func()) {
	if w.deploying {
		deploy()
		return
	}
	w.deploying = true
	deploy()
	w.deploying = false
	time.Sleep(15 * time.Minute)
	w.do(func() {
		for _, wl := range filter(w.workloads, func(wl *Workload) bool { return !wl.started }) {
			w.judge.begin(wl)
			wl.started = true
		}
	})
}

// Edit changes a workload's size, budget or ailments. It replaces no pod.
func (w *World) Edit(wl *Workload, edit func()) {
	w.do(func() {
		edit()
		w.declare(wl)
		for _, p := range wl.pods {
			w.recover(p)
		}
	})
}

// Delete removes a workload, with its pods and its data.
func (w *World) Delete(wl *Workload) {
	w.do(func() {
		w.tell("someone deletes %s", wl)
		wl.deleted, wl.Replicas = true, 0
		w.deleteBalancer(wl)
		w.declare(wl)
		for _, p := range wl.pods {
			w.deletePod(p)
		}
		for _, slot := range slices.Sorted(maps.Keys(wl.volumes)) {
			w.deleteVolume(wl, slot)
		}
	})
}

func (wl *Workload) String() string { return fmt.Sprintf("%s %s/%s", wl.Kind, wl.Namespace, wl.Name) }

func (wl *Workload) selector() map[string]string { return map[string]string{"app": wl.Name} }

func (wl *Workload) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: wl.Namespace, Name: name, UID: types.UID("uid-" + name)}
}

func (wl *Workload) inSlot(slot int) *pod {
	if i := slices.IndexFunc(wl.pods, func(p *pod) bool { return p.slot == slot }); i >= 0 {
		return wl.pods[i]
	}
	return nil
}

// declare stores the objects that describe a workload.
func (w *World) declare(wl *Workload) {
	if wl.deleted {
		for _, o := range wl.objects {
			w.remove(o)
		}
	} else {
		wl.objects = append(wl.controllers(), wl.webhook()...)
		for _, o := range wl.objects {
			w.put(o)
		}
	}
	w.putBudgets(wl)
	w.stir()
}

func (wl *Workload) controllers() (objects []object) {
	meta, replicas, selector := wl.meta(wl.Name), new(int32(wl.Replicas)), &metav1.LabelSelector{MatchLabels: wl.selector()}
	template, minReady := wl.template(), int32(wl.MinReady.Seconds())
	switch {
	case wl.Kind == Deployment:
		set := &appsv1.ReplicaSet{ObjectMeta: wl.meta(wl.Name + "-" + hash), Spec: appsv1.ReplicaSetSpec{Replicas: replicas, Template: template}}
		set.Labels, set.OwnerReferences = map[string]string{hashLabel: hash}, controlledBy("apps/v1", Deployment, wl.Name)
		spec := appsv1.DeploymentSpec{Replicas: replicas, Selector: selector, Template: template, MinReadySeconds: minReady, Strategy: wl.strategy()}
		return []object{&appsv1.Deployment{ObjectMeta: meta, Spec: spec}, set}
	case wl.Kind == DaemonSet:
		return []object{&appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Selector: selector, Template: template}}}
	case wl.Kind != StatefulSet:
		return nil
	}
	spec := appsv1.StatefulSetSpec{Replicas: replicas, Selector: selector, Template: template, MinReadySeconds: minReady}
	if wl.Parallel {
		spec.PodManagementPolicy = appsv1.ParallelPodManagement
	}
	if !wl.OwnerEach {
		return []object{&appsv1.StatefulSet{ObjectMeta: meta, Spec: spec}}
	}
	spec.Replicas = new(int32(1))
	for slot := range wl.Replicas {
		set := &appsv1.StatefulSet{ObjectMeta: wl.meta(fmt.Sprint(wl.Name, slot)), Spec: spec}
		if wl.Follows != nil {
			set.OwnerReferences = controlledBy("v1", Bare, fmt.Sprint(wl.Follows.Name, "-", slot))
		}
		objects = append(objects, set)
	}
	return objects
}

func (wl *Workload) strategy() appsv1.DeploymentStrategy {
	update := &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("25%")), MaxUnavailable: new(intstr.FromInt(wl.Step))}
	switch {
	case wl.Recreate:
		return appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	case wl.NoSurge:
		update.MaxSurge, update.MaxUnavailable = new(intstr.FromInt(0)), new(intstr.FromInt(max(1, wl.Step)))
	}
	return appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: update}
}

func (wl *Workload) webhook() []object {
	if !wl.Webhook {
		return nil
	}
	creation := admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{admissionv1.Create},
		Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
	}
	return []object{
		&corev1.Service{ObjectMeta: wl.meta(wl.Name), Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeClusterIP, Selector: wl.selector()}},
		&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: wl.Name}, Webhooks: []admissionv1.ValidatingWebhook{{
			Name: wl.Name + ".example.com", Rules: []admissionv1.RuleWithOperations{creation},
			ClientConfig:      admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: wl.Namespace, Name: wl.Name}},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: wl.Namespace}},
		}}},
	}
}

func controlledBy(apiVersion string, kind Kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: string(kind), Name: name, UID: types.UID("uid-" + name), Controller: new(true)}}
}

func (wl *Workload) milliCPU() int { return cmp.Or(wl.MilliCPU, 50) }

func (wl *Workload) gracePeriod() time.Duration { return wl.Shutdown + 30*time.Second }

func (wl *Workload) template() corev1.PodTemplateSpec {
	requests := corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(int64(wl.milliCPU()), resource.DecimalSI)}
	main := corev1.Container{Name: "main", Image: cmp.Or(wl.Image, wl.Name), Resources: corev1.ResourceRequirements{Requests: requests}}
	spec := corev1.PodSpec{
		NodeSelector: wl.Selects, RestartPolicy: corev1.RestartPolicyAlways, TerminationGracePeriodSeconds: new(int64(wl.gracePeriod().Seconds())),
	}
	if wl.NeverRestarts || wl.Kind == Job {
		spec.RestartPolicy = corev1.RestartPolicyNever
	}
	if wl.Critical {
		spec.Priority = new(int32(2_000_000_000))
	}
	if wl.ToleratesAll {
		spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	if wl.OnePerNode {
		apart := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: wl.selector()}}
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{apart}}}
	}
	if wl.HostPort > 0 {
		main.Ports = []corev1.ContainerPort{{ContainerPort: wl.HostPort, HostPort: wl.HostPort}}
	}
	if wl.HostPath != "" {
		spec.Volumes = []corev1.Volume{{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: wl.HostPath}}}}
		main.VolumeMounts = []corev1.VolumeMount{{Name: "host", MountPath: wl.HostPath}}
	}
	if wl.Shutdown > 0 {
		main.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: int64(wl.Shutdown.Seconds())}}}
	}
	if wl.balancer != nil && wl.balancer.Gated {
		spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: targetHealthGate}}
	}
	spec.Containers = []corev1.Container{main}
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: wl.selector(), Annotations: maps.Clone(wl.Annotations)}, Spec: spec}
}
