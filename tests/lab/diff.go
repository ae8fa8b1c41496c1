package lab

import (
	"cmp"
	"encoding/json"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/eksroll/pulumi-eksroll/tests/lab/plugins"
)

// ProviderDiff asks the real AWS provider, with no engine between, what giving a deployed group
// these inputs would do. The response's Replaces names the inputs that force a replacement.
func (l *Lab) ProviderDiff(group ResourceState, inputs Map) *pulumirpc.DiffResponse {
	l.t.Helper()
	provider := l.Provider.NewProvider()
	_, err := provider.Configure(l.ctx, &pulumirpc.ConfigureRequest{})
	must(l.t, err)
	urn, olds := URN("group", cmp.Or(group.Type, plugins.NodeGroupToken)), l.toStruct(group.Inputs)
	checked, err := provider.Check(l.ctx, &pulumirpc.CheckRequest{Urn: urn, Name: "group", Olds: olds, News: l.toStruct(inputs)})
	must(l.t, err)
	if failures := checked.GetFailures(); len(failures) > 0 {
		l.t.Fatalf("the AWS provider refuses the inputs: %v", failures)
	}
	diff, err := provider.Diff(l.ctx, &pulumirpc.DiffRequest{
		Id: group.ID, Urn: urn, Olds: l.toStruct(group.Outputs), OldInputs: olds, News: checked.GetInputs(),
	})
	must(l.t, err)
	return diff
}

func (l *Lab) toStruct(m Map) *structpb.Struct {
	l.t.Helper()
	encoded, err := json.Marshal(m)
	must(l.t, err)
	converted := &structpb.Struct{}
	must(l.t, converted.UnmarshalJSON(encoded))
	return converted
}
