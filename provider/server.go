package provider

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	pulumiprovider "github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"k8s.io/klog/v2"

	"github.com/eksroll/pulumi-eksroll/provider/schema"
)

// oldestCLI is the first Pulumi known to apply a nested ignoreChanges to a copy of
// the inputs. 3.248 alters the inputs themselves, so that a replacement would
// inherit the size and the tags of the group before it.
const oldestCLI = "3.252.0"

// Serve runs the plugin until the engine ends it, or is gone.
func Serve(ctx context.Context) error {
	klog.SetLogger(logr.Discard()) // Pulumi would show client-go's retries as errors
	ctx, exit := context.WithCancel(ctx)
	defer exit()
	return pulumiprovider.MainContext(ctx, schema.PackageName, func(host *pulumiprovider.HostClient) (pulumirpc.ResourceProviderServer, error) {
		if host != nil {
			// After a kill -9 of the CLI, requests end with their connection, but nothing ends the process.
			if err := rpcutil.Healthcheck(ctx, host.EngineConn().Target(), 2*time.Second, exit); err != nil {
				return nil, err
			}
		}
		run := newRun(ctx)
		drains := drains{run}
		inner, err := p.RawServer(schema.PackageName, Version(), schema.Wrap(drains.withClaims(drains.provider()), Version()))(host)
		if err != nil {
			return nil, err
		}
		return &server{ResourceProviderServer: inner, host: host, run: run}, nil
	})
}

// server takes the calls whose requests pulumi-go-provider does not pass on whole.
type server struct {
	pulumirpc.ResourceProviderServer
	host *pulumiprovider.HostClient
	run  *run

	stateOnce sync.Once
	stack     stack
	stateErr  error
}

func (s *server) Configure(ctx context.Context, req *pulumirpc.ConfigureRequest) (*pulumirpc.ConfigureResponse, error) {
	s.run.self = instance{urn: req.GetUrn(), id: req.GetId()}
	s.run.sites.Run = describeRun(resource.URN(req.GetUrn()))
	for _, coordinator := range s.run.rolls {
		coordinator.Plugin = s.run.self.pluginID()
	}
	return s.ResourceProviderServer.Configure(ctx, req)
}

func (s *server) Cancel(ctx context.Context, req *emptypb.Empty) (*emptypb.Empty, error) {
	s.run.interrupt()
	return s.ResourceProviderServer.Cancel(ctx, req)
}

func (s *server) Construct(ctx context.Context, req *pulumirpc.ConstructRequest) (*pulumirpc.ConstructResponse, error) {
	if kind, ok := kindOf(tokens.Type(req.GetType())); !ok || string(kind.component) != req.GetType() {
		return nil, fmt.Errorf("unknown component type %q", req.GetType())
	}
	if s.host == nil {
		return nil, errors.New("the plugin must be started by the Pulumi CLI")
	}
	if err := requireCLI(ctx, pulumirpc.NewEngineClient(s.host.EngineConn())); err != nil {
		return nil, err
	}
	engine, err := dialEngine(req.GetMonitorEndpoint(), s.host, s.run.self)
	if err != nil {
		return nil, err
	}
	defer engine.close()

	// Each read decrypts the whole checkpoint, and a later one would show this run's own changes.
	s.stateOnce.Do(func() { s.stack.stackState, s.stateErr = readStackState(ctx, engine, req) })
	if s.stateErr != nil {
		return nil, fmt.Errorf("reading the stack's state, without which no group is safe to replace: %w", s.stateErr)
	}
	res, err := construct(ctx, s.run, engine, &s.stack, req)
	if err != nil && !req.GetDryRun() {
		s.noteUnreached(siblingURN(req, req.GetType()))
	}
	return res, noteFailure(s.run.report(siblingURN(req, req.GetType())), req.GetDryRun(), err)
}

func requireCLI(ctx context.Context, engine pulumirpc.EngineClient) error {
	_, err := engine.RequirePulumiVersion(ctx, &pulumirpc.RequirePulumiVersionRequest{PulumiVersionRange: ">=" + oldestCLI})
	switch status.Code(err) {
	case codes.OK:
		return nil
	case codes.Unimplemented, codes.Unknown: // a CLI from before this call, and one that refuses
		return fmt.Errorf("eksroll needs Pulumi CLI %s or later; upgrade the CLI and run the command again", oldestCLI)
	default:
		return fmt.Errorf("asking the Pulumi CLI for its version: %w", err)
	}
}
