package drain

import (
	"slices"
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/fit"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// baseline is the group that ran before the roll, which the new one is compared with.
type baseline struct {
	snapshot.Group
	nodes []*snapshot.Node
	// kept remembers the answers of keeps.
	kept map[string]bool
}

func newBaseline(c *snapshot.Cluster, old []snapshot.Group) baseline {
	base := baseline{kept: map[string]bool{}}
	if i := slices.IndexFunc(old, func(g snapshot.Group) bool { return len(c.NodesOf(g)) > 0 }); i >= 0 {
		base.Group, base.nodes = old[i], c.NodesOf(old[i])
	}
	return base
}

func (b baseline) workingDaemonSets(c *snapshot.Cluster) []snapshot.Workload {
	return slices.DeleteFunc(sortedWorkloads(c.DaemonPods), func(w snapshot.Workload) bool {
		return !slices.ContainsFunc(b.nodes, func(n *snapshot.Node) bool { return n.DaemonSets[w].Ready > 0 })
	})
}

// startupTaint returns the key of a taint that an agent has yet to lift from a node whose group declares those given.
func (b baseline) startupTaint(n *snapshot.Node, declared []string) string {
	for _, t := range n.Object.Spec.Taints {
		if fit.Repels(&t) && b.isStartupTaint(t.Key, slices.Contains(declared, t.Key)) {
			return t.Key
		}
	}
	return ""
}

// isStartupTaint goes by what became of the taint on the old nodes, and by its name where
// they never had it. Any other taint may be meant to stay, and is left to the fit check.
func (b baseline) isStartupTaint(key string, declared bool) bool {
	names := func(signs ...string) bool {
		return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(strings.ToLower(key), sign) })
	}
	switch kept := b.keeps(key); {
	case declared && (kept || slices.Contains(b.Taints, key)):
		return !kept
	case names("not-ready", "notready", "uninitialized", "unregistered", "network-unavailable",
		"startup-taint.cluster-autoscaler", "ignore-taint.cluster-autoscaler", "readiness.k8s.io/"):
		return true
	default:
		return names("startup") && !declared && !kept
	}
}

// keeps goes by the majority: one node may have just joined, or have had a taint removed by hand.
func (b baseline) keeps(key string) bool {
	kept, known := b.kept[key]
	if !known {
		tainted := countFunc(b.nodes, func(n *snapshot.Node) bool { return snapshot.HasTaint(n.Object, key) })
		kept = tainted*2 > len(b.nodes)
		b.kept[key] = kept
	}
	return kept
}
