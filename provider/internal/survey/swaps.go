package survey

import (
	"cmp"
	"context"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
)

// Swaps adds to the request's those inside the launch template, such as of a security group.
func (c *Component) Swaps(ctx context.Context) []replace.Swap {
	swaps, live := c.Request.Swaps(), c.Live()
	if live == nil || live.TemplateID == "" || !c.EditsTemplate() {
		return swaps
	}
	ctx, cancel := context.WithTimeout(ctx, optionalReadBudget)
	defer cancel()
	running, err := c.Site.AWS.LaunchTemplate(ctx, c.Region, live.TemplateID, "", live.TemplateVersion)
	if err != nil {
		c.Log.Warning("launchTemplate: eksroll cannot tell whether this update deletes something that the running version uses: " + err.Error())
		return swaps
	}
	var declared cloud.LaunchTemplate // one that a preview does not know yet may refer to nothing
	if id, name, version := c.Template(); cmp.Or(id, name) != "" && version != "" {
		declared, _ = c.Site.AWS.LaunchTemplate(ctx, c.Region, id, name, version)
	}
	for kind, ids := range running.References {
		swaps = append(swaps, replace.NewSwap("the launch template's "+kind, ids, declared.References[kind]))
	}
	return swaps
}
