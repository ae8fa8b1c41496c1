package provider

import (
	"context"
	"fmt"
	"sync"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/eksroll/pulumi-eksroll/provider/internal/site"
)

// Plugin is one process of the plugin, without its RPC. Serve puts it behind that, and the simulation calls it directly.
type Plugin struct {
	run *run

	stateOnce sync.Once
	stack     stack
	stateErr  error
}

// Network is the way to AWS and to clusters. The zero value is the real one.
type Network = site.Network

// NewPlugin returns a plugin whose connections last as long as the context.
func NewPlugin(ctx context.Context, console Console, network Network, hasProgram Flag) *Plugin {
	run := newRun(ctx, console, network)
	run.hasProgram = hasProgram
	return &Plugin{run: run}
}

// Configure tells the plugin which provider resource it serves. It comes before any other call.
func (pl *Plugin) Configure(urn, id string) {
	pl.run.self = instance{urn: urn, id: id}
	pl.run.sites.Run = describeRun(resource.URN(urn))
	pl.run.rolls.Plugin, pl.run.rolls.Stack = pl.run.self.pluginID(), pl.run.sites.Run.Stack
}

// Cancel is the first Ctrl-C, and also the end of any run. It stops the work inside Construct.
func (pl *Plugin) Cancel(ctx context.Context) {
	pl.run.interrupt()
	pl.run.rolls.Leave(ctx)
}

// Children is the provider of the Drain and the Claim.
func (pl *Plugin) Children() p.Provider {
	drains := drains{pl.run}
	return drains.withClaims(drains.provider())
}

// Construct registers one component and its children with the engine's resource monitor.
func (pl *Plugin) Construct(ctx context.Context, monitor pulumirpc.ResourceMonitorClient, req *pulumirpc.ConstructRequest) (*pulumirpc.ConstructResponse, error) {
	e := &engine{monitor: monitor, self: pl.run.self}
	pl.run.organization.Store(new(req.GetOrganization()))
	// Each read decrypts the whole checkpoint, and a later one would show this run's own changes.
	pl.stateOnce.Do(func() { pl.stack.stackState, pl.stateErr = readStackState(ctx, e, req) })
	if pl.stateErr != nil {
		return nil, fmt.Errorf("reading the stack's state, without which no group is safe to replace: %w", pl.stateErr)
	}
	urn := siblingURN(req, req.GetType())
	res, err := construct(ctx, pl.run, e, &pl.stack, req)
	if err != nil && !req.GetDryRun() {
		pl.noteUnreached(urn)
	}
	return res, noteFailure(pl.run.report(urn), req.GetDryRun(), err)
}
