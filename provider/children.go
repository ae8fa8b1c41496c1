package provider

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// keepChildren lets the resources whose parent was the group, and is now the component, keep their state.
//
// A URN holds the parent's type, so Pulumi would create each anew and then delete the old one.
// For an aws.autoscaling.Tag or Schedule those are one object in AWS, which would be gone.
func (s *stack) keepChildren(ctx context.Context, e *engine, kind groupKind, component, priorGroup, adoptFrom resource.URN) error {
	// Pulumi moves a child that an adoption did not get to along with the group, so this outlasts that run.
	formerParents := []resource.URN{priorGroup}
	if wrapper, ok := namesakeOfType(adoptFrom, kind.wrapper); ok && s.has(wrapper) {
		formerParents = append(formerParents, wrapper)
	}
	moves := map[resource.URN]resource.URN{}
	for _, parent := range slices.Backward(formerParents) { // the group's own children win
		for _, former := range s.possibleChildren(parent) {
			if now := urnUnder(component, former.Type(), former.Name()); former.Type() != kind.group && !s.has(now) {
				moves[now] = former
			}
		}
	}
	if err := s.children.add(ctx, e, moves); err != nil {
		return fmt.Errorf("keeping the resources that have the group as their parent: %w", err)
	}
	return nil
}

// childAliases gives aliases to resources that the program has yet to register.
//
// A child inherits only an alias that has matched its parent, and the group's URN is taken by the
// group. So this is a transform. It is the stack's, because the engine drops a component's own
// transforms if the program has given it any.
type childAliases struct {
	pulumirpc.UnimplementedCallbacksServer
	// former maps a resource's new URN to its old one.
	former sync.Map

	once sync.Once
	err  error
}

// add registers the transform with the first move, so that most runs have none.
func (a *childAliases) add(ctx context.Context, e *engine, moves map[resource.URN]resource.URN) error {
	if len(moves) == 0 {
		return nil
	}
	for now, former := range moves {
		a.former.Store(now, former)
	}
	a.once.Do(func() { a.err = a.serve(ctx, e) })
	return a.err
}

// serve listens on loopback for as long as the plugin runs.
func (a *childAliases) serve(ctx context.Context, e *engine) error {
	server, err := rpcutil.ServeWithOptions(rpcutil.ServeOptions{Init: func(s *grpc.Server) error {
		pulumirpc.RegisterCallbacksServer(s, a)
		return nil
	}})
	if err != nil {
		return err
	}
	_, err = e.monitor.RegisterStackTransform(ctx, &pulumirpc.Callback{
		Target: fmt.Sprintf("127.0.0.1:%d", server.Port), Token: "childAliases", AcceptsByteString: true,
	})
	return err
}

// Invoke is the transform. What its answer leaves out stays as it was.
func (a *childAliases) Invoke(_ context.Context, req *pulumirpc.CallbackInvokeRequest) (*pulumirpc.CallbackInvokeResponse, error) {
	child := &pulumirpc.TransformRequest{}
	if err := proto.Unmarshal(req.GetRequest(), child); err != nil {
		return nil, err
	}
	parent := resource.URN(child.GetParent())
	if !parent.IsValid() {
		return &pulumirpc.CallbackInvokeResponse{}, nil
	}
	former, moved := a.former.Load(urnUnder(parent, tokens.Type(child.GetType()), child.GetName()))
	if !moved {
		return &pulumirpc.CallbackInvokeResponse{}, nil
	}
	options := child.GetOptions()
	options.Aliases = append(options.Aliases, aliasTo(former.(resource.URN))) // the program's own come first, and win
	answer, err := proto.Marshal(&pulumirpc.TransformResponse{Options: options})
	return &pulumirpc.CallbackInvokeResponse{Response: answer}, err
}
