package provider

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"golang.org/x/sync/errgroup"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// warnOfTakeovers tells a RollingNodeGroup that is about to create its first group of those that it could take over.
func (n *nodeGroups) warnOfTakeovers(ctx context.Context, e *engine, s *stack) {
	warnings := s.unadopted(ctx, e, managedKind(), n.sharesCluster)
	if len(warnings) == 0 {
		warnings = unimported(managedKind(), n.Name, n.lookalikes(ctx, s))
	}
	n.log.warn(ctx, warnings...)
}

// sharesCluster takes the outputs of a group in state. A cluster that is not known yet may be any.
func (n *nodeGroups) sharesCluster(group property.Map) bool {
	member, _ := lineage.MemberOf(value.Text(group.Get("arn")))
	otherRegion := n.Region != "" && member.Name != "" && member.Cluster.Region != n.Region
	return !otherRegion && (n.Inputs.Get("clusterName").IsComputed() || value.Text(group.Get("clusterName")) == n.Cluster().Name)
}

// lookalikes returns the import ids of the cluster's groups that are neither this stack's nor
// eksroll's, and that resemble the declared one. It is advice, so it leaves out what it cannot read.
func (n *nodeGroups) lookalikes(ctx context.Context, s *stack) []string {
	cluster := n.Cluster()
	if n.site == nil || cluster.Name == "" || n.Inputs.Get("clusterName").Secret() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, adviceBudget)
	defer cancel()
	names, _ := n.site.AWS.GroupNames(ctx, cluster)
	for _, outputs := range s.ofType(nodeGroupType) {
		if n.sharesCluster(outputs) {
			names = slices.DeleteFunc(names, func(name string) bool { return name == value.Text(outputs.Get("nodeGroupName")) })
		}
	}
	slices.Sort(names)
	ids := make([]string, len(names))
	var describes errgroup.Group
	describes.SetLimit(4)
	for i, name := range names {
		describes.Go(func() error {
			g, err := n.site.AWS.Group(ctx, cloud.GroupRef{Cluster: cluster, Name: name})
			if err == nil && g.Working() && g.Tags[lineage.OwnerTag] == "" && n.resembles(g) {
				ids[i] = cluster.Name + ":" + name
			}
			return nil
		})
	}
	_ = describes.Wait()
	return slices.DeleteFunc(ids, func(id string) bool { return id == "" })
}

// resembles reports whether a group has the declared name, or the role and subnets that an import would have to match.
func (n *nodeGroups) resembles(g cloud.Group) bool {
	stem := strings.TrimSuffix(cmp.Or(value.Text(n.Inputs.Get("nodeGroupNamePrefix")), n.Name), "-")
	return g.Name == stem || strings.HasPrefix(g.Name, stem+"-") ||
		value.Text(n.Inputs.Get("nodeRoleArn")) == g.NodeRole && value.ReflectedIn(n.Inputs.Get("subnetIds"), value.Of(g.Subnets))
}
