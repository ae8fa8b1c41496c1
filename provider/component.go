package provider

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/pulumi/pulumi/sdk/v3/go/propertyrpc"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/input"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// component registers one component and its children with the engine.
type component struct {
	*declaration
	engine *engine
	prior  priorState
	// staysOn is nil unless the update is to end with the pods on an older group than the component's.
	staysOn *cloud.Group
}

func (c *component) registerSelf(ctx context.Context) error {
	request := &pulumirpc.RegisterResourceRequest{
		Type: c.req.GetType(), Name: c.req.GetName(), Parent: c.req.GetParent(),
		Aliases: c.req.GetAliases(), Protect: c.req.Protect, Providers: c.req.GetProviders(), Dependencies: c.req.GetDependencies(),
	}
	if hooks := c.req.GetResourceHooks(); hooks != nil {
		request.Hooks = &pulumirpc.RegisterResourceRequest_ResourceHooksBinding{
			BeforeCreate: hooks.GetBeforeCreate(), AfterCreate: hooks.GetAfterCreate(),
			BeforeUpdate: hooks.GetBeforeUpdate(), AfterUpdate: hooks.GetAfterUpdate(),
			BeforeDelete: hooks.GetBeforeDelete(), AfterDelete: hooks.GetAfterDelete(), OnError: hooks.GetOnError(),
		}
	}
	_, err := c.engine.register(ctx, request, property.Map{})
	return err
}

// findMovedChildren completes the prior state of a component that is registered. We are not
// told of an alias that a parent has. But the engine has now matched the component to its
// old state, and that says where the children are. Failing that, there may be a group to adopt.
func (c *component) findMovedChildren(ctx context.Context, state stackState) error {
	outputs, err := c.engine.outputsOf(ctx, c.urn)
	if err != nil {
		return err
	}
	c.prior.find(state, resource.URN(value.Text(outputs.Get(selfOutput))), c.urn)
	return c.prior.adopt(state, siblingURN(c.req, string(c.kind.group)), string(c.adoptFrom()))
}

func (c *component) adoptFrom() resource.URN {
	return resource.URN(value.Text(c.program.Inputs.Get("adoptFrom")))
}

// childRequest holds what the children have in common. They inherit protect.
func (c *component) childRequest(kind string, formerURN resource.URN) *pulumirpc.RegisterResourceRequest {
	request := &pulumirpc.RegisterResourceRequest{
		Type: kind, Name: c.req.GetName(), Parent: string(c.urn), Custom: true,
		DeletedWith: c.req.GetDeletedWith(),
		// An adopted group has a static name, for which the AWS provider would delete first.
		DeleteBeforeReplace: false, DeleteBeforeReplaceDefined: true,
		// Never inherited: a Drain that is retained does not run.
		RetainOnDelete: new(false),
	}
	if formerURN != "" && formerURN != childURN(c.urn, formerURN.Type()) {
		request.Aliases = []*pulumirpc.Alias{aliasTo(formerURN)}
	}
	return request
}

// registerClaim returns the Claim's URN, or "" for a component that adopted its group or is older than Claims.
func (c *component) registerClaim(ctx context.Context, owner property.Value) (resource.URN, error) {
	if c.prior.Exists() && c.prior.claimURN == "" {
		return "", nil
	}
	inputs := map[string]property.Value{"owner": owner}
	if c.prior.Exists() {
		inputs["recorded"] = property.New(true)
	} else {
		inputs["clusterName"], inputs["skip"] = c.program.Inputs.Get("clusterName"), value.At(c.program.Inputs, "drain.skip")
		inputs["access"] = c.accessInput()
		if c.kind.Kind != 0 { // the first Claims had no kind, and one that appeared would show as a change
			inputs["kind"] = value.Of(c.kind.Kind)
		}
	}
	request := c.childRequest(claimType, c.prior.claimURN)
	request.Provider = c.engine.self.reference()
	request.RetainOnDelete = new(c.req.GetRetainOnDelete())
	claim, err := c.engine.register(ctx, request, property.NewMap(inputs))
	if err != nil {
		return "", fmt.Errorf("recording the component's owner id: %w", err)
	}
	return claim.urn, nil
}

// registerGroup registers the plain resource, with the options that the program gave the
// component. It names no plugin version, so that the program's own is used, 6 or 7.
func (c *component) registerGroup(ctx context.Context, planned replace.Group, claim resource.URN) (registered, error) {
	req, request := c.req, c.childRequest(string(c.kind.group), c.prior.groupURN)
	request.Provider = req.GetProviders()["aws"]
	request.RetainOnDelete = new(req.GetRetainOnDelete())
	request.IgnoreChanges, request.ReplaceOnChanges = planned.IgnoreChanges, planned.ReplaceOnChanges
	request.ReplaceWith, request.ReplacementTrigger = req.GetReplaceWith(), req.GetReplacementTrigger()
	request.AdditionalSecretOutputs = req.GetAdditionalSecretOutputs()
	if t := req.GetCustomTimeouts(); t != nil {
		request.CustomTimeouts = &pulumirpc.RegisterResourceRequest_CustomTimeouts{Create: t.GetCreate(), Update: t.GetUpdate(), Delete: t.GetDelete()}
	}
	request.Dependencies = slices.Clone(req.GetDependencies())
	// An entry of some kind must be here, or the engine has every input depend on everything.
	request.PropertyDependencies = map[string]*pulumirpc.RegisterResourceRequest_PropertyDependencies{c.kind.required: {}}
	for key, dependencies := range req.GetInputDependencies() {
		request.Dependencies = append(request.Dependencies, dependencies.GetUrns()...)
		if !slices.Contains(c.kind.shape().Own, key) {
			request.PropertyDependencies[key] = &pulumirpc.RegisterResourceRequest_PropertyDependencies{Urns: dependencies.GetUrns()}
		}
	}
	if claim != "" {
		request.Dependencies = append(request.Dependencies, string(claim)) // so that the Claim is deleted last
	}
	return c.engine.register(ctx, request, planned.Inputs)
}

// registerDrain reports whether the engine has applied the Drain, which --target may leave out.
func (c *component) registerDrain(ctx context.Context, group resource.URN, inputs property.Map) (applied bool, err error) {
	request := c.childRequest(drainType, c.prior.drainURN)
	request.Provider = c.engine.self.reference()
	request.Dependencies = []string{string(group)}
	request.PropertyDependencies = map[string]*pulumirpc.RegisterResourceRequest_PropertyDependencies{"groupArn": {Urns: request.Dependencies}}
	drain, err := c.engine.register(ctx, request, inputs)
	if err != nil {
		return false, fmt.Errorf("the new group has not taken over, so no older one may be deleted: %w", err)
	}
	// A Drain that is left out answers with its old outputs.
	echoes := func(key string) bool { return value.Plain(drain.outputs.Get(key)) == value.Plain(inputs.Get(key)) }
	return value.Plain(drain.outputs.Get("finished")) == true && echoes("groupArn") && (inputs.Get("run").IsNull() || echoes("run")), nil
}

func (c *component) drainInputs(plan replace.Plan, handover replace.Handover, groupARN property.Value) property.Map {
	inputs := value.Of(roll.Generation{
		Access: c.access.Access, Settings: c.program.Settings, Retained: c.req.GetRetainOnDelete(),
		Predecessors: handover.Predecessors, Waves: handover.Waves, Resize: handover.Resize, Attachments: handover.Attachments,
	}).AsMap().AsMap()
	inputs["groupArn"], inputs["owner"], inputs["declaredSize"] = groupARN, plan.Owner, plan.DeclaredSize
	if !plan.DeclaredBounds.IsNull() {
		inputs[replace.BoundsKey] = plan.DeclaredBounds
	}
	if handover.Waves != nil {
		inputs["waves"] = inputs["waves"].WithSecret(plan.DeclaredSize.Secret())
	}
	if handover.Resize != nil {
		inputs["resize"] = inputs["resize"].WithSecret(plan.DeclaredSize.Secret())
	}
	inputs["access"] = c.accessInput()
	if c.program.Inputs.Get("drain").HasComputed() || c.program.Inputs.Get("updateConfig").HasComputed() {
		inputs["settings"] = value.Unknown()
	}
	inputs["settings"] = inputs["settings"].WithSecret(input.HasSecretSettings(c.program.Inputs))
	if tags := c.program.Inputs.Get("autoScalingGroupTags"); !tags.IsNull() {
		inputs["autoScalingGroupTags"] = tags
	}
	if handover.MustDrain {
		// A value that no run has had makes the Drain run in this one.
		inputs["run"] = value.Unknown()
		if !c.req.GetDryRun() {
			inputs["run"] = property.New(rand.Text())
		}
	}
	if plan.Reopens {
		inputs["tornDown"] = property.New(true)
	}
	return property.NewMap(inputs)
}

func (c *component) accessInput() property.Value {
	if !c.access.ClusterKnown {
		return value.Unknown()
	}
	return value.Of(c.access.Access).WithSecret(true)
}

// finish gives the component the group's outputs.
func (c *component) finish(ctx context.Context, group registered) (*pulumirpc.ConstructResponse, error) {
	outputs := group.outputs.AsMap()
	maps.DeleteFunc(outputs, func(key string, _ property.Value) bool { return key == "id" || strings.HasPrefix(key, "__") })
	if parsed, err := arn.Parse(value.Text(outputs["arn"])); err == nil && outputs["region"].IsNull() {
		outputs["region"] = property.New(parsed.Region) // version 6 has no such output
	}
	c.kind.complete(c, group, outputs)
	for _, key := range c.req.GetAdditionalSecretOutputs() {
		if v, ok := outputs[key]; ok {
			outputs[key] = v.WithSecret(true)
		}
	}
	state := property.NewMap(outputs)
	summary := property.NewMap(map[string]property.Value{selfOutput: property.New(string(c.urn))})
	if err := c.engine.registerOutputs(ctx, c.urn, summary); err != nil {
		return nil, err
	}
	dependencies := map[string]*pulumirpc.ConstructResponse_PropertyDependencies{}
	for key := range outputs {
		dependencies[key] = &pulumirpc.ConstructResponse_PropertyDependencies{Urns: []string{string(group.urn)}}
	}
	return &pulumirpc.ConstructResponse{Urn: string(c.urn), State: propertyrpc.Marshal(state), StateDependencies: dependencies}, nil
}
