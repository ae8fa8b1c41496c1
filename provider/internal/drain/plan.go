package drain

import "time"

// Plan is one decision: what to do now, and what stands in the way of the rest.
type Plan struct {
	Marks []Mark
	Moves []Move

	// Unhealthy says what is wrong with the successor. While it is set, nothing is done.
	Unhealthy string
	// Lagging says what is wrong with a successor that is healthy enough.
	Lagging  string
	Blockers []Blocker
	// Left are the pods that will go down with their nodes.
	Left []Blocker

	Progress
	Done, Paused bool
	// OwnPod is set when this update can do no more, because it runs on an old node.
	OwnPod string
	// BalancersAt is when the last old node may leave the load balancers, if it is waiting to.
	BalancersAt time.Time
	// Recheck is when time alone could change the decision, or zero.
	Recheck time.Time

	tallies   map[Workload]*tally
	successor string
	// setAside is how many rules had been when the plan was made.
	setAside int
	// newNodesReadyAt is when the last of the healthy new nodes became Ready.
	newNodesReadyAt time.Time
}

// Progress is how far a roll has come.
type Progress struct {
	NewNodes int // healthy ones
	OldNodes int
	Cordoned int
	Draining int
	Drained  int
	PodsLeft int
}

// Mark is a patch to a node.
type Mark struct {
	Node   string
	Cordon string // the value for leavingAnnotation
	Shield bool
	Turn   *Turn

	// left is how many pods stay on a node whose turn is over.
	left    int
	version string
}

// Move is a request that makes a pod leave.
type Move struct {
	Pod *Pod
	How How

	budgets []*budget
	// cost is what the move takes from its budget.
	cost int
	// knock is true when the budget is expected to say no.
	knock bool
}

// How is a way to move a pod.
type How int

const (
	// Evict goes through the Eviction API.
	Evict How = iota
	// Surge takes the pod out of its ReplicaSet, which starts another.
	Surge
	// Delete ignores budgets. It is for drain.force, and for an unready pod that its budget does not need.
	Delete
)

// Blocker is one thing that a node is waiting for.
type Blocker struct {
	// Subject is a pod, a workload or a volume.
	Subject string
	Node    string
	Cause   Cause
	Reason  string

	workload Workload
}

// Cause is a kind of blocker.
type Cause int

// The causes, in the order that a stop lists them.
const (
	Misfit      Cause = iota // no node that stays can run the pod
	Partition                // most of the group's nodes are, so nothing is known of the pod
	Unstarted                // the only node for the pod is in a group that the program keeps, and has not started
	Returning                // the pod comes back to the old nodes, and cannot be left there
	Replacement              // an earlier move has not been made good
	Budget
	Refused // the request failed for another reason
	Bare
	Held   // a Job, or a pod that asked not to be disturbed
	Room   // the pod may fit later
	Silent // the pod's node may be the first of many to become unreachable
	Terminating
	Volume
	Unanswered // a node could not be patched, or the cluster not read
)

// passing reports whether the cause usually ends by itself.
func (c Cause) passing() bool {
	return c == Replacement || c == Room || c == Unstarted || c == Silent || c == Terminating || c == Volume
}

// shared reports whether the cause may be that another group's roll is using a floor, a budget or room.
func (c Cause) shared() bool { return c == Replacement || c == Budget || c == Room }
