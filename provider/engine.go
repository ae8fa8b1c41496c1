package provider

import (
	"context"
	"errors"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/pulumi/pulumi/sdk/v3/go/propertyrpc"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// engine is the Pulumi engine as Construct sees it.
type engine struct {
	monitor pulumirpc.ResourceMonitorClient
	// self is what the engine knows this process as.
	self instance
}

// registered is a resource that the engine has finished with.
type registered struct {
	urn     resource.URN
	id      string // empty in a preview of a creation
	outputs property.Map
}

// errNotApplied is what --continue-on-error makes of a child's failure.
var errNotApplied = errors.New("it failed, or something that it depends on did")

func (e *engine) register(ctx context.Context, req *pulumirpc.RegisterResourceRequest, inputs property.Map) (registered, error) {
	req.Object = propertyrpc.Marshal(inputs)
	req.AcceptSecrets, req.AcceptResources, req.AliasSpecs = true, true, true
	req.SupportsPartialValues, req.SupportsResultReporting = true, true
	res, err := e.monitor.RegisterResource(ctx, req)
	if err != nil {
		return registered{}, err
	}
	if res.GetResult() != pulumirpc.Result_SUCCESS {
		return registered{urn: resource.URN(res.GetUrn())}, errNotApplied
	}
	outputs, err := propertyrpc.Unmarshal(res.GetObject())
	return registered{resource.URN(res.GetUrn()), res.GetId(), outputs}, err
}

func (e *engine) registerOutputs(ctx context.Context, urn resource.URN, outputs property.Map) error {
	_, err := e.monitor.RegisterResourceOutputs(ctx, &pulumirpc.RegisterResourceOutputsRequest{Urn: string(urn), Outputs: propertyrpc.Marshal(outputs)})
	return err
}

// invoke calls one of the engine's own functions, which each take one string.
func (e *engine) invoke(ctx context.Context, function, argument, v string) (property.Map, error) {
	args := propertyrpc.Marshal(property.NewMap(map[string]property.Value{argument: property.New(v)}))
	res, err := e.monitor.Invoke(ctx, &pulumirpc.ResourceInvokeRequest{Tok: "pulumi:pulumi:" + function, Args: args, AcceptResources: true})
	if err != nil {
		return property.Map{}, err
	}
	if failures := res.GetFailures(); len(failures) > 0 {
		return property.Map{}, errors.New(failures[0].GetReason())
	}
	return propertyrpc.Unmarshal(res.GetReturn())
}

// outputsOf returns the outputs of a resource that this run has registered.
func (e *engine) outputsOf(ctx context.Context, urn resource.URN) (property.Map, error) {
	result, err := e.invoke(ctx, "getResource", "urn", string(urn))
	return value.Object(result.Get("state")), err
}

// Console is where the engine shows messages.
type Console interface {
	Log(context.Context, diag.Severity, resource.URN, string) error
	LogStatus(context.Context, diag.Severity, resource.URN, string) error
}

// diagnostics shows messages under one resource. It ignores failure: there is nowhere else to report it.
type diagnostics struct {
	console Console
	urn     resource.URN
}

func (d diagnostics) Info(message string) {
	_ = d.console.Log(context.Background(), diag.Info, d.urn, asText(message))
}
func (d diagnostics) Warning(message string) {
	_ = d.console.Log(context.Background(), diag.Warning, d.urn, asText(message))
}

func (d diagnostics) InfoStatus(message string) {
	_ = d.console.LogStatus(context.Background(), diag.Info, d.urn, asText(message))
}
