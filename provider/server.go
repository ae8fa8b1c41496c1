package provider

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	pulumiprovider "github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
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
	hasProgram := &fileFlag{}
	defer hasProgram.Store(false)
	return pulumiprovider.MainContext(ctx, schema.PackageName, func(host *pulumiprovider.HostClient) (pulumirpc.ResourceProviderServer, error) {
		if host != nil {
			// After a kill -9 of the CLI, requests end with their connection, but nothing ends the process.
			if err := rpcutil.Healthcheck(ctx, host.EngineConn().Target(), 2*time.Second, exit); err != nil {
				return nil, err
			}
			hasProgram.path = flagPath(host.EngineConn().Target())
		}
		plugin := NewPlugin(ctx, host, Network{}, hasProgram)
		inner, err := p.RawServer(schema.PackageName, Version(), schema.Wrap(plugin.Children(), Version()))(host)
		if err != nil {
			return nil, err
		}
		return textErrors{&server{ResourceProviderServer: inner, host: host, plugin: plugin}}, nil
	})
}

// server takes the calls whose requests pulumi-go-provider does not pass on whole.
type server struct {
	pulumirpc.ResourceProviderServer
	host   *pulumiprovider.HostClient
	plugin *Plugin
}

func (s *server) Configure(ctx context.Context, req *pulumirpc.ConfigureRequest) (*pulumirpc.ConfigureResponse, error) {
	s.plugin.Configure(req.GetUrn(), req.GetId())
	return s.ResourceProviderServer.Configure(ctx, req)
}

func (s *server) Cancel(ctx context.Context, req *emptypb.Empty) (*emptypb.Empty, error) {
	defer s.plugin.Cancel(ctx) // last, since it may call a hook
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
	conn, err := grpc.NewClient(req.GetMonitorEndpoint(), grpc.WithTransportCredentials(insecure.NewCredentials()), rpcutil.GrpcChannelOptions())
	if err != nil {
		return nil, fmt.Errorf("connecting to the engine: %w", err)
	}
	defer conn.Close()
	return s.plugin.Construct(ctx, pulumirpc.NewResourceMonitorClient(conn), req)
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
