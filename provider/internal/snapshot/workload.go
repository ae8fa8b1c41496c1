package snapshot

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// The kinds of workload that a drain tells apart. A bare pod is a workload of its own.
const (
	KindDaemonSet   = "DaemonSet"
	KindDeployment  = "Deployment"
	KindReplicaSet  = "ReplicaSet"
	KindStatefulSet = "StatefulSet"
	KindPod         = "Pod"
)

// Workload is a set of pods that stand in for each other: those of one
// controller, or of all the ReplicaSets of one Deployment.
type Workload struct{ Kind, Namespace, Name string }

func (w Workload) String() string { return w.Kind + " " + w.Namespace + "/" + w.Name }

// MarshalText lets a Workload be a key in a Turn.
func (w Workload) MarshalText() ([]byte, error) {
	return []byte(w.Kind + "/" + w.Namespace + "/" + w.Name), nil
}

// UnmarshalText undoes MarshalText.
func (w *Workload) UnmarshalText(text []byte) error {
	parts := strings.SplitN(string(text), "/", 3)
	if len(parts) != 3 {
		return fmt.Errorf("%q is not kind/namespace/name", text)
	}
	*w = Workload{parts[0], parts[1], parts[2]}
	return nil
}

// Watched reports whether the snapshot would hold the workload's controller, if it existed.
func (w Workload) Watched() bool {
	return w.Kind == KindDeployment || w.Kind == KindReplicaSet || w.Kind == KindStatefulSet
}

// controller is what a drain needs to know about a Deployment, ReplicaSet or StatefulSet.
type controller struct {
	metav1.ObjectMeta
	controllerFacts
}

type controllerFacts struct {
	kind     string
	Replicas int
	// Step is how many pods may be down at once when no budget says.
	Step       int
	CanSurge   bool
	RollingOut bool
	// Revision is the one that a StatefulSet's next pod gets.
	Revision string
	// Ordered is true for a StatefulSet that starts a pod only when those before it are Ready.
	Ordered      bool
	FirstOrdinal int
	// NodeName is set when the pod template bypasses the scheduler.
	NodeName string
}

func (c *controller) workload() Workload { return Workload{c.kind, c.Namespace, c.Name} }

func (c *controller) sameAs(other any) bool {
	o, ok := other.(*controller)
	return ok && o.controllerFacts == c.controllerFacts
}

func newController(object metav1.Object, kind string, replicas *int32, template *corev1.PodTemplateSpec) *controller {
	facts := controllerFacts{kind: kind, Replicas: int(ptr.Deref(replicas, 1)), Step: 1, NodeName: template.Spec.NodeName}
	return &controller{ObjectMeta: identity(object), controllerFacts: facts}
}

func deploymentController(d *appsv1.Deployment) *controller {
	c := newController(d, KindDeployment, d.Spec.Replicas, &d.Spec.Template)
	c.CanSurge = d.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType
	c.RollingOut = d.Status.ObservedGeneration < d.Generation || d.Status.UpdatedReplicas < d.Status.Replicas
	if update := d.Spec.Strategy.RollingUpdate; update != nil {
		// Rounded down, as the Deployment controller does. An error leaves one pod.
		step, _ := intstr.GetScaledValueFromIntOrPercent(update.MaxUnavailable, c.Replicas, false)
		c.Step = max(1, step)
		// Several replicas that may never overlap usually have no room to.
		if surge, err := intstr.GetScaledValueFromIntOrPercent(update.MaxSurge, c.Replicas, true); err == nil && surge == 0 && c.Replicas > 1 {
			c.CanSurge = false
		}
	}
	return c
}

func statefulSetController(s *appsv1.StatefulSet) *controller {
	c := newController(s, KindStatefulSet, s.Spec.Replicas, &s.Spec.Template)
	c.Revision = s.Status.UpdateRevision
	c.Ordered = s.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
	c.FirstOrdinal = int(ptr.Deref(s.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	return c
}
