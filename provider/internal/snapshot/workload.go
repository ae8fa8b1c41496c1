package snapshot

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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
	// KindBudget is that of a pool: the pods under one budget, of which each has an owner of its own.
	KindBudget = "PodDisruptionBudget"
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

// builtIn reports whether one of Kubernetes' own controllers makes the workload's pods, or none does.
func (w Workload) builtIn() bool {
	switch w.Kind {
	case KindDaemonSet, KindDeployment, KindReplicaSet, KindReplicaSet + "." + appsv1.GroupName, KindStatefulSet, KindRollout, KindPod, "Job", "ReplicationController":
		return true
	}
	return false
}

// finishes reports whether the workload's owner is of a kind that does some work and ends.
func (w Workload) finishes() bool {
	kind, _, _ := strings.Cut(w.Kind, ".")
	// As in PyTorchJob, TaskRun, CronWorkflow, and the runners of CI.
	return kind == KindPod || slices.ContainsFunc(
		[]string{"Job", "Run", "Workflow", "Build", "Backup", "Restore", "SparkApplication", "EphemeralRunner"},
		func(suffix string) bool { return strings.HasSuffix(kind, suffix) })
}

// Leader returns the pod that owns a workload's controller, or nil.
func (c *Cluster) Leader(w Workload) *Pod {
	if owner := c.Controllers[w]; owner != nil && owner.leader != "" {
		return c.Pods[w.Namespace+"/"+owner.leader]
	}
	return nil
}

// Led lists the workloads whose controllers a pod owns, in no order.
func (c *Cluster) Led(p *Pod) []Workload { return slices.Collect(maps.Values(c.ledBy[Key(p)])) }

// Related lists a workload, and the others that an operator has made for the same object.
func (c *Cluster) Related(w Workload) []Workload {
	owner := c.Controllers[w]
	if owner == nil || owner.owner == "" {
		return []Workload{w}
	}
	return slices.Collect(maps.Values(c.ownedBy[owner.owner]))
}

func (c *Cluster) putController(o *controller) {
	c.removeController(o.workload())
	c.Controllers[o.workload()] = o
	if o.owner != "" {
		index(c.ownedBy, o.owner)[o.workload().String()] = o.workload()
	}
	if o.leader != "" {
		index(c.ledBy, o.Namespace+"/"+o.leader)[o.workload().String()] = o.workload()
	}
}

func (c *Cluster) removeController(w Workload) {
	if o := c.Controllers[w]; o != nil {
		delete(c.Controllers, w)
		delete(c.ownedBy[o.owner], w.String())
		delete(c.ledBy[o.Namespace+"/"+o.leader], w.String())
	}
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
	// MaxSurge is how many extra pods it may run.
	MaxSurge int
	// CreateFailure is the API server's reason, while it refuses a Deployment's new pods.
	CreateFailure string
	// MinReady is how long a pod has to be Ready before it is available.
	MinReady time.Duration
	// owner is the object that an operator made the controller for.
	owner types.UID
	// leader is that object's name, if it is a pod.
	leader string
}

func (c *controller) workload() Workload { return Workload{c.kind, c.Namespace, c.Name} }

func (c *controller) sameAs(other any) bool {
	o, ok := other.(*controller)
	return ok && o.UID == c.UID && o.controllerFacts == c.controllerFacts
}

func newController(object metav1.Object, kind string, replicas *int32, template *corev1.PodTemplateSpec) *controller {
	facts := controllerFacts{kind: kind, Replicas: int(ptr.Deref(replicas, 1)), Step: 1, MaxSurge: 1, NodeName: template.Spec.NodeName}
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		facts.owner = owner.UID
		if owner.Kind == KindPod {
			facts.leader = owner.Name
		}
	}
	return &controller{ObjectMeta: identity(object), controllerFacts: facts}
}

func replicaSetController(s *appsv1.ReplicaSet) *controller {
	c := newController(s, KindReplicaSet, s.Spec.Replicas, &s.Spec.Template)
	c.MinReady = time.Duration(s.Spec.MinReadySeconds) * time.Second
	return c
}

func deploymentController(d *appsv1.Deployment) *controller {
	c := newController(d, KindDeployment, d.Spec.Replicas, &d.Spec.Template)
	c.MinReady = time.Duration(d.Spec.MinReadySeconds) * time.Second
	c.CanSurge = d.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType
	c.RollingOut = d.Status.ObservedGeneration < d.Generation || d.Status.UpdatedReplicas < d.Status.Replicas
	if update := d.Spec.Strategy.RollingUpdate; update != nil {
		// Rounded down, as the Deployment controller does. An error leaves one pod.
		step, _ := intstr.GetScaledValueFromIntOrPercent(update.MaxUnavailable, c.Replicas, false)
		c.Step = max(1, step)
		surge, err := intstr.GetScaledValueFromIntOrPercent(update.MaxSurge, c.Replicas, true)
		c.MaxSurge = max(1, surge)
		if err == nil && surge == 0 {
			c.CanSurge = false
		}
	}
	for _, condition := range d.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			c.CreateFailure = cmp.Or(condition.Message, condition.Reason)
		}
	}
	return c
}

func statefulSetController(s *appsv1.StatefulSet) *controller {
	c := newController(s, KindStatefulSet, s.Spec.Replicas, &s.Spec.Template)
	c.MinReady = time.Duration(s.Spec.MinReadySeconds) * time.Second
	c.Revision = s.Status.UpdateRevision
	c.Ordered = s.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
	c.FirstOrdinal = int(ptr.Deref(s.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	return c
}
