package snapshot

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The marks that a roll sets. They are part of the state format.
const (
	// RetiringTaint keeps pods off the nodes that join an old group late.
	RetiringTaint = "eksroll.io/retiring"
	// TaintLiftedAnnotation tells a node that has been rid of that taint from one that EKS has yet to give it.
	TaintLiftedAnnotation = "eksroll.io/taint-lifted"

	// WaitingTaint is the PreferNoSchedule of an old node that waits for its wave.
	WaitingTaint = "eksroll.io/waiting"
	// BestAnnotation holds the best of each workload on a node that waits for its wave. 0.2.0 handed it down to the new nodes too.
	BestAnnotation = "eksroll.io/targets"

	// LeavingAnnotation marks an old node. It says whether the cordon is ours to lift.
	LeavingAnnotation = "eksroll.io/leaving"
	CordonedByRoll    = "cordoned"
	CordonedBefore    = "already-cordoned"
	// TurnAnnotation holds a Turn.
	TurnAnnotation = "eksroll.io/turn"
	// ExclusionAnnotation holds an Exclusion.
	ExclusionAnnotation = "eksroll.io/excluded"
	// OurScaleDownAnnotation says that scaleDownAnnotation is ours to remove.
	OurScaleDownAnnotation = "eksroll.io/shielded"
	ScaleDownAnnotation    = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

	// RequestAnnotation is for people to set: HoldRequest or AbortRequest.
	RequestAnnotation = "eksroll.io/request"
	HoldRequest       = "hold"
	AbortRequest      = "abort"

	// SurgedAnnotation marks a pod that was taken out of its ReplicaSet, and names that ReplicaSet.
	SurgedAnnotation = "eksroll.io/surged"
)

// Turn is the record that a node is being drained, or has been. Without it, a run
// that resumed would take a replacement that is not Ready for a pod that was
// broken all along, and evict one more.
type Turn struct {
	Began time.Time `json:"began"`
	// Best is how many Ready pods each of the node's workloads must get back to.
	Best map[Workload]int `json:"targets,omitempty"`
	// Excluded is how releases up to 0.2.0 recorded an Exclusion.
	Excluded bool `json:"excluded,omitempty"`
	Over     bool `json:"over,omitempty"`
	// Yielded is true once pods on other nodes move in this one's place. Best covers their workloads too.
	Yielded bool `json:"yielded,omitempty"`
	// Faults holds those of the workloads that were not whole to begin with. It is set as the turn ends.
	Faults map[Workload]Faults `json:"faults,omitempty"`
	// Restarting lists those whose pods restarted on the old nodes too. It is set as the turn ends.
	Restarting []Workload `json:"restarting,omitempty"`
	// Emptied is when the last pod had left. It is set as the turn ends.
	Emptied time.Time `json:"emptied,omitzero"`
	// Onto names the successor at the time that the turn ended.
	Onto string `json:"onto,omitempty"`
}

// Faults are what was wrong with a workload before its first move.
type Faults struct {
	// Crashing is true if one of its pods was in a crash loop.
	Crashing bool `json:"crashing,omitempty"`
	// Unplaced counts the replicas that no node had room for.
	Unplaced int `json:"unplaced,omitempty"`
}

// And returns the faults of two looks together.
func (f Faults) And(other Faults) Faults {
	return Faults{f.Crashing || other.Crashing, max(f.Unplaced, other.Unplaced)}
}

// IsRetiringTaint reports whether a taint is ours.
func IsRetiringTaint(t corev1.Taint) bool { return t.Key == RetiringTaint }

func bestOf(n *corev1.Node) (best map[Workload]int) {
	if text, ok := n.Annotations[BestAnnotation]; ok {
		_ = json.Unmarshal([]byte(text), &best) // one that was tampered with counts as none
	}
	return best
}

// TurnOf reads a node's turn. It is nil if the node has had none.
func TurnOf(n *corev1.Node) *Turn {
	if turn := new(Turn); json.Unmarshal([]byte(n.Annotations[TurnAnnotation]), turn) == nil {
		return turn
	}
	return nil
}

// Exclusion is the record that a node was taken out of the load balancers.
type Exclusion struct {
	At time.Time `json:"at"`
	// Labelled is true when the label that does so is ours to remove.
	Labelled bool `json:"labelled,omitempty"`
}

// ExclusionOf is nil for a node that a roll has not taken out.
func ExclusionOf(n *corev1.Node) *Exclusion {
	if e := new(Exclusion); json.Unmarshal([]byte(n.Annotations[ExclusionAnnotation]), e) == nil {
		return e
	}
	if turn := TurnOf(n); turn != nil && turn.Excluded && metav1.HasLabel(n.ObjectMeta, corev1.LabelNodeExcludeBalancers) {
		return &Exclusion{At: turn.Began, Labelled: true}
	}
	return nil
}
