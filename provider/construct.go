package provider

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/pulumi/pulumi/sdk/v3/go/propertyrpc"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/eksroll/pulumi-eksroll/provider/internal/advice"
	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
)

// component is one RollingNodeGroup in one run.
type component struct {
	engine   *engine
	quota    *roll.Quota
	req      *pulumirpc.ConstructRequest
	urn      resource.URN
	inputs   property.Map
	settings roll.Settings

	access                 roll.Access
	awsKnown, clusterKnown bool
	// account is nil when AWS cannot be asked, which only a preview or drain.skip allows.
	account *cloud.Account

	past   past
	owner  string
	family lineage.Family
	// live is the group that state names, as EKS has it now, or nil.
	live *cloud.Group
	// discarded are the failed attempts that this run has had deleted.
	discarded lineage.Family
	// facts are read only when the group is to be created, or to change its version.
	facts advice.Facts
}

func construct(ctx context.Context, e *engine, drains *drains, quota *roll.Quota, state stackState, req *pulumirpc.ConstructRequest) (*pulumirpc.ConstructResponse, error) {
	c := &component{engine: e, quota: quota, req: req, urn: siblingURN(req, componentType)}
	var err error
	if c.inputs, err = propertyrpc.Unmarshal(req.GetInputs()); err != nil {
		return nil, err
	}
	if v := at(c.inputs, "launchTemplate.version"); v.IsNumber() { // a template's latestVersion output is one
		c.inputs = c.inputs.Set("launchTemplate", with(c.inputs.Get("launchTemplate"), "version", property.WithGoValue(v, strconv.Itoa(number(v)))))
	}
	if c.settings, err = validate(c.inputs, req); err != nil {
		return nil, err
	}
	if c.access, c.awsKnown, c.clusterKnown, err = resolveAccess(ctx, e, req, c.inputs); err != nil {
		return nil, err
	}
	if err := c.registerSelf(ctx, state); err != nil {
		return nil, err
	}
	c.readLiveSizes(ctx)
	if err := c.preflight(ctx); err != nil {
		return nil, err
	}

	claim, err := c.registerClaim(ctx)
	if err != nil {
		return nil, err
	}
	request, inputs := c.groupRequest()
	if claim != "" {
		request.Dependencies = append(request.Dependencies, string(claim)) // so that the Claim is deleted last
	}
	group, err := e.register(ctx, request, inputs)
	if err != nil {
		// Under --continue-on-error only a failed component keeps Pulumi from deleting the old group.
		return nil, fmt.Errorf("the node group was not applied, so no older one may be deleted: %w", err)
	}
	if err := cmp.Or(c.checkAdopted(group), c.checkAccount(ctx, text(c.arnOf(group)))); err != nil {
		return nil, err
	}
	if req.GetDryRun() && group.id == "" && (c.past.groupURN != "" || len(c.family.Standing()) > 0) {
		c.previewRoll(ctx)
	}
	if err := c.registerDrain(ctx, group); err != nil {
		return nil, err
	}
	drains.live.Store(c.owner, text(c.arnOf(group)))
	return c.finish(ctx, group)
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
		request.Aliases = []*pulumirpc.Alias{{Alias: &pulumirpc.Alias_Urn{Urn: string(formerURN)}}}
	}
	return request
}

func (c *component) finish(ctx context.Context, group registered) (*pulumirpc.ConstructResponse, error) {
	outputs := group.outputs.AsMap()
	maps.DeleteFunc(outputs, func(key string, _ property.Value) bool { return key == "id" || strings.HasPrefix(key, "__") })
	outputs["nodeGroupId"], outputs["autoScalingGroupName"] = property.New(group.id), autoScalingGroupName(group.outputs)
	if member, ok := lineage.MemberOf(text(outputs["arn"])); ok && outputs["region"].IsNull() {
		outputs["region"] = property.New(member.Cluster.Region) // version 6 has no such output
	}
	if group.id == "" {
		for _, key := range []string{"arn", "nodeGroupId", "nodeGroupName", "autoScalingGroupName"} {
			outputs[key] = unknown
		}
	}
	for _, key := range c.req.GetAdditionalSecretOutputs() {
		if value, ok := outputs[key]; ok {
			outputs[key] = value.WithSecret(true)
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

func autoScalingGroupName(outputs property.Map) property.Value {
	resources := outputs.Get("resources")
	if resources.HasComputed() {
		return unknown
	}
	path := property.PathFromSegments(property.NewSegment(0), property.NewSegment("autoscalingGroups"), property.NewSegment(0), property.NewSegment("name"))
	name, _ := path.Get(resources) // null until EKS has made one
	return property.New(text(name))
}

func (c *component) skipping() bool { return c.settings.Skip || skipRequested() }

func (c *component) pastGroup() lineage.Member { return c.past.groupMember(c.region()) }

func (c *component) region() string {
	if c.account == nil {
		return c.access.AWS.Region
	}
	return c.account.Region()
}

// ownerValue hides an id minted in a preview, since the update will mint another.
func (c *component) ownerValue() property.Value {
	if c.req.GetDryRun() && c.past.owner() == "" {
		return unknown
	}
	return property.New(c.owner)
}

func (c *component) inform(ctx context.Context, message string) {
	c.engine.log(ctx, diag.Info, c.urn, message)
}

func (c *component) warn(ctx context.Context, message string) {
	c.engine.log(ctx, diag.Warning, c.urn, message)
}
