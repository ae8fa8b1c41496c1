package survey

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
)

// NodeTemplate describes the nodes that a plan's new group will have, or is nil. What AWS does not say is taken to be as on the old nodes.
func (c *Component) NodeTemplate(ctx context.Context, plan replace.Plan) *drain.NodeTemplate {
	template, subnets := plan.NodeTemplate()
	if template == nil || c.Site == nil {
		return template
	}
	ctx, cancel := context.WithTimeout(ctx, optionalReadBudget)
	defer cancel()
	if len(subnets) > 0 {
		if zones, err := c.Site.AWS.Zones(ctx, c.Region, subnets); err == nil && len(zones) > 0 {
			template.Choices[corev1.LabelTopologyZone] = zones
		}
	}
	// With no spare node, an old one ends before a new one can show its size.
	if !template.SameSize && plan.Replacement.Course().HasNoSpare() {
		if types := c.instanceTypes(ctx, plan); len(types) > 0 {
			var err error
			if template.AtMost, err = c.Site.AWS.SmallestOf(ctx, c.Region, types); err != nil {
				c.Log.Warning("The size of the new nodes is not known before the first has joined: " + err.Error())
			}
		}
	}
	return template
}

func (c *Component) instanceTypes(ctx context.Context, plan replace.Plan) []string {
	id, name, version := c.Template()
	if types := plan.InstanceTypes(); len(types) > 0 || cmp.Or(id, name) == "" {
		return types
	}
	if template, err := c.Site.AWS.LaunchTemplate(ctx, c.Region, id, name, version); err == nil && template.InstanceType != "" {
		return []string{template.InstanceType}
	}
	return nil
}
