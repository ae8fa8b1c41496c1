package plugins

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/eksroll/pulumi-eksroll/tests/lab/internal/proc"
)

// AWSConfig says which AWS provider to run, and how.
type AWSConfig struct {
	// Version is the version of pulumi-aws to pose as.
	Version string
	// Bridge and Terraform are the paths of the dynamic bridge and of terraform-provider-aws.
	Bridge, Terraform string
	// SchemaCache is a folder that keeps the bridge's schema between labs.
	SchemaCache string
	// Dir takes the logs.
	Dir string
	Env []string
}

// AWS stands in for pulumi-aws with the Terraform provider that it wraps. That takes seconds to
// start, so one is kept running for each provider configuration, and shared by all runs.
type AWS struct {
	config        AWSConfig
	ctx           context.Context
	engine        *grpc.Server
	engineAddress string

	// starting is held while bridges start, and guards the fields below it.
	starting   sync.Mutex
	idle       *bridge
	configured map[string]*bridge
	started    []*bridge

	mu         sync.Mutex
	operations []Operation
}

// A bridge is one process of the dynamic bridge, with its Terraform provider.
type bridge struct {
	pulumirpc.ResourceProviderClient
	process *proc.Process
	conn    *grpc.ClientConn
	// unanswered counts the calls that are under way or were cut off. The provider may still be at work on those.
	unanswered atomic.Int64
}

func (b *bridge) count(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	b.unanswered.Add(1)
	err := invoke(ctx, method, request, reply, conn, options...)
	if ctx.Err() == nil {
		b.unanswered.Add(-1)
	}
	return err
}

func (b *bridge) stop() {
	if b.conn != nil {
		_ = b.conn.Close()
	}
	b.process.Stop()
}

// An Operation is a create, update or delete that the engine asked of the AWS provider.
type Operation struct {
	Kind, URN string
	// Timeout is the custom timeout that came with it, or zero. The bridge does not enforce it.
	Timeout time.Duration
}

// StartAWS returns at once, with the first bridge warming up.
func StartAWS(ctx context.Context, config AWSConfig) (*AWS, error) {
	listener, err := proc.Listen()
	if err != nil {
		return nil, err
	}
	a := &AWS{
		config: config, ctx: ctx, engine: grpc.NewServer(), engineAddress: listener.Addr().String(),
		configured: map[string]*bridge{},
	}
	pulumirpc.RegisterEngineServer(a.engine, deafEngine{})
	healthpb.RegisterHealthServer(a.engine, health.NewServer())
	go func() { _ = a.engine.Serve(listener) }()
	go func() {
		a.starting.Lock()
		defer a.starting.Unlock()
		_ = a.ensureIdle() // Whoever needs the bridge tries again, and gets the error.
	}()
	return a, nil
}

// Stop ends every bridge. The context given to StartAWS must have ended.
func (a *AWS) Stop() {
	a.starting.Lock()
	defer a.starting.Unlock()
	for _, b := range a.started {
		b.stop()
	}
	a.engine.Stop()
}

// defaultConfig is that of a provider which is given no settings, and so holds no credentials but the environment's.
const defaultConfig = `{"skipMetadataApiCheck":"true"}`

// Reset readies it for another lab. It keeps only the bridges that cannot carry anything over.
func (a *AWS) Reset() {
	a.starting.Lock()
	defer a.starting.Unlock()
	for config, b := range a.configured {
		if config != defaultConfig || b.unanswered.Load() > 0 {
			b.stop()
			delete(a.configured, config)
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.operations = nil
}

// Operations returns every operation so far, previews aside.
func (a *AWS) Operations() []Operation {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.operations)
}

func (a *AWS) record(kind, urn string, timeoutSeconds float64) {
	timeout := time.Duration(timeoutSeconds * float64(time.Second))
	a.mu.Lock()
	defer a.mu.Unlock()
	a.operations = append(a.operations, Operation{kind, urn, timeout})
}

// bridgeFor returns the bridge that has this configuration.
func (a *AWS) bridgeFor(config object) (pulumirpc.ResourceProviderClient, error) {
	key, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	a.starting.Lock()
	defer a.starting.Unlock()
	if b := a.configured[string(key)]; b != nil {
		// A bridge can die with a run that is killed in mid-call. A real one would start afresh too.
		if _, err := b.GetPluginInfo(a.ctx, &emptypb.Empty{}); err == nil {
			return b, nil
		}
	}
	args, err := structpb.NewStruct(config)
	if err != nil {
		return nil, err
	}
	if err := a.ensureIdle(); err != nil {
		return nil, err
	}
	if _, err := a.idle.Configure(a.ctx, &pulumirpc.ConfigureRequest{Args: args, SendsOldInputs: true, SendsOldInputsToDelete: true}); err != nil {
		return nil, err
	}
	a.configured[string(key)], a.idle = a.idle, nil
	return a.configured[string(key)], nil
}

// ensureIdle has a bridge running that is not configured yet.
func (a *AWS) ensureIdle() error {
	if a.idle != nil || a.ctx.Err() != nil {
		return a.ctx.Err()
	}
	log := filepath.Join(a.config.Dir, fmt.Sprintf("bridge-%d.log", len(a.started)))
	cmd := exec.Command(a.config.Bridge, a.engineAddress)
	cmd.Dir = a.config.Dir
	cmd.Env = append(slices.Clone(a.config.Env), "PULUMI_TF_BRIDGE_ACCURATE_PF_BRIDGE_PREVIEW=true",
		"TF_LOG_SDK=off", "TF_LOG_PROVIDER=off", "TF_LOG_PROVIDER_AWS=off", "GOGC=200")
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	process, err := proc.StartLogged(cmd, log)
	if err != nil {
		return err
	}
	b := &bridge{process: process}
	a.started = append(a.started, b)
	port, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return fmt.Errorf("the bridge gave no port: %w\n%s", err, proc.Tail(log))
	}
	b.conn, err = grpc.NewClient("passthrough:///127.0.0.1:"+strings.TrimSpace(port), grpc.WithUnaryInterceptor(b.count),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(1<<28)))
	if err != nil {
		return err
	}
	b.ResourceProviderClient = pulumirpc.NewResourceProviderClient(b.conn)
	if _, err := b.Parameterize(a.ctx, &pulumirpc.ParameterizeRequest{Parameters: &pulumirpc.ParameterizeRequest_Args{
		Args: &pulumirpc.ParameterizeRequest_ParametersArgs{
			Args: []string{a.config.Terraform, "--provider-name", "aws", "--include", strings.Join(terraformTypes(), ",")},
		},
	}}); err != nil {
		return fmt.Errorf("bridging %s: %w\n%s", a.config.Terraform, err, proc.Tail(log))
	}
	a.idle = b
	return nil
}

// bridgeSchema is the bridge's own schema, from the cache if it is there.
func (a *AWS) bridgeSchema() (string, error) {
	cache := filepath.Join(a.config.SchemaCache, fmt.Sprintf("bridge-schema-%.4x.json", sha256.Sum256(fmt.Append(nil, terraformTypes()))))
	if cached, err := os.ReadFile(cache); err == nil {
		return string(cached), nil
	}
	a.starting.Lock()
	defer a.starting.Unlock()
	if err := a.ensureIdle(); err != nil {
		return "", err
	}
	response, err := a.idle.GetSchema(a.ctx, &pulumirpc.GetSchemaRequest{})
	if err != nil {
		return "", err
	}
	// Labs in parallel must never read half a file.
	draft, err := os.CreateTemp(a.config.SchemaCache, "schema")
	if err != nil {
		return "", err
	}
	_, err = draft.WriteString(response.GetSchema())
	if err := errors.Join(err, draft.Close()); err != nil {
		return "", err
	}
	return response.GetSchema(), os.Rename(draft.Name(), cache)
}

// deafEngine takes the log of bridges, which outlive any real engine.
type deafEngine struct {
	pulumirpc.UnimplementedEngineServer
}

func (deafEngine) Log(context.Context, *pulumirpc.LogRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, nil
}
