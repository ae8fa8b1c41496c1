package plugins

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

// defaultsKey lists the inputs that the provider filled in itself.
const defaultsKey = "__defaults"

// mapKey finds where pulumi-aws spells a key of a diff as tags.["k"].
var mapKey = regexp.MustCompile(`(\w)\[(?:")`)

// awsProvider forwards to a bridge, and adds the rules that pulumi-aws has and the dynamic bridge lacks:
// defaults, auto-naming, delete-before-replace under a static name, and partial state on a failed create.
type awsProvider struct {
	base
	aws    *AWS
	bridge pulumirpc.ResourceProviderClient
}

// NewProvider returns an instance that is yet to be configured.
func (a *AWS) NewProvider() pulumirpc.ResourceProviderServer {
	return withInertTypes{&awsProvider{base: base{version: a.config.Version}, aws: a}}
}

func (p *awsProvider) GetSchema(context.Context, *pulumirpc.GetSchemaRequest) (*pulumirpc.GetSchemaResponse, error) {
	schema, err := p.aws.Schema()
	return &pulumirpc.GetSchemaResponse{Schema: string(schema)}, err
}

// CheckConfig turns whatever is not a string into JSON text, which is how pulumi-aws stores it.
func (p *awsProvider) CheckConfig(_ context.Context, req *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	encoded := map[string]*structpb.Value{}
	for key, value := range req.GetNews().AsMap() {
		if _, isString := value.(string); !isString && !strings.HasPrefix(key, "__") {
			text, err := json.Marshal(value)
			if err != nil {
				return nil, err
			}
			encoded[key] = structpb.NewStringValue(string(text))
		}
	}
	return &pulumirpc.CheckResponse{Inputs: edited(req.GetNews(), encoded)}, nil
}

func (p *awsProvider) DiffConfig(_ context.Context, req *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	if before, after := stringAt(req.GetOldInputs(), "region"), stringAt(req.GetNews(), "region"); before != "" && after != "" && before != after {
		return &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_SOME, Replaces: []string{"region"}}, nil
	}
	return &pulumirpc.DiffResponse{}, nil
}

func (p *awsProvider) Configure(_ context.Context, req *pulumirpc.ConfigureRequest) (*pulumirpc.ConfigureResponse, error) {
	config := object{}
	for key, value := range req.GetArgs().AsMap() {
		if key == "version" || key == "pluginDownloadURL" || strings.HasPrefix(key, "__") {
			continue
		}
		var decoded any
		if text, isString := value.(string); isString && json.Unmarshal([]byte(text), &decoded) == nil {
			value = decoded
		}
		if key == "assumeRole" {
			key, value = "assumeRoles", []any{value}
		}
		config[key] = value
	}
	config["skipMetadataApiCheck"] = "true"
	var err error
	p.bridge, err = p.aws.bridgeFor(config)
	return &pulumirpc.ConfigureResponse{SupportsPreview: true, SupportsAutonamingConfiguration: true}, err
}

func (p *awsProvider) Check(ctx context.Context, req *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	t, err := typeOf(req.GetUrn())
	if err != nil {
		return nil, err
	}
	defaults, err := t.defaultsFor(req)
	if err != nil {
		return nil, err
	}
	news, unnamed := edited(req.GetNews(), defaults), map[string]*structpb.Value{}
	if t.name == "name" && !isSet(news, t.name) {
		// The dynamic bridge auto-names this input even beside a prefix, unless it is null.
		news, unnamed[t.name] = edited(news, map[string]*structpb.Value{t.name: structpb.NewNullValue()}), nil
	}
	response, err := p.bridge.Check(ctx, &pulumirpc.CheckRequest{
		Urn: t.bridgedURN(req.GetUrn()), Olds: bridgedInputs(req.GetOlds()), News: bridgedInputs(news), RandomSeed: req.GetRandomSeed(),
	})
	if err != nil {
		return nil, err
	}
	filled := &structpb.ListValue{}
	for _, key := range slices.Sorted(maps.Keys(defaults)) {
		filled.Values = append(filled.Values, structpb.NewStringValue(key))
	}
	response.Inputs = edited(edited(response.GetInputs(), unnamed), map[string]*structpb.Value{defaultsKey: structpb.NewListValue(filled)})
	response.Inputs = t.withTagsAll(response.GetInputs())
	return response, nil
}

// defaultsFor returns the inputs that pulumi-aws would fill in.
func (t awsType) defaultsFor(req *pulumirpc.CheckRequest) (map[string]*structpb.Value, error) {
	defaults := object{}
	maps.Copy(defaults, t.defaults)
	maps.DeleteFunc(defaults, func(key string, _ any) bool { return isSet(req.GetNews(), key) })
	if t.name != "" && !isSet(req.GetNews(), t.name) && !isSet(req.GetNews(), t.namePrefix) {
		name, err := t.autoName(req)
		if err != nil {
			return nil, err
		}
		defaults[t.name] = name
	}
	converted, err := structpb.NewStruct(defaults)
	return converted.GetFields(), err
}

func (t awsType) autoName(req *pulumirpc.CheckRequest) (string, error) {
	options := req.GetAutonaming()
	switch {
	case t.isAutoNamed(req.GetOlds()):
		return stringAt(req.GetOlds(), t.name), nil
	case options == nil:
		return randomName(req), nil
	case options.GetMode() == pulumirpc.CheckRequest_AutonamingOptions_DISABLE:
		return "", fmt.Errorf("automatic naming is disabled, and %s is not set", t.name)
	}
	return options.GetProposedName(), nil
}

func randomName(req *pulumirpc.CheckRequest) string {
	return fmt.Sprintf("%s-%.7s", req.GetName(), fmt.Sprintf("%x", sha256.Sum256(req.GetRandomSeed())))
}

func (p *awsProvider) Diff(ctx context.Context, req *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	t, err := typeOf(req.GetUrn())
	if err != nil {
		return nil, err
	}
	response, err := p.bridge.Diff(ctx, &pulumirpc.DiffRequest{
		Id: req.GetId(), Urn: t.bridgedURN(req.GetUrn()), Olds: t.bridgedState(req.GetOlds(), req.GetId()),
		OldInputs: bridgedInputs(req.GetOldInputs()), News: bridgedInputs(req.GetNews()),
		IgnoreChanges: t.heeded(req.GetIgnoreChanges(), req.GetOlds(), req.GetNews()),
	})
	if err != nil {
		return nil, err
	}
	isBridges := func(key string) bool { return key == t.bridgedID() }
	response.Diffs, response.Replaces = slices.DeleteFunc(response.Diffs, isBridges), slices.DeleteFunc(response.Replaces, isBridges)
	delete(response.DetailedDiff, t.bridgedID())
	for _, key := range slices.Collect(maps.Keys(response.GetDetailedDiff())) {
		if respelt := mapKey.ReplaceAllString(key, `$1.["`); respelt != key {
			response.DetailedDiff[respelt] = response.GetDetailedDiff()[key]
			delete(response.DetailedDiff, key)
		}
	}
	response.HasDetailedDiff = len(response.GetDetailedDiff()) > 0
	response.DeleteBeforeReplace = len(response.GetReplaces()) > 0 && isSet(req.GetNews(), t.name) && !t.isAutoNamed(req.GetNews())
	return response, nil
}

func (p *awsProvider) Create(ctx context.Context, req *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error) {
	t, err := typeOf(req.GetUrn())
	if err != nil {
		return nil, err
	}
	urn, inputs := t.bridgedURN(req.GetUrn()), bridgedInputs(req.GetProperties())
	if !req.GetPreview() {
		p.aws.record("create", req.GetUrn(), req.GetTimeout())
	}
	response, err := p.bridge.Create(ctx, &pulumirpc.CreateRequest{Urn: urn, Properties: inputs, Preview: req.GetPreview()})
	if err == nil {
		response.Properties = t.pulumiState(response.GetProperties())
		return response, nil
	}
	reason := status.Convert(err).Message()
	if t.createdAnyway == nil || !t.createdAnyway.MatchString(reason) {
		return nil, err
	}
	id := t.createdAnyway.FindStringSubmatch(reason)[1]
	// The provider returns before its read, so state has the inputs and the id, and none of the outputs.
	partial, err := status.New(codes.Unknown, reason).WithDetails(&pulumirpc.ErrorResourceInitFailed{
		Id: id, Properties: edited(inputs, map[string]*structpb.Value{"id": structpb.NewStringValue(id)}), Inputs: req.GetProperties(), Reasons: []string{reason},
	})
	if err != nil {
		return nil, err
	}
	return nil, partial.Err()
}

func (p *awsProvider) Read(ctx context.Context, req *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error) {
	t, err := typeOf(req.GetUrn())
	if err != nil {
		return nil, err
	}
	response, err := p.bridge.Read(ctx, &pulumirpc.ReadRequest{
		Id: req.GetId(), Urn: t.bridgedURN(req.GetUrn()),
		Properties: t.bridgedState(req.GetProperties(), req.GetId()), Inputs: bridgedInputs(req.GetInputs()),
	})
	if err != nil {
		return nil, err
	}
	response.Properties = t.pulumiState(response.GetProperties())
	response.Inputs = edited(response.GetInputs(), map[string]*structpb.Value{t.bridgedID(): nil, defaultsKey: req.GetInputs().GetFields()[defaultsKey]})
	response.Inputs = t.withTagsAll(response.GetInputs())
	return response, nil
}

func (p *awsProvider) Update(ctx context.Context, req *pulumirpc.UpdateRequest) (*pulumirpc.UpdateResponse, error) {
	t, err := typeOf(req.GetUrn())
	if err != nil {
		return nil, err
	}
	if !req.GetPreview() {
		p.aws.record("update", req.GetUrn(), req.GetTimeout())
	}
	response, err := p.bridge.Update(ctx, &pulumirpc.UpdateRequest{
		Id: req.GetId(), Urn: t.bridgedURN(req.GetUrn()), Olds: t.bridgedState(req.GetOlds(), req.GetId()),
		OldInputs: bridgedInputs(req.GetOldInputs()), News: bridgedInputs(req.GetNews()),
		IgnoreChanges: t.heeded(req.GetIgnoreChanges(), req.GetOlds(), req.GetNews()), Preview: req.GetPreview(),
	})
	if err != nil {
		return nil, err
	}
	response.Properties = t.pulumiState(response.GetProperties())
	return response, nil
}

func (p *awsProvider) Delete(ctx context.Context, req *pulumirpc.DeleteRequest) (*emptypb.Empty, error) {
	t, err := typeOf(req.GetUrn())
	if err != nil {
		return nil, err
	}
	p.aws.record("delete", req.GetUrn(), req.GetTimeout())
	return p.bridge.Delete(ctx, &pulumirpc.DeleteRequest{
		Id: req.GetId(), Urn: t.bridgedURN(req.GetUrn()),
		Properties: t.bridgedState(req.GetProperties(), req.GetId()), OldInputs: bridgedInputs(req.GetOldInputs()),
	})
}

func isSet(inputs *structpb.Struct, key string) bool {
	return inputs.GetFields()[key].AsInterface() != nil
}

func (t awsType) isAutoNamed(inputs *structpb.Struct) bool {
	return slices.Contains(inputs.GetFields()[defaultsKey].GetListValue().AsSlice(), any(t.name))
}

func bridgedInputs(inputs *structpb.Struct) *structpb.Struct {
	return edited(inputs, map[string]*structpb.Value{defaultsKey: nil, tagsAll: nil})
}
