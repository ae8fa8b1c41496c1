package schema

import (
	"encoding/json"
	"testing"

	pschema "github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func packageSpec(t *testing.T) (spec pschema.PackageSpec) {
	text, err := JSON(t.Context(), "0.0.0")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &spec))
	return spec
}

func TestEverythingIsDescribedAndTakesOutputs(t *testing.T) {
	spec := packageSpec(t)
	require.Len(t, spec.Resources, 2, "the Drain is not for programs to declare")
	var all []map[string]pschema.PropertySpec
	for _, component := range spec.Resources {
		require.True(t, component.IsComponent)
		require.True(t, component.InputProperties["kubeconfig"].Secret)
		all = append(all, component.InputProperties, component.Properties)
	}
	for _, object := range spec.Types {
		all = append(all, object.Properties)
	}
	for _, function := range spec.Functions {
		all = append(all, function.Inputs.Properties)
	}
	for _, properties := range all {
		for name, property := range properties {
			assert.NotEmpty(t, property.Description, name)
			assert.False(t, property.Plain, name)
		}
	}
}
