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
	// Old names the node groups whose nodes are leaving.
	Old []string
	// New is the group that takes over. It is nil when none does in this cluster.
	New  *Successor
	Goal Goal
	Options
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

// Successor is what EKS says about the new group.
type Successor struct {
	Name         string
	Desired, Max int
	// Trouble is the group's status, unless that is ACTIVE.
	Trouble string
	// Lost is true when the group can never become healthy.
	Lost bool
}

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
}

// Pace is how many of so many nodes drain at once.
func (o Options) Pace(nodes int) int {
	return max(1, min(nodes, max(o.MaxUnavailable, nodes*o.MaxUnavailablePercentage/100)))
}
