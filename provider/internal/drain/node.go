package drain

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// GroupLabel is where EKS writes a node's group.
	GroupLabel = "eks.amazonaws.com/nodegroup"
	// RetiringTaint keeps pods off an old group's nodes, late joiners too.
	RetiringTaint = "eksroll.io/retiring"

	// leavingAnnotation marks an old node. It says whether the cordon is ours to lift.
	leavingAnnotation = "eksroll.io/leaving"
	cordonedByRoll    = "cordoned"
	cordonedBefore    = "already-cordoned"
	// turnAnnotation holds a Turn.
	turnAnnotation = "eksroll.io/turn"
	// shieldAnnotation says that scaleDownAnnotation is ours to remove.
	shieldAnnotation    = "eksroll.io/shielded"
	scaleDownAnnotation = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

	karpenterLabel = "karpenter.sh/nodepool"
)

// Node is a node together with its pods.
type Node struct {
	name string
	// object is nil when only pods or volumes name the node.
	object *corev1.Node
	nodeFacts
	// cordonedAt is the snapshot's count of pods seen when the node was cordoned.
	cordonedAt int

	pods    map[string]*Pod
	movable int
	// used is what all the pods request, and daemons the part of it that every such node carries.
	used, daemons resources
	daemonSets    map[Workload]daemonCount
	// attached maps VolumeAttachments to their volumes.
	attached map[string]string
}

// nodeFacts are read off the object once, because every decision walks every node.
type nodeFacts struct {
	group, instance    string
	labelled           bool
	ready, unreachable bool
	readySince         time.Time // or unready since
	cordoned, leaving  bool
	shielded           bool
	allocatable        resources
	turn               *Turn
}

func factsOf(n *corev1.Node) nodeFacts {
	facts := nodeFacts{
		group:       n.Labels[GroupLabel],
		instance:    InstanceOf(n),
		labelled:    n.Labels[GroupLabel] != "",
		cordoned:    n.Spec.Unschedulable,
		leaving:     n.Annotations[leavingAnnotation] != "",
		shielded:    metav1.HasAnnotation(n.ObjectMeta, scaleDownAnnotation),
		allocatable: resourcesOf(n.Status.Allocatable),
	}
	for _, c := range n.Status.Conditions {
		if c.Type == corev1.NodeReady {
			facts.ready, facts.unreachable = c.Status == corev1.ConditionTrue, c.Status == corev1.ConditionUnknown
			facts.readySince = c.LastTransitionTime.Time
		}
	}
	if turn := new(Turn); json.Unmarshal([]byte(n.Annotations[turnAnnotation]), turn) == nil {
		facts.turn = turn
	}
	return facts
}

func repels(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }

func (n *Node) inTurn() bool   { return n.turn != nil && !n.turn.Over }
func (n *Node) turnOver() bool { return n.turn != nil && n.turn.Over }

// count adds a pod to the node's totals, or with a sign of -1 takes it out.
func (n *Node) count(p *Pod, sign int) {
	if p.finished() {
		return
	}
	if !p.placeholder {
		n.used.add(p.requests, sign)
	}
	if p.workload.Kind == kindDaemonSet {
		count := n.daemonSets[p.workload]
		if count.pods += sign; p.ready && !p.terminating() {
			count.ready += sign
		}
		n.daemonSets[p.workload] = count
	}
	if p.stays {
		n.daemons.add(p.requests, sign)
	} else {
		n.movable += sign
	}
}
