// Package drain moves pods off old nodes without taking a workload below its floor.
//
// A [Cluster] is an indexed snapshot, kept current by watches. [Decide] is a pure
// function from that snapshot to a [Plan]: which nodes to mark, which pods to
// move, and what is in the way. [Run] is the loop that carries plans out, and
// [Predict] asks the same rules about nodes that do not exist yet.
//
// What a later run must know is written on the nodes, before the first eviction
// that depends on it. [Memory] holds only what may be lost: requests that the
// watches have not reflected yet, and when to try again.
package drain

import "time"

// Roll says which nodes to empty, and how.
type Roll struct {
	Groups
	Goal Goal
	Options
	// Unread is AWS's last error, while Groups may be out of date.
	Unread error
	// Kept names the groups that the program keeps, when a teardown is part of an update.
	Kept []string
	// Runner is the pod that Pulumi runs in, if it runs in one.
	Runner Runner
}

// Goal is how far a roll goes.
type Goal int

const (
	// Empty moves every pod, or stops.
	Empty Goal = iota
	// Ahead is Empty for all but the pods that select their group by name. It is for a
	// drain that runs before the program has updated those, and that another follows.
	Ahead
	// Prepare waits for the successor and cordons the old nodes. It moves nothing.
	Prepare
	// Teardown moves the pods that have somewhere to go, and leaves the rest.
	Teardown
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
