package drain

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Plan is one decision: what to do now, and what stands in the way of the rest.
type Plan struct {
	Marks []Mark
	Moves []Move
	// Questions are the dry runs that moves wait for.
	Questions []Question
	// Calls are the hooks to call.
	Calls []Call

	// Rejoins are the surged pods to give back to their ReplicaSets.
	Rejoins []*snapshot.Pod
	report.Status
	Done bool
	// Remove holds the drained nodes whose instances are to end, and Grow the size to give the new group, or 0.
	Remove []Removal
	Grow   int
	// Recheck is when time alone could change the decision, or zero.
	Recheck time.Time
	// Notes is empty without Roll.Debug.
	Notes []Note

	// chosen are the cordoned nodes that make up the next wave.
	chosen []string
	// zone is the one that drain.byZone has the roll in, or nil.
	zone *string
	// hold is zero unless a node asks for one.
	hold Request
	// beginning is true while a turn has yet to show, so that what blocks it is not known.
	beginning bool
	// soaks is true in a soak, and movesStrays when straysAreBack does.
	soaks, movesStrays bool
	tallies            map[snapshot.Workload]*tally
	successor          string
	// setAside is how many rules had been when the plan was made.
	setAside int
	// parked holds the nodes that give up their slot, and with false those that take one again.
	parked map[string]bool
	// balancersDue is when the last wait for a load balancer ends, or zero.
	balancersDue time.Time
	// balancersPatience is the most that a target takes to come, and then another to go.
	balancersPatience time.Duration
	// usualBalancerWait is an estimate's share of Status.BalancerWait.
	usualBalancerWait time.Duration
	// waitsUntil is when the last of the other waits ends that are no stall, or zero.
	waitsUntil time.Time
	turnover   turnover
	// emptied names the nodes in turn that have no pod left to move.
	emptied []string
	// lapsed are the pods whose surge somebody has undone.
	lapsed []*snapshot.Pod
}

// turnover counts instances. Each of these steps can take minutes, and so is progress by itself.
type turnover struct{ old, launched, joined int }

// Mark is a patch to a node.
type Mark struct {
	Node             string
	Cordon           string // the value for leavingAnnotation
	DisableScaleDown bool
	Hold             bool // takes over the hold of a node that is gone
	Turn             *snapshot.Turn
	Exclusion        *Exclusion
	Hostname         *string // the value of the host name label, to take that label off
	// Waits is the node as it was read, to be tainted until its wave comes. The patch fails if that is out of date.
	Waits *corev1.Node
	Best  map[snapshot.Workload]int
	// LiftTaint is the index of the retiring taint among the node's. A mark that has it does nothing else.
	LiftTaint *int

	// left is how many pods stay on a node whose turn is over.
	Left    int
	version string
	// begins is true for the mark that begins a turn.
	begins bool
}

// Removal is a drained node, with its instance. Node is empty for an instance that never joined.
type Removal struct{ Node, Group, Instance string }

// Disrupts reports whether the plan moves a pod, or gives a node its turn.
func (p Plan) Disrupts() bool {
	return len(p.Moves) > 0 || slices.ContainsFunc(p.Marks, func(m Mark) bool { return m.begins })
}

// Move is a request that makes a pod leave.
type Move struct {
	Pod *snapshot.Pod
	How How
	// Owner is the Deployment that is to own a surged pod.
	Owner types.UID
	// Rescues is true for a pod that does not serve, on a group that was given up.
	Rescues bool

	budgets []*snapshot.Budget
	// pool is zero unless the pod is a member of one.
	pool snapshot.Workload
	// cost is what the move takes from its budget.
	cost int
	// probe is true when the budget is expected to say no.
	probe bool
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

// Size is how many workloads the plan looked at.
func (p Plan) Size() int { return len(p.tallies) }
