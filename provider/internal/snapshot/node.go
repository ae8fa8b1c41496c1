package snapshot

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// GroupLabel is where EKS writes a node's group.
	GroupLabel = "eks.amazonaws.com/nodegroup"
	// KarpenterLabel is on the nodes that Karpenter has made.
	KarpenterLabel = "karpenter.sh/nodepool"
)

// Node is a node together with its pods.
type Node struct {
	Name string
	// Object is nil when only pods or volumes name the node.
	Object *corev1.Node
	nodeFacts
	// CordonedAt is the snapshot's count of pods seen when the node was cordoned.
	CordonedAt int

	Pods    map[string]*Pod
	Movable int
	// Used is what all the pods request, and daemons the part of it that every such node carries.
	Used, Daemons Resources
	DaemonSets    map[Workload]daemonCount
	// Attached maps VolumeAttachments to their volumes.
	Attached map[string]string
	// AttachLimits is how many volumes each CSI driver can attach.
	AttachLimits map[string]int
}

// nodeFacts are read off the object once, because every decision walks every node.
type nodeFacts struct {
	Group, Instance    string
	Labelled           bool
	Ready, Unreachable bool
	ReadySince         time.Time // or unready since
	// Failing lists the conditions of EKS's node monitoring agent that are False. The node may be Ready all the same.
	Failing           []corev1.NodeConditionType
	Cordoned, Leaving bool
	Tainted           bool
	// Retiring is true while the node has RetiringTaint, and TaintLifted once we have taken it off.
	Retiring, TaintLifted bool
	ScaleDownDisabled     bool
	Allocatable           Resources
	Turn                  *Turn
	// Excluded is true while the node has the label that keeps it out of load balancers. Exclusion is nil unless a roll has seen to that.
	Excluded  bool
	Exclusion *Exclusion
	Best      map[Workload]int
	// Request is nil unless the node has RequestAnnotation.
	Request *string
}

func factsOf(n *corev1.Node) nodeFacts {
	facts := nodeFacts{
		Group:             n.Labels[GroupLabel],
		Instance:          InstanceOf(n),
		Labelled:          n.Labels[GroupLabel] != "",
		Cordoned:          n.Spec.Unschedulable,
		Leaving:           n.Annotations[LeavingAnnotation] != "",
		Tainted:           len(n.Spec.Taints) > 0,
		Retiring:          HasTaint(n, RetiringTaint),
		TaintLifted:       metav1.HasAnnotation(n.ObjectMeta, TaintLiftedAnnotation),
		ScaleDownDisabled: metav1.HasAnnotation(n.ObjectMeta, ScaleDownAnnotation),
		Turn:              TurnOf(n),
		Excluded:          metav1.HasLabel(n.ObjectMeta, corev1.LabelNodeExcludeBalancers),
		Exclusion:         ExclusionOf(n),
		Best:              bestOf(n),
		Allocatable:       resourcesOf(n.Status.Allocatable),
	}
	if request, ok := n.Annotations[RequestAnnotation]; ok {
		facts.Request = &request
	}
	for _, c := range n.Status.Conditions {
		if c.Type == corev1.NodeReady {
			facts.Ready, facts.Unreachable = c.Status == corev1.ConditionTrue, c.Status == corev1.ConditionUnknown
			facts.ReadySince = c.LastTransitionTime.Time
		} else if c.Status == corev1.ConditionFalse && isMonitored(c.Type) {
			facts.Failing = append(facts.Failing, c.Type)
		}
	}
	return facts
}

func isMonitored(condition corev1.NodeConditionType) bool {
	switch condition {
	case "KernelReady", "NetworkingReady", "StorageReady", "ContainerRuntimeReady", "AcceleratedHardwareReady":
		return true
	}
	return false
}

// IsReady reports whether a node's Ready condition holds.
func IsReady(n *corev1.Node) bool { return factsOf(n).Ready }

// InTurn reports whether the node is being drained.
func (n *Node) InTurn() bool { return n.Turn != nil && !n.Turn.Over }

// TurnOver reports whether the node has been drained.
func (n *Node) TurnOver() bool { return n.Turn != nil && n.Turn.Over }

// count adds a pod to the node's totals, or with a sign of -1 takes it out.
func (n *Node) count(p *Pod, sign int) {
	if p.Finished() {
		return
	}
	if !p.Placeholder {
		n.Used.Add(p.Requests, sign)
	}
	if p.Workload.Kind == KindDaemonSet {
		count := n.DaemonSets[p.Workload]
		count.Pods += sign
		if p.ready && !p.Terminating() {
			count.Ready += sign
		}
		n.DaemonSets[p.Workload] = count
	}
	if p.stays || p.PerNode {
		n.Daemons.Add(p.Requests, sign)
	}
	if !p.stays {
		n.Movable += sign
	}
}

// Imagine returns a Ready node that does not exist. With no node to be like, its size is unknown.
func Imagine(labels map[string]string, taints []corev1.Taint, like *Node) *Node {
	n := newNode("")
	// A node with no name would match any affinity on metadata.name.
	n.Object = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "(imagined)", Labels: labels}, Spec: corev1.NodeSpec{Taints: taints}}
	n.Group, n.Ready = labels[GroupLabel], true
	if like != nil {
		n.Allocatable, n.Used, n.Daemons = like.Allocatable, like.Daemons, like.Daemons
	}
	return n
}
