package survey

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

// CheckClusterName holds clusterName against the nodes, when a self-managed group is adopted or gets another one.
func (c *Component) CheckClusterName(ctx context.Context) error {
	live := c.Live()
	if !c.Kind.Traits().JoinsUnwatched || !c.Prior.Adopting && !c.Relabelled() || live == nil {
		return nil
	}
	if over := len(live.ARN) - longestTag; over > 0 {
		return fmt.Errorf("the names of group %s and its cluster are too long for the tags that record a roll, by %d characters", live.Name, over)
	}
	if c.Skip || !c.Access.ClusterKnown || c.Cluster().Name == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, PreviewBudget)
	defer cancel()
	client, err := c.Connect(ctx)
	switch {
	case err == nil:
		return c.requireNodes(ctx, client, *live)
	case errors.Is(err, cloud.ErrNotFound), c.Relabelled() && !c.Preview:
		return fmt.Errorf("clusterName: %w", err)
	}
	return nil // the Drain warns of it, and the first roll looks again
}

// requireNodes fails unless a drain could tell the nodes of a self-managed group that we have not named.
func (c *Component) requireNodes(ctx context.Context, client *drainer.Drainer, g cloud.Group) error {
	if !g.Kind.Traits().JoinsUnwatched {
		return nil
	}
	nodes, err := client.Nodes(ctx)
	own := func(node *corev1.Node) bool { return slices.Contains(g.Nodes.Instances, snapshot.InstanceOf(node)) }
	isNamesake := func(node *corev1.Node) bool { return node.Labels[snapshot.GroupLabel] == g.Name && !own(node) }
	switch namesake := slices.IndexFunc(nodes, isNamesake); {
	case err != nil:
		return fmt.Errorf("listing nodes: %w", err)
	case namesake >= 0:
		return fmt.Errorf("node %s is not one of the Auto Scaling group %s, but has that name as its label %s, so a drain would take it for one. "+
			"Replace the managed group of that name first", nodes[namesake].Name, g.Name, snapshot.GroupLabel)
	case len(g.Nodes.Serving) == 0, slices.ContainsFunc(nodes, own):
		return nil
	}
	return fmt.Errorf("clusterName: cluster %s has none of the %d instances of %s among its nodes, so a drain there would move nothing. "+
		"Give the cluster that they have joined. To start nodes in another one, add a second component", c.Cluster().Name, len(g.Nodes.Serving), g.Name)
}
