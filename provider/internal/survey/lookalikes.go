package survey

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

var needsNoQuotes = regexp.MustCompile(`^[\w.-]+$`)

// Lookalikes returns the import ids of the cluster's groups that are neither in the stack nor
// eksroll's, and that resemble the declared one. It is advice, so it leaves out what it cannot read.
func (c *Component) Lookalikes(ctx context.Context, inStack []string) (ids []string) {
	cluster := c.Cluster()
	if c.Site == nil || cluster.Name == "" || c.Inputs.Get("clusterName").Secret() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, adviceBudget)
	defer cancel()
	for _, g := range c.Site.InCluster(ctx, cluster, inStack) {
		if g.Working() && g.Tags[lineage.OwnerTag] == "" && c.resembles(g) && needsNoQuotes.MatchString(g.Name) {
			ids = append(ids, c.Shape().ID(cluster.Name, g.Name))
		}
	}
	slices.Sort(ids)
	return ids
}

// resembles reports whether a group has the declared name, or the role and subnets that an import would have to match.
func (c *Component) resembles(g cloud.Group) bool {
	stem := strings.TrimSuffix(cmp.Or(value.Text(c.Inputs.Get(c.Shape().NamePrefix)), c.Name), "-")
	return g.Name == stem || strings.HasPrefix(g.Name, stem+"-") ||
		g.NodeRole != "" && value.Text(c.Inputs.Get("nodeRoleArn")) == g.NodeRole && value.ReflectedIn(c.Inputs.Get("subnetIds"), value.Of(g.Subnets))
}
