package drain

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
	"github.com/eksroll/pulumi-eksroll/provider/internal/window"
)

// Roll says which nodes to empty, and how.
type Roll struct {
	Groups
	Course
	Stage Stage
	// Early is true for a drain that runs before the program has updated the pods that select their group by name. It leaves those to another.
	Early bool
	Options
	// Unread is AWS's last error, while Groups may be out of date.
	Unread error
	// Expired is the error by which AWS or the cluster has said that the run's credentials have.
	Expired error
	Lock    Lock
	// LockFreedAt is when another run last let go of that, while this one waited.
	LockFreedAt time.Time
	// Coming describes the nodes that the new group is to have, for a roll that cannot wait to see one. It may be nil.
	Coming *NodeTemplate
	// Beside describes those of the groups that the same update creates for other components. One that is nil may suit any pod.
	Beside []*NodeTemplate
	// Windows is drain.windows.
	Windows window.Schedule
	// PulumiPod is the pod that Pulumi runs in, if it runs in one.
	PulumiPod PulumiPod
	// Reopened holds when this run put each of some nodes back into the load balancers.
	Reopened map[string]time.Time
	// Connected is when the run first reached the cluster.
	Connected time.Time
	// Stopping is true once all that is left to do is to finish the surges that cannot be undone.
	Stopping bool
	// RescuesOnly is true when the stage is to end as soon as the pods that do not serve have been moved.
	RescuesOnly bool
	// HeldFromTheStart is true while the hold lasts that the run found at its first look.
	HeldFromTheStart bool
	// Gates holds the latest answer of each gate.
	Gates []gate.Answer
	// Soak is drain.soak, and SoakNoted is when the journal says that it began. Both are for the stage Soak.
	Soak      time.Duration
	SoakNoted time.Time
	// Owner is the component's id, which names the roll's Lease. Ledger is what that holds.
	Owner  string
	Ledger *Ledger
	// DryRuns holds what the API server has said of the pods to come.
	DryRuns *DryRuns
	// Calls holds what the hooks have said in this run. With none, no hook is called.
	Calls *Calls
	// RollsBack is true when a roll that has done harm is taken back, which drain.force must then not cover up.
	RollsBack bool
	// Debug has a plan explain each decision.
	Debug bool
}

// Retires reports whether an instance, which is in a group, is one that the roll is to empty. Its node is an old node.
func (r Roll) Retires(group, instance string) bool { return r.IsOld(group) && r.leaves(instance) }

// OldNodes lists those nodes. The nodes of an attempt that was given up come first.
func (r Roll) OldNodes(c *snapshot.Cluster) []*snapshot.Node {
	return slices.DeleteFunc(slices.Clone(c.NodesOf(r.Old...)), func(n *snapshot.Node) bool { return !r.leaves(n.Instance) })
}

func (r Roll) retires(n *snapshot.Node) bool { return r.Retires(n.Group, n.Instance) }

// receives reports whether a node is one that the roll moves pods to.
func (r Roll) receives(n *snapshot.Node) bool {
	if r.New == nil {
		return !r.retires(n)
	}
	return n.Group == r.New.Name
}

// stays reports whether a node is open to pods, and not about to be drained. In waves an old node is, until it is due.
func (r Roll) stays(n *snapshot.Node) bool {
	if n.Cordoned || n.Leaving || r.Teardown.takes(n) {
		return false
	}
	return r.InWaves() || !r.retires(n)
}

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
	EvictHeldPods []string    `json:"evictHeldPods,omitempty"`
	Hooks         []gate.Hook `json:"hooks,omitempty"`
	// LoadBalancerDelay is nil for the default, which depends on the cluster.
	LoadBalancerDelay *time.Duration `json:"loadBalancerDelay,omitempty"`
	// Retry is EKSROLL_RETRY.
	Retry bool `json:"-"`
}

// accepts reports whether drain.evictHeldPods names a workload or a claim.
func (o Options) accepts(namespace, name string) bool {
	return slices.ContainsFunc(o.EvictHeldPods, func(glob string) bool {
		named, _ := path.Match(glob, namespace+"/"+name) // the input was checked
		return named
	})
}

// acceptsPod reports whether it names a pod's workload, or its CronJob.
func (o Options) acceptsPod(p *snapshot.Pod) bool {
	return o.accepts(p.Namespace, p.Workload.Name) || p.CronJob != "" && o.accepts(p.Namespace, p.CronJob)
}

// lastingName is the one by which to accept a pod. That of a CronJob's Job is another at each run.
func lastingName(p *snapshot.Pod) string { return cmp.Or(p.CronJob, p.Workload.Name) }

// acceptingLine is the setting that would name it.
func acceptingLine(namespace, name string) string {
	return fmt.Sprintf("drain.evictHeldPods: [%q]", namespace+"/"+name)
}
