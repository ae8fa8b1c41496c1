package provider

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/pulumi/pulumi/sdk/v3/go/propertyrpc"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/eksroll/pulumi-eksroll/provider/internal/input"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/survey"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

const skipDrainVariable = "EKSROLL_SKIP_DRAIN"

// declaration is one component as the program declares it.
type declaration struct {
	req     *pulumirpc.ConstructRequest
	kind    groupKind
	urn     resource.URN
	program replace.Program
	access  survey.Access
}

// decode reads a request, and refuses what is wrong with it whatever state holds.
func decode(ctx context.Context, e *engine, req *pulumirpc.ConstructRequest) (*declaration, error) {
	inputs, err := propertyrpc.Unmarshal(req.GetInputs())
	if err != nil {
		return nil, err
	}
	d := &declaration{req: req, urn: siblingURN(req, req.GetType())}
	d.kind, _ = kindOf(d.urn.Type())
	if d.program, err = readProgram(d.kind, inputs, req); err != nil {
		return nil, err
	}
	if d.access, err = resolveAccess(ctx, e, req, d.program.Inputs); err != nil {
		return nil, err
	}
	return d, nil
}

// readProgram reports every fault at once.
func readProgram(kind groupKind, inputs property.Map, req *pulumirpc.ConstructRequest) (replace.Program, error) {
	isOutput := func(key string) bool { return len(req.GetInputDependencies()[key].GetUrns()) > 0 }
	program := replace.Program{
		Kind: kind.Kind, Name: req.GetName(), Inputs: value.Object(spellVersions(property.New(inputs), "")), GroupInputs: kind.groupInputs(),
		IgnoreChanges: req.GetIgnoreChanges(), ReplaceOnChanges: req.GetReplaceOnChanges(),
		KeepsGroups:     req.GetRetainOnDelete() || req.GetProtect(),
		SizesAreOutputs: slices.ContainsFunc(kind.shape().Sizes, isOutput), TemplateIsOutput: isOutput("launchTemplate"), SettingsAreOutputs: isOutput("drain"),
		Preview: req.GetDryRun(),
	}
	r := &input.Reader{Inputs: program.Inputs}
	checkOptions(r, kind, req)
	program.ReadInputs(r)
	program.Skip, program.Settings.Retry = program.Settings.Skip || skipRequested(), retryRequested()
	return program, r.Err()
}

func checkOptions(r *input.Reader, kind groupKind, req *pulumirpc.ConstructRequest) {
	if req.GetDeleteBeforeReplace() {
		r.Refuse("deleteBeforeReplace", "deleting the old group first is the outage that this component prevents. Remove the option")
	}
	for _, alias := range req.GetAliases() {
		if urn := aliasURN(req, alias); urn.IsValid() {
			checkAlias(r, kind, urn.Type())
		}
	}
}

func checkAlias(r *input.Reader, kind groupKind, former tokens.Type) {
	switch other, ok := kindOf(former); {
	case ok && former == other.group:
		r.Refuse("aliases", "an alias to an "+other.Traits().Resource+" would put the component in the place of the real group. "+
			"Remove it; a group with the same name and parent is adopted as it is, and any other with adoptFrom")
	case ok && other.Kind != kind.Kind:
		r.Refuse("aliases", "a managed group cannot become a self-managed one, nor the other way round. "+
			"Remove the alias, add this component beside the other, and remove that one in a later update")
	}
}

// spellVersions turns the version of each launch template into a string. A template's latestVersion output is a number.
func spellVersions(v property.Value, key string) property.Value {
	switch {
	case v.IsArray():
		items := v.AsArray().AsSlice()
		for i, item := range items {
			items[i] = spellVersions(item, key)
		}
		return property.WithGoValue(v, items)
	case v.IsMap():
		if version := v.AsMap().Get("version"); version.IsNumber() && strings.HasPrefix(key, "launchTemplate") {
			v = value.With(v, "version", property.WithGoValue(version, strconv.Itoa(value.Number(version))))
		}
		for _, field := range []string{"mixedInstancesPolicy", "launchTemplate", "overrides", "launchTemplateSpecification"} {
			if child, ok := v.AsMap().GetOk(field); ok {
				v = value.With(v, field, spellVersions(child, field))
			}
		}
	}
	return v
}

func skipRequested() bool  { return isSet(skipDrainVariable) }
func retryRequested() bool { return isSet(report.RetryVariable) }

func isSet(variable string) bool {
	set, _ := strconv.ParseBool(os.Getenv(variable))
	return set
}
