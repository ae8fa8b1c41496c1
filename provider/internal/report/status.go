package report

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
)

// Status is where a roll stands: the part of a plan that the user is told. Preview, the
// status line and a stop all render it.
type Status struct {
	At time.Time
	Progress
	Roster
	// Barriers keep the roll as a whole from going on, and Blockers keep single nodes from finishing.
	Barriers Barriers
	Blockers []Blocker
	// Ahead are those that a stopped roll would meet next.
	Ahead []Blocker
	// TimeLeft is an estimate, or zero.
	TimeLeft time.Duration
	// Lagging says what is wrong with a successor that is healthy enough.
	Lagging string
	// Left are the pods that will go down with their nodes.
	Left []Blocker
	// BalancerWait is the most that load balancers usually add. Asked names those of which AWS tells, and Unasked the others. Only a preview says.
	BalancerWait time.Duration
	Asked        []string
	Unasked      []Blocker
	// Gates holds the latest answer of each gate that counts.
	Gates []gate.Answer
	// Back is true when the pods are going back to the old group.
	Back bool
	// Gaps are the workloads that will have no Ready pod for a while, and Harms the other
	// pods whose move somebody would notice. Only a preview looks for them.
	Gaps, Harms []Blocker
	// Note says how a teardown ended that did not drain.
	Note     string
	Warnings []string
}

// SoakLeft is how much of drain.soak remains, while it runs.
func (s Status) SoakLeft() time.Duration {
	if h, ok := s.Barriers.Find(func(h Barrier) bool { return h.Cause == Soaking }); ok {
		return h.Until.Sub(s.At)
	}
	return 0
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

// Roster names what Progress counts. Only a stop, a preview and a report need it.
type Roster struct {
	OldGroups []string
	NewGroup  string
	// NodesLeft are the old nodes that are not drained yet.
	NodesLeft []string
	// Moved are the pods on the new nodes, but for those that every node has.
	Moved []string
}

// Blocker is one thing that a node is waiting for.
type Blocker struct {
	// Subject is a pod, a workload or a volume.
	Subject string
	Node    string
	Cause   Cause
	Reason  string

	// Workload names the subject's, if it has one.
	Workload string
	// Pod is the subject's UID, if that is a pod.
	Pod types.UID
	// Certain is true if neither time nor a budget can end it.
	Certain bool
	// Accept is the item of drain.evictHeldPods that would, if there is one.
	Accept string
}

// Cause is a kind of blocker.
type Cause int

// The causes, in the order that a stop lists them.
const (
	Misfit       Cause = iota // no node that stays can run the pod
	Inadmissible              // the API server would refuse the pod's replacement
	SurgeRefused              // the pod cannot be taken out of its ReplicaSet
	Webhook                   // no pod could be created without this one, not even its replacement
	Partition                 // most of the group's nodes are, so nothing is known of the pod
	Unstarted                 // the only node for the pod has not started
	Returning                 // the pod comes back to the old nodes, and cannot be left there
	Replacement               // an earlier move has not been made good
	Budget
	Refused // the request failed for another reason
	Bare
	Held   // the pod has asked not to be disturbed
	Job    // the pod runs to an end
	Room   // the pod may fit later
	Silent // the pod's node may be the first of many to become unreachable
	Terminating
	Volume
	Unanswered // a node could not be patched, or the cluster not read
	Follower   // the pod selects its group by name, and the program may yet change that
	Resizing   // a wave waits for AWS to end or launch an instance
	Restarted  // a moved pod has restarted in the soak
	LocalData  // the pod keeps data on its node
	Balancer   // a load balancer has yet to take a new target, or to let an old one go
)

// Passing reports whether the cause usually ends by itself.
func (c Cause) Passing() bool {
	return c == Replacement || c == Room || c == Unstarted || c == Silent || c == Terminating || c == Volume || c == Resizing || c == Balancer
}
