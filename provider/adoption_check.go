package provider

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"golang.org/x/sync/errgroup"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// clusterTag, followed by a cluster's name, is how self-managed nodes are usually marked as its own.
const clusterTag = "kubernetes.io/cluster/"

// warnOfTakeovers tells a component that is about to create its first group of those that it could take over.
func (n *nodeGroups) warnOfTakeovers(ctx context.Context, e *engine, s *stack) {
	warnings := s.unadopted(ctx, e, n.kind, n.sharesCluster)
	if len(warnings) == 0 {
		warnings = unimported(n.kind, n.Name, n.lookalikes(ctx, s))
	}
	n.log.warn(ctx, warnings...)
}

// sharesCluster takes the outputs of a group in state. A cluster that is not known yet may be any.
func (n *nodeGroups) sharesCluster(kind cloud.Kind, group property.Map) bool {
	if kind == cloud.SelfManaged {
		tags := replace.Tags(group)
		return !tags.Get(lineage.OwnerTag).IsNull() || !tags.Get(clusterTag+n.Cluster().Name).IsNull()
	}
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
	if n.Kind == cloud.SelfManaged {
		return n.selfManagedLookalikes(ctx, s)
	}
	names, _ := n.site.AWS.GroupNames(ctx, cluster)
	for _, outputs := range s.ofType(nodeGroupType) {
		if n.sharesCluster(cloud.Managed, outputs) {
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

func (n *nodeGroups) selfManagedLookalikes(ctx context.Context, s *stack) []string {
	groups, _ := n.site.AWS.SelfManagedGroups(ctx, n.Cluster(), clusterTag+n.Cluster().Name, "owned")
	names := lineage.Family(groups).Filter(func(g cloud.Group) bool {
		return g.Working() && g.Tags[lineage.OwnerTag] == "" && g.Tags["eks:nodegroup-name"] == "" && n.resembles(g)
	}).Names()
	for _, outputs := range s.ofType(asgType) {
		names = slices.DeleteFunc(names, func(name string) bool { return name == value.Text(outputs.Get("name")) })
	}
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return !needsNoQuotes.MatchString(name) })
}

var needsNoQuotes = regexp.MustCompile(`^[\w.-]+$`)

// resembles reports whether a group has the declared name, or the role and subnets that an import would have to match.
func (n *nodeGroups) resembles(g cloud.Group) bool {
	stem := strings.TrimSuffix(cmp.Or(value.Text(n.Inputs.Get(n.Shape().NamePrefix)), n.Name), "-")
	return g.Name == stem || strings.HasPrefix(g.Name, stem+"-") ||
		g.Kind == cloud.Managed && value.Text(n.Inputs.Get("nodeRoleArn")) == g.NodeRole && value.ReflectedIn(n.Inputs.Get("subnetIds"), value.Of(g.Subnets))
}
