package site

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// checkCluster takes one of the groups' instances among the nodes for proof. A name is none:
// the group was adopted as "workers", and the next cluster may have a "workers" too.
func (s *Site) checkCluster(ctx context.Context, c *connection, route roll.Route) error {
	groups := route.Groups
	described, err := roll.Describe(ctx, s, groups)
	if err != nil {
		return err
	}
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return fmt.Errorf("listing nodes: %w", err)
	}
	var named lineage.Family // the groups whose name is on some node
	for _, n := range nodes {
		if slices.ContainsFunc(described, func(g snapshot.Group) bool { return slices.Contains(g.Instances, snapshot.InstanceOf(n)) }) {
			c.proven.Store(true)
			return nil
		}
		named = append(named, groups.Filter(func(g cloud.Group) bool { return g.Name == n.Labels[snapshot.GroupLabel] })...)
	}

	const fix = "Point `kubeconfig`, or the Kubernetes provider, at this cluster, or remove it to use the AWS provider's identity"
	byLabel := slices.ContainsFunc(described, func(g snapshot.Group) bool { return g.ByLabel })
	populated := slices.IndexFunc(groups, func(g cloud.Group) bool { return g.Working() && g.Desired > 0 })
	switch {
	case route.KnownID != "" && route.KnownID != c.client.ID:
		return errors.New("the kubeconfig leads to another cluster than the one this group was last seen in. " + fix)
	case slices.ContainsFunc(groups, joinsUnwatched):
		// Its instances may not have joined yet, or ever. A roll goes no further until it sees those of the successor.
		if route.KnownID != "" || !s.isElsewhere(ctx, route.Cluster, c.client.ID) {
			return nil
		}
		return errors.New("the kubeconfig leads to another cluster than the one that EKS knows by this name. " + fix)
	case len(named) == 0 && populated >= 0:
		return fmt.Errorf("the kubeconfig leads to a cluster with none of the %d nodes of %s. %s", groups[populated].Desired, groups[populated].Name, fix)
	case len(named) == 0, byLabel && slices.ContainsFunc(named, hasUniqueName):
		return nil
	case !byLabel || s.isElsewhere(ctx, route.Cluster, c.client.ID):
		return fmt.Errorf("the kubeconfig leads to another cluster, which has a node group %s too. %s", named[0].Name, fix)
	}
	return nil
}

func joinsUnwatched(g cloud.Group) bool { return g.Kind.Traits().JoinsUnwatched }

// hasUniqueName reports whether we are sure to have named a group: an adopted one gets its owner together with a stage.
func hasUniqueName(g cloud.Group) bool {
	return g.Tags[lineage.OwnerTag] != "" && lineage.StageOf(g) == ""
}

// isElsewhere reports whether the endpoint that EKS gives is another cluster than the one with this id. It
// waits little and is false if it cannot tell, because a kubeconfig is often the only way in.
func (s *Site) isElsewhere(ctx context.Context, ref cloud.ClusterRef, id string) bool {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	direct, err := s.dial(ctx, ref, kube.Kubeconfig{}, nil)
	return err == nil && direct.ID != id
}
