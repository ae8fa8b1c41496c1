package provider

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/pulumi/pulumi/sdk/v3/go/propertyrpc"
	pulumiprovider "github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// engine is the Pulumi engine as Construct sees it.
type engine struct {
	conn    *grpc.ClientConn
	monitor pulumirpc.ResourceMonitorClient
	host    *pulumiprovider.HostClient
	// self is what the engine knows this process as.
	self instance
}

func dialEngine(monitorAddress string, host *pulumiprovider.HostClient, self instance) (*engine, error) {
	conn, err := grpc.NewClient(monitorAddress, grpc.WithTransportCredentials(insecure.NewCredentials()), rpcutil.GrpcChannelOptions())
	if err != nil {
		return nil, fmt.Errorf("connecting to the engine: %w", err)
	}
	return &engine{conn: conn, monitor: pulumirpc.NewResourceMonitorClient(conn), host: host, self: self}, nil
}

func (e *engine) close() { _ = e.conn.Close() }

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

// diagnostics shows messages under one resource. It ignores failure: there is nowhere else to report it.
type diagnostics struct {
	host *pulumiprovider.HostClient
	urn  resource.URN
}

func (d diagnostics) Info(message string) {
	_ = d.host.Log(context.Background(), diag.Info, d.urn, message)
}
func (d diagnostics) Warning(message string) {
	_ = d.host.Log(context.Background(), diag.Warning, d.urn, message)
}

func (d diagnostics) InfoStatus(message string) {
	_ = d.host.LogStatus(context.Background(), diag.Info, d.urn, message)
}
