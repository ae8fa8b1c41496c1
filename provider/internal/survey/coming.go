package survey

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/ami"
	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
)

// NodeTemplate describes the nodes that a plan's new group will have, or is nil. What AWS does not say is taken to be as on the old nodes.
func (c *Component) NodeTemplate(ctx context.Context, plan replace.Plan) *drain.NodeTemplate {
	template, subnets := plan.NodeTemplate(), plan.Subnets()
	if template == nil || c.Site == nil {
		return template
	}
	ctx, cancel := context.WithTimeout(ctx, optionalReadBudget)
	defer cancel()
	if len(subnets) > 0 {
		described, _ := c.Site.AWS.Subnets(ctx, c.Region, subnets)
		for _, subnet := range described {
			template.Choices[corev1.LabelTopologyZone] = append(template.Choices[corev1.LabelTopologyZone], subnet.Zone)
		}
	}
	types, err := c.instanceTypes(ctx, plan)
	if len(types) > 0 && types[0].Arch != "" && template.Labels[corev1.LabelArchStable] == "" {
		template.Labels[corev1.LabelArchStable] = types[0].Arch
	}
	// With no spare node, an old one ends before a new one can show its size.
	if !template.SameSize && plan.Replacement.Course().HasNoSpare() {
		if template.AtMost = cloud.Smallest(types); err != nil {
			c.Log.Warning("The size of the new nodes is not known before the first has joined: " + err.Error())
		}
	}
	return template
}

// launching is what a new group launches, as far as the program and its launch template say.
type launching struct {
	types     []cloud.InstanceType
	hasMarket bool
	err       error
}

// instanceTypes asks AWS once.
func (c *Component) instanceTypes(ctx context.Context, plan replace.Plan) ([]cloud.InstanceType, error) {
	if c.launching == nil {
		c.launching = &launching{}
		names := plan.InstanceTypes()
		if id, name, version := c.Template(); cmp.Or(id, name) != "" && version != "" {
			template, _ := c.Site.AWS.LaunchTemplate(ctx, c.Region, id, name, version)
			if c.launching.hasMarket = template.HasMarket; len(names) == 0 && template.InstanceType != "" {
				names = []string{template.InstanceType}
			}
		}
		if len(names) > 0 {
			c.launching.types, c.launching.err = c.Site.AWS.InstanceTypes(ctx, c.Region, names)
		}
	}
	return c.launching.types, c.launching.err
}

// CheckArchitecture refuses a new group whose image could not boot on one of its instance types.
func (c *Component) CheckArchitecture(ctx context.Context, plan replace.Plan) error {
	amiType := plan.Replacement.NewGroup.AMIType
	if c.Site == nil || !plan.Action.Creates() || ami.Arch(amiType) == "" || c.Inputs.Get("instanceTypes").HasSecrets() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, optionalReadBudget)
	defer cancel()
	types, _ := c.instanceTypes(ctx, plan) // a preview says what could not be read
	for _, t := range types {
		if t.Arch != "" && t.Arch != ami.Arch(amiType) {
			return fmt.Errorf("instanceTypes: %s is %s, and the amiType %s is for %s. Set an amiType for %[2]s, or choose another instance type",
				t.Name, t.Arch, amiType, ami.Arch(amiType))
		}
	}
	return nil
}
