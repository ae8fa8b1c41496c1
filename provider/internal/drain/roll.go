package drain

import (
	"fmt"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
	"github.com/eksroll/pulumi-eksroll/provider/internal/window"
)

// Roll says which nodes to empty, and how.
type Roll struct {
	Groups
	Goal Goal
	// Strategy is nil for WholeGroup.
	Strategy Strategy
	Options
	// Unread is AWS's last error, while Groups may be out of date.
	Unread error
	// Expired is the error by which AWS or the cluster has said that the run's credentials have.
	Expired error
	Lock    Lock
	// Coming describes the nodes that the new group is to have, for a strategy that cannot wait to see one. It may be nil.
	Coming *NodeTemplate
	// Windows is drain.windows.
	Windows window.Schedule
	// Kept names the groups that the program keeps, when a teardown is part of an update.
	Kept []string
	// PulumiPod is the pod that Pulumi runs in, if it runs in one.
	PulumiPod PulumiPod
	// Reopened holds when this run put each of some nodes back into the load balancers.
	Reopened map[string]time.Time
	// Gates holds the latest answer of each gate.
	Gates []gate.Answer
	// Soak is drain.soak, and SoakNoted is when the journal says that it began. Both are for a goal that has one.
	Soak      time.Duration
	SoakNoted time.Time
	// Owner is the component's id, which names the roll's Lease. Ledger is what that holds.
	Owner  string
	Ledger *Ledger
	// Rollback is true when a roll that has done harm is taken back, which drain.force must then not cover up.
	Rollback bool
}

// Policy is that of the roll's goal.
func (r Roll) Policy() Policy { return r.Goal.Policy() }

// Traits are those of the roll's strategy.
func (r Roll) Traits() Traits { return r.strategy().Traits() }

func (r Roll) strategy() Strategy {
	if r.Strategy == nil {
		return WholeGroup{}
	}
	return r.Strategy
}

// Retires reports whether a node, which is in a group, is one that the roll is to empty: an old node.
func (r Roll) Retires(group string, n *corev1.Node) bool {
	return r.IsOld(group) && r.strategy().retires(n)
}

// OldNodes lists those nodes. The nodes of an attempt that was given up come first.
func (r Roll) OldNodes(c *snapshot.Cluster) []*snapshot.Node {
	strategy := r.strategy()
	return slices.DeleteFunc(slices.Clone(c.NodesOf(r.Old...)), func(n *snapshot.Node) bool { return !strategy.retires(n.Object) })
}

func (r Roll) retires(n *snapshot.Node) bool { return r.Retires(n.Group, n.Object) }

// receives reports whether a node is one that the roll moves pods to.
func (r Roll) receives(n *snapshot.Node) bool {
	if r.New == nil {
		return !r.retires(n)
	}
	return n.Group == r.New.Name
}

// On returns the roll with what its strategy settles once, as a drain of a cluster begins.
func (r Roll) On(c *snapshot.Cluster) Roll {
	r.Strategy = r.strategy().on(c, r)
	return r
}

// stays reports whether a node is open to pods, and not about to be drained.
func (r Roll) stays(n *snapshot.Node) bool {
	return !n.Cordoned && !n.Leaving && (r.Traits().KeepsOldNodesOpen || !r.retires(n))
}

func (r Roll) forced() bool { return r.Force && r.Policy().Forcible }

// Options are the user's settings.
type Options struct {
	StallTimeout  time.Duration `json:"stallTimeout"`
	Settle        time.Duration `json:"settle,omitempty"`
	Force         bool          `json:"force,omitempty"`
	EvictBarePods bool          `json:"evictBarePods,omitempty"`
	ByZone        bool          `json:"byZone,omitempty"`
	// Surge is true for drain.surge: true, and NoSurge for false. With neither, only the pods surge that could not move without.
	Surge                    bool `json:"surge,omitempty"`
	NoSurge                  bool `json:"noSurge,omitempty"`
	PauseAfter               *int `json:"pauseAfter,omitempty"`
	MaxUnavailable           int  `json:"maxUnavailable,omitempty"`
	MaxUnavailablePercentage int  `json:"maxUnavailablePercentage,omitempty"`
	// EvictHeldPods holds globs of namespace/name, for workloads and claims.
	EvictHeldPods []string `json:"evictHeldPods,omitempty"`
	// LoadBalancerDelay is nil for the default, which depends on the cluster.
	LoadBalancerDelay *time.Duration `json:"loadBalancerDelay,omitempty"`
}

// Pace is how many of so many nodes drain at once.
func (o Options) Pace(nodes int) int {
	return max(1, min(nodes, max(o.MaxUnavailable, nodes*o.MaxUnavailablePercentage/100)))
}

// accepts reports whether drain.evictHeldPods names a workload or a claim.
func (o Options) accepts(namespace, name string) bool {
	return slices.ContainsFunc(o.EvictHeldPods, func(glob string) bool {
		named, _ := path.Match(glob, namespace+"/"+name) // the input was checked
		return named
	})
}

// acceptingLine is the setting that would name it.
func acceptingLine(namespace, name string) string {
	return fmt.Sprintf("drain.evictHeldPods: [%q]", namespace+"/"+name)
}
