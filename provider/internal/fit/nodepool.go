package fit

import (
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// NodePoolFor returns a NodePool that could launch a node for a pod's replacement, or nil.
func NodePoolFor(c *snapshot.Cluster, p *snapshot.Pod) *snapshot.NodePool {
	if owner := c.Controllers[p.Workload]; owner != nil && owner.NodeName != "" || p.Node.Object == nil || c.LocalVolume(p) != nil {
		return nil
	}
	takes := func(n *snapshot.Node) bool { return Suits(p, n) && unreachableVolume(c, p, n) == nil }
	for _, pool := range c.NodePools {
		if pool.CanLaunch(p.Requests) && slices.ContainsFunc(pool.Nodes(p.Node), takes) {
			return pool
		}
	}
	return nil
}
