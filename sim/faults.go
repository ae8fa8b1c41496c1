package sim

import "time"

// Breach is a way to break a promise.
type Breach string

// The breaches, by the promises in the README.
const (
	// A group or an instance is ended only when its nodes hold nothing that a drain would move.
	EndedWithPods Breach = "ended-with-pods"
	LogsLost      Breach = "logs-lost"
	RoleDeleted   Breach = "role-deleted"
	// A group is not drained for a successor that is not healthy.
	UnhealthySuccessor Breach = "unhealthy-successor"
	// No workload goes below its floor, and no pod is moved that could not come back.
	BelowFloor     Breach = "below-floor"
	NeedlessGap    Breach = "needless-gap"
	CannotComeBack Breach = "cannot-come-back"
	ProtectedPod   Breach = "protected-pod-moved"
	RanTwice       Breach = "ran-twice"
	Ownerless      Breach = "ownerless-pod"
	// `pulumi up` resumes whatever has stopped, and the way back needs no more room than the roll had.
	NoProgress Breach = "no-progress"
	Hang       Breach = "hang"
	OverPeak   Breach = "over-peak"
	// An upgrade of the package touches no node, and nor does a preview.
	NeedlessWrite Breach = "needless-write"
	// No pod moves past a gate, a hook, a window, a hold or a pause, and the old nodes outlive the soak.
	PastGate      Breach = "moved-past-gate"
	OutsideWindow Breach = "moved-outside-window"
	UnderHold     Breach = "moved-under-hold"
	PastHook      Breach = "moved-past-hook"
	PastPause     Breach = "moved-past-pause"
	SoakSkipped   Breach = "soak-skipped"
	// An update succeeds only if every workload is whole, and AWS is as the program says.
	FalseSuccess Breach = "false-success"
	EditLost     Breach = "edit-lost"
	Leftovers    Breach = "leftovers"
	// A load balancer always has a target that serves, and sends to no other.
	RequestsLost Breach = "requests-lost"
	// A roll that nothing has to stop ends in one run. One that has to stop creates nothing.
	NeedlessStop Breach = "needless-stop"
	LateRefusal  Breach = "late-refusal"
)

// A Fault is the first breach of its kind in a story.
type Fault struct {
	Breach Breach
	At     time.Duration
	// Story is the timeline up to it.
	Story string
}
