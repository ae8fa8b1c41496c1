package drain

import (
	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
	"time"
)

// Roll says which nodes to empty, and how.
type Roll struct {
	Groups
	Goal Goal
	Options
	// Unread is AWS's last error, while Groups may be out of date.
	Unread error
	// Kept names the groups that the program keeps, when a teardown is part of an update.
	Kept []string
	// PulumiPod is the pod that Pulumi runs in, if it runs in one.
	PulumiPod PulumiPod
	// Gates holds the latest answer of each gate.
	Gates []gate.Answer
	// SoakUntil is when the soak ends, once it has begun.
	SoakUntil time.Time
	// Rollback is true when a roll that has done harm is taken back, which drain.force must then not cover up.
	Rollback bool
	// Waves is nil when the new group has all its nodes from the start.
	Waves *lineage.Waves
}

// stays reports whether a node is open to pods, and not about to be drained. In waves, an old one takes them until its wave comes.
func (r Roll) stays(n *snapshot.Node) bool {
	return !n.Cordoned && !n.Leaving && (r.Waves != nil || !r.IsOld(n.Group))
}

// Goal is how far a roll goes.
type Goal int

const (
	// Empty moves every pod, or stops.
	Empty Goal = iota
	// Early is Empty for all but the pods that select their group by name. It is for a
	// drain that runs before the program has updated those, and that another follows.
	Early
	// Cordon waits for the successor and cordons the old nodes. It moves nothing.
	Cordon
	// Teardown moves the pods that have somewhere to go, and leaves the rest.
	Teardown
	// Back is Early with the roles swapped: New is the group that the roll began with.
	Back
)

// Options are the user's settings.
type Options struct {
	StallTimeout             time.Duration `json:"stallTimeout"`
	Settle                   time.Duration `json:"settle,omitempty"`
	Force                    bool          `json:"force,omitempty"`
	EvictBarePods            bool          `json:"evictBarePods,omitempty"`
	Surge                    bool          `json:"surge,omitempty"`
	PauseAfter               *int          `json:"pauseAfter,omitempty"`
	MaxUnavailable           int           `json:"maxUnavailable,omitempty"`
	MaxUnavailablePercentage int           `json:"maxUnavailablePercentage,omitempty"`
	// EvictHeldPods holds globs of namespace/workload.
	EvictHeldPods []string `json:"evictHeldPods,omitempty"`
	// LoadBalancerDelay is nil for the default, which depends on the cluster.
	LoadBalancerDelay *time.Duration `json:"loadBalancerDelay,omitempty"`
}

// Pace is how many of so many nodes drain at once.
func (o Options) Pace(nodes int) int {
	return max(1, min(nodes, max(o.MaxUnavailable, nodes*o.MaxUnavailablePercentage/100)))
}
