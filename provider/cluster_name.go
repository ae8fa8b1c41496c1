package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drainer"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// A self-managed group is in clusterName only by the program's word. In the wrong cluster
// a drain would find no node, and pass.

// longestTag is what AWS allows a tag's value, such as the ARN of the group that another replaces.
const longestTag = 256

// checkClusterName holds clusterName against the nodes, when a self-managed group is adopted or gets another one.
func (n *nodeGroups) checkClusterName(ctx context.Context) error {
	live := n.Live()
	if n.Kind == cloud.Managed || !n.Prior.Adopting && !n.Relabelled() || live == nil {
		return nil
	}
	if over := len(live.ARN) - longestTag; over > 0 {
		return fmt.Errorf("the names of group %s and its cluster are too long for the tags that record a roll, by %d characters", live.Name, over)
	}
	if n.Skip || !n.clusterKnown || n.Cluster().Name == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, previewBudget)
	defer cancel()
	client, err := n.connect(ctx)
	switch {
	case err == nil:
		return n.requireNodes(ctx, client, *live)
	case errors.Is(err, cloud.ErrNotFound), n.Relabelled() && !n.Preview:
		return fmt.Errorf("clusterName: %w", err)
	}
	return nil // the Drain warns of it, and the first roll looks again
}

// requireNodes fails unless a drain could tell the nodes of a self-managed group that we have not named.
func (n *nodeGroups) requireNodes(ctx context.Context, client *drainer.Drainer, g cloud.Group) error {
	if g.Kind == cloud.Managed {
		return nil
	}
	nodes, err := client.Nodes(ctx)
	own := func(node *corev1.Node) bool { return slices.Contains(g.Nodes.Instances, snapshot.InstanceOf(node)) }
	switch namesake := slices.IndexFunc(nodes, func(node *corev1.Node) bool { return node.Labels[snapshot.GroupLabel] == g.Name && !own(node) }); {
	case err != nil:
		return fmt.Errorf("listing nodes: %w", err)
	case namesake >= 0:
		return fmt.Errorf("node %s is not one of the Auto Scaling group %s, but has that name as its label %s, so a drain would take it for one. "+
			"Replace the managed group of that name first", nodes[namesake].Name, g.Name, snapshot.GroupLabel)
	case len(g.InService) == 0, slices.ContainsFunc(nodes, own):
		return nil
	}
	return fmt.Errorf("clusterName: cluster %s has none of the %d instances of %s among its nodes, so a drain there would move nothing. "+
		"Give the cluster that they have joined. To start nodes in another one, add a second component", n.Cluster().Name, len(g.InService), g.Name)
}
