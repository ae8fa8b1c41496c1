package provider

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
)

// registerDrain registers the Drain, and fails unless Pulumi may now delete every predecessor.
func (c *component) registerDrain(ctx context.Context, group registered) error {
	arn := c.arnOf(group)
	current, _ := lineage.MemberOf(text(arn))
	predecessors := c.family.Predecessors(current.GroupRef, c.pastGroup(), c.past.drainMember())
	if c.skipping() {
		predecessors = nil
	}
	if err := c.recordHandover(ctx, current); err != nil {
		return err
	}

	request := c.childRequest(drainType, c.past.drainURN)
	request.Provider = c.engine.self.reference()
	request.Dependencies = []string{string(group.urn)}
	request.PropertyDependencies = map[string]*pulumirpc.RegisterResourceRequest_PropertyDependencies{"groupArn": {Urns: request.Dependencies}}
	inputs := c.drainInputs(arn, predecessors)
	drain, err := c.engine.register(ctx, request, inputs)
	if err != nil {
		return fmt.Errorf("the new group has not taken over, so no older one may be deleted: %w", err)
	}
	// A Drain that is left out answers with its old outputs.
	echoes := func(key string) bool { return plain(drain.outputs.Get(key)) == plain(inputs.Get(key)) }
	applied := plain(drain.outputs.Get("finished")) == true && echoes("groupArn") && (inputs.Get("run").IsNull() || echoes("run"))
	if len(predecessors) > 0 && !applied {
		return fmt.Errorf("--target or --exclude leaves out the drain, so %s would be deleted with its pods on it. Target %s as well, or drop the flag. "+
			"If the command is a destroy or a refresh, drop --run-program",
			strings.Join(c.family.Besides(current.GroupRef).Names(), " and "), childURN(c.urn, drainType))
	}
	return nil
}

// recordHandover notes in EKS that the Drain in state is about to be replaced.
func (c *component) recordHandover(ctx context.Context, current lineage.Member) error {
	if c.req.GetDryRun() {
		return nil
	}
	for _, g := range c.family.Abandoned() {
		c.warn(ctx, roll.AbandonedWarning(g))
	}
	g, ok := c.family.Besides(current.GroupRef).Find(c.past.drainMember())
	if !ok {
		return nil
	}
	if err := roll.Unguard(ctx, c.account, c.owner, g); err != nil && !c.skipping() {
		return err
	}
	return nil
}

// arnOf prefers EKS's word for a group that stays, because state may lack the ARN.
func (c *component) arnOf(group registered) property.Value {
	switch arn := group.outputs.Get("arn"); {
	case group.id == "":
		return unknown
	case text(arn) == "" && c.live != nil && c.live.GroupRef == groupRef(group.id, c.live.Cluster.Region):
		return property.New(c.live.ARN)
	default:
		return arn
	}
}

func (c *component) drainInputs(arn property.Value, predecessors []lineage.Predecessor) property.Map {
	inputs := valueOf(roll.Generation{
		Access: c.access, Settings: c.settings, Retained: c.req.GetRetainOnDelete(), Predecessors: predecessors,
	}).AsMap().AsMap()
	inputs["groupArn"], inputs["owner"], inputs["declaredSize"] = arn, c.ownerValue(), c.sizeToRemember()
	inputs["access"] = inputs["access"].WithSecret(true)
	if !c.clusterKnown {
		inputs["access"] = unknown
	}
	if c.inputs.Get("drain").HasComputed() || c.inputs.Get("updateConfig").HasComputed() {
		inputs["settings"] = unknown
	}
	inputs["settings"] = inputs["settings"].WithSecret(c.inputs.Get("drain").HasSecrets())
	if tags := c.inputs.Get("autoScalingGroupTags"); !tags.IsNull() {
		inputs["autoScalingGroupTags"] = tags
	}
	if slices.ContainsFunc(predecessors, func(p lineage.Predecessor) bool { return !p.Guarded && !p.Stray }) {
		// Only a Drain that runs in this very update can vouch for these.
		if inputs["run"] = unknown; !c.req.GetDryRun() {
			inputs["run"] = property.New(rand.Text())
		}
	}
	if c.live != nil && lineage.WasTornDown(*c.live) && !c.skipping() {
		inputs["tornDown"] = property.New(true)
	}
	return property.NewMap(inputs)
}
