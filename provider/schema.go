package provider

import (
	"context"
	_ "embed" // for VERSION
	"encoding/json"
	"strings"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi-go-provider/middleware/schema"
	pschema "github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

const (
	packageName      = "eksroll"
	componentType    = "eksroll:index:RollingNodeGroup"
	asgComponentType = "eksroll:index:RollingAutoScalingGroup"
	drainType        = "eksroll:index:Drain"
	claimType        = "eksroll:index:Claim"
	nodeGroupType    = "aws:eks/nodeGroup:NodeGroup"
	asgType          = "aws:autoscaling/group:Group"
)

//go:embed VERSION
var versionFile string

func version() string { return strings.TrimSpace(versionFile) }

// Schema returns the contents of schema.json.
func Schema(ctx context.Context) ([]byte, error) {
	spec, err := p.GetSchema(ctx, packageName, version(), publicInterface(p.Provider{}))
	if err != nil {
		return nil, err
	}
	text, err := json.MarshalIndent(spec, "", "  ")
	return append(text, '\n'), err
}

// publicInterface adds the schema and the functions to inner. The Drain is not
// in the schema, because no program should declare one.
func publicInterface(inner p.Provider) p.Provider {
	return infer.Wrap(inner, infer.Options{
		Metadata: schema.Metadata{
			DisplayName: "eksroll",
			Description: "Replace Amazon EKS node groups, managed or not, without an outage.",
			Keywords:    []string{"pulumi", "aws", "eks", "kubernetes", "category/cloud", "kind/component"},
			Publisher:   "eksroll",
			License:     "Apache-2.0",
			Repository:  "https://github.com/eksroll/pulumi-eksroll",
			LanguageMap: languages(),
		},
		ModuleMap: map[tokens.ModuleName]tokens.ModuleName{"provider": "index"},
		Components: []infer.InferredComponent{
			// There is no constructor here: server.Construct takes the call before infer would.
			acceptingOutputs{infer.ComponentF[RollingNodeGroupArgs, *RollingNodeGroup, infer.ComponentFn[RollingNodeGroupArgs, *RollingNodeGroup]](nil)},
			acceptingOutputs{infer.ComponentF[RollingAutoScalingGroupArgs, *RollingAutoScalingGroup, infer.ComponentFn[RollingAutoScalingGroupArgs, *RollingAutoScalingGroup]](nil)},
		},
		Functions: []infer.InferredFunction{
			infer.Function(&GetNodeUserData{}),
			infer.Function(&GetRecommendedRelease{}),
		},
	})
}

// acceptingOutputs lets every property of a component be another resource's
// output. Left alone, infer reads a plain Go field as "literals only".
type acceptingOutputs struct{ infer.InferredComponent }

func (c acceptingOutputs) GetSchema(register schema.RegisterDerivativeType) (pschema.ResourceSpec, error) {
	spec, err := c.InferredComponent.GetSchema(register)
	for _, properties := range []map[string]pschema.PropertySpec{spec.InputProperties, spec.Properties} {
		for name, property := range properties {
			for _, t := range []*pschema.TypeSpec{&property.TypeSpec, property.Items, property.AdditionalProperties} {
				if t != nil {
					t.Plain = false
				}
			}
			properties[name] = property
		}
	}
	return spec, err
}
