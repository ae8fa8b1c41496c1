// Package schema is the public interface: the components' inputs and outputs, and the functions.
package schema

import (
	"context"
	"encoding/json"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi-go-provider/infer"
	middleware "github.com/pulumi/pulumi-go-provider/middleware/schema"
	pschema "github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// PackageName is what Pulumi knows the package as.
const PackageName = "eksroll"

// JSON returns the contents of schema.json.
func JSON(ctx context.Context, version string) ([]byte, error) {
	spec, err := p.GetSchema(ctx, PackageName, version, Wrap(p.Provider{}, version))
	if err != nil {
		return nil, err
	}
	text, err := json.MarshalIndent(spec, "", "  ")
	return append(text, '\n'), err
}

// Wrap adds the schema and the functions to inner. The Drain is not
// in the schema, because no program should declare one.
func Wrap(inner p.Provider, version string) p.Provider {
	return infer.Wrap(inner, infer.Options{
		Metadata: stamped(middleware.Metadata{
			DisplayName: "eksroll",
			Description: "Replace Amazon EKS node groups, managed or not, without an outage.",
			Keywords:    []string{"pulumi", "aws", "eks", "kubernetes", "category/cloud", "kind/component"},
			Publisher:   "eksroll",
			License:     "Apache-2.0",
			LanguageMap: languages(),
		}, version),
		ModuleMap: map[tokens.ModuleName]tokens.ModuleName{"schema": "index"},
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

func (c acceptingOutputs) GetSchema(register middleware.RegisterDerivativeType) (pschema.ResourceSpec, error) {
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
