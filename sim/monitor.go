package sim

import (
	"context"
	"errors"
	"time"

	pgo "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/pulumi/pulumi/sdk/v3/go/propertyrpc"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

// monitor is the engine as one Construct speaks to it.
type monitor struct {
	pulumirpc.ResourceMonitorClient
	*Run
	component *Component
}

func (m monitor) Invoke(_ context.Context, req *pulumirpc.ResourceInvokeRequest, _ ...grpc.CallOption) (*pulumirpc.ResourceInvokeResponse, error) {
	result, found := map[string]property.Value{}, true
	m.world.read(func() {
		if req.GetTok() == "pulumi:pulumi:getResource" {
			var outputs property.Map
			outputs, found = m.registered[resource.URN(req.GetArgs().GetFields()["urn"].GetStringValue())]
			result["state"] = property.New(outputs)
			return
		}
		all := map[string]property.Value{}
		for _, s := range filter(m.stack.state, func(s *stored) bool { return !s.replaced }) {
			all[string(s.urn)] = property.New(map[string]property.Value{"type": property.New(string(s.urn.Type())), "outputs": property.New(s.outputs)})
		}
		result["outputs"] = property.New(all)
	})
	if !found {
		return nil, errors.New("unknown resource")
	}
	return &pulumirpc.ResourceInvokeResponse{Return: propertyrpc.Marshal(property.NewMap(result))}, nil
}

func (m monitor) RegisterResourceOutputs(_ context.Context, req *pulumirpc.RegisterResourceOutputsRequest, _ ...grpc.CallOption) (*emptypb.Empty, error) {
	urn := resource.URN(req.GetUrn())
	m.commit(m.find(urn), &stored{urn: urn, component: m.component, outputs: must(propertyrpc.Unmarshal(req.GetOutputs()))}, false)
	return &emptypb.Empty{}, nil
}

func (m monitor) RegisterResource(_ context.Context, req *pulumirpc.RegisterResourceRequest, _ ...grpc.CallOption) (*pulumirpc.RegisterResourceResponse, error) {
	next := &stored{urn: m.component.urn(), component: m.component, version: m.stack.Version, inputs: must(propertyrpc.Unmarshal(req.GetObject()))}
	if req.GetCustom() {
		next.urn = m.stack.urn(next.urn.Type(), tokens.Type(req.GetType()), req.GetName())
	}
	old := m.find(next.urn)
	err := m.step(func() error {
		switch req.GetType() {
		case drainType, claimType:
			return m.applyChild(old, next)
		case nodeGroupType, scalingType:
			return m.applyGroup(old, next, req)
		}
		next.outputs = orEmpty(old).outputs
		m.commit(old, next, false)
		return nil
	})
	if err != nil {
		return nil, status.Error(codes.Unavailable, "resource monitor shut down while waiting on step's done channel")
	}
	return &pulumirpc.RegisterResourceResponse{Urn: string(next.urn), Id: next.id, Object: propertyrpc.Marshal(next.outputs)}, nil
}

// applyChild takes a resource of the plugin's through Check, Diff, and the step that those call for.
func (m monitor) applyChild(old, next *stored) error {
	children, ctx, declared := m.plugin(next.version).Children(), m.patient, next.inputs
	defer m.world.read(func() { m.lastWord = time.Now() })
	check := func(oldInputs property.Map) error {
		checked, err := children.Check(ctx, pgo.CheckRequest{Urn: next.urn, State: oldInputs, Inputs: declared})
		next.inputs = checked.Inputs
		return err
	}
	if err := check(orEmpty(old).inputs); err != nil {
		return err
	}
	if old != nil {
		diff, err := children.Diff(ctx, pgo.DiffRequest{ID: old.id, Urn: next.urn, State: old.outputs, OldInputs: old.inputs, Inputs: next.inputs})
		if err != nil {
			return err
		}
		if !replaces(diff) {
			return m.updateChild(old, next, diff.HasChanges || old.unfinished)
		}
		if err := check(property.Map{}); err != nil {
			return err
		}
	}
	created, err := children.Create(ctx, pgo.CreateRequest{Urn: next.urn, Properties: next.inputs, DryRun: m.preview()})
	if err == nil || created.PartialState != nil {
		next.id, next.outputs, next.unfinished = created.ID, created.Properties, err != nil
		m.commit(old, next, old != nil)
	}
	return err
}

func replaces(diff pgo.DiffResponse) bool {
	for _, change := range diff.DetailedDiff {
		if change.Kind == pgo.UpdateReplace {
			return true
		}
	}
	return false
}

func (m monitor) updateChild(old, next *stored, changed bool) (err error) {
	next.id, next.outputs = old.id, old.outputs
	if changed {
		request := pgo.UpdateRequest{ID: old.id, Urn: next.urn, State: old.outputs, OldInputs: old.inputs, Inputs: next.inputs, DryRun: m.preview()}
		var updated pgo.UpdateResponse
		if updated, err = m.plugin(next.version).Children().Update(m.patient, request); err != nil && updated.PartialState == nil {
			return err
		}
		next.outputs, next.unfinished = updated.Properties, err != nil
	}
	m.commit(old, next, false)
	return err
}
