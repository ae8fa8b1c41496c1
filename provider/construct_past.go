package provider

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
)

// registerSelf registers the component, and learns what state and EKS hold of it.
func (c *component) registerSelf(ctx context.Context, state stackState) error {
	c.past.find(state, c.urn)
	for _, alias := range c.req.GetAliases() {
		if urn := aliasURN(c.req, alias); urn.IsValid() {
			c.past.find(state, urn)
		}
	}
	complete := c.past.groupURN != "" && c.past.drainURN != ""
	if complete {
		// Before the engine hears of a rename that we may have to refuse.
		if err := c.lookAround(ctx); err != nil {
			return err
		}
	}
	if _, err := c.engine.register(ctx, c.selfRequest(), property.Map{}); err != nil || complete {
		return err
	}
	// We are not told of an alias that a parent has. But the engine has now matched
	// the component to its old state, and that says where the children are.
	outputs, err := c.engine.outputsOf(ctx, c.urn)
	if err != nil {
		return err
	}
	if before := resource.URN(text(outputs.Get(selfOutput))); before.IsValid() {
		c.past.find(state, before)
	}
	if err := c.past.adopt(state, siblingURN(c.req, nodeGroupType), text(c.inputs.Get("adoptFrom"))); err != nil {
		return err
	}
	return c.lookAround(ctx)
}

func (c *component) selfRequest() *pulumirpc.RegisterResourceRequest {
	request := &pulumirpc.RegisterResourceRequest{
		Type: componentType, Name: c.req.GetName(), Parent: c.req.GetParent(),
		Aliases: c.req.GetAliases(), Protect: c.req.Protect, Providers: c.req.GetProviders(), Dependencies: c.req.GetDependencies(),
	}
	if hooks := c.req.GetResourceHooks(); hooks != nil {
		request.Hooks = &pulumirpc.RegisterResourceRequest_ResourceHooksBinding{
			BeforeCreate: hooks.GetBeforeCreate(), AfterCreate: hooks.GetAfterCreate(),
			BeforeUpdate: hooks.GetBeforeUpdate(), AfterUpdate: hooks.GetAfterUpdate(),
			BeforeDelete: hooks.GetBeforeDelete(), AfterDelete: hooks.GetAfterDelete(), OnError: hooks.GetOnError(),
		}
	}
	return request
}

// lookAround finds the component's groups in EKS, and refuses what would lose one.
func (c *component) lookAround(ctx context.Context) error {
	c.owner = cmp.Or(c.past.owner(), strings.ToLower(rand.Text()))
	if err := c.survey(ctx); err != nil {
		if !c.req.GetDryRun() && !c.skipping() {
			return fmt.Errorf("looking for this component's groups in EKS: %w", err)
		}
		c.account, c.family = nil, nil
		if c.past.exists() && !c.skipping() {
			c.warn(ctx, "EKS could not be read, so this preview may leave out a roll that is under way: "+err.Error())
		}
	}
	if others := c.family.Besides(c.pastGroup().GroupRef); len(others) > 0 && c.past.renamed(c.urn) {
		return fmt.Errorf("aliases: a roll is under way (%s still stands), and Pulumi cannot rename a component that has a group awaiting deletion. "+
			"Restore the old name and parent, finish the roll with `pulumi up`, then rename", others[0].Name)
	}
	if c.past.adopting {
		return c.checkAdoptable(ctx)
	}
	return nil
}

func (c *component) survey(ctx context.Context) (err error) {
	if !c.awsKnown {
		return nil
	}
	if c.req.GetDryRun() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, previewBudget)
		defer cancel()
	}
	if c.account, err = cloud.Open(ctx, c.access.AWS); err != nil {
		return err
	}
	known := slices.DeleteFunc([]lineage.Member{c.pastGroup(), c.past.drainMember()}, func(m lineage.Member) bool { return m.Name == "" })
	if cluster := text(c.past.claim.Get("clusterName")); cluster != "" && len(known) == 0 {
		known = append(known, lineage.AnyIn(cloud.ClusterRef{Region: c.region(), Name: cluster}))
	}
	if c.family, err = roll.Survey(ctx, c.account, c.owner, known...); err != nil {
		return err
	}
	if live, ok := c.family.Find(c.pastGroup()); ok {
		c.live = &live
	}
	return nil
}
