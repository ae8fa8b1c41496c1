package e2e

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

type packageSchema struct {
	Resources map[string]struct {
		objectSchema
		InputProperties map[string]typeSchema
		RequiredInputs  []string
	}
	Functions map[string]struct{ Inputs, Outputs objectSchema }
	Types     map[string]objectSchema
}

type objectSchema struct {
	Properties map[string]typeSchema
	Required   []string
	Enum       []struct{ Value any }
}

// typeSchema is what decides a property's type in an SDK.
type typeSchema struct {
	Type                        string
	Ref                         string `json:"$ref"`
	Plain                       bool
	Items, AdditionalProperties *typeSchema
	OneOf                       []typeSchema
}

func readSchema(t *testing.T, path string) (schema packageSchema) {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &schema))
	require.NotEmpty(t, schema.Resources)
	return schema
}

func TestProgramsForEachReleaseStillCompile(t *testing.T) {
	t.Parallel()
	for _, release := range lab.Releases() {
		t.Run(release, func(t *testing.T) {
			expectCompatible(t, readSchema(t, lab.Released(t, release).Schema), readSchema(t, "../../schema.json"))
		})
	}
}

func expectCompatible(t *testing.T, released, current packageSchema) {
	t.Helper()
	for token, was := range released.Resources {
		is := current.Resources[token]
		expectAccepted(t, token,
			objectSchema{Properties: was.InputProperties, Required: was.RequiredInputs},
			objectSchema{Properties: is.InputProperties, Required: is.RequiredInputs})
		expectReturned(t, token, was.objectSchema, is.objectSchema)
	}
	// CHANGELOG.md has the upgrade step.
	delete(released.Functions["eksroll:index:getNodeUserData"].Inputs.Properties, "formatVersion")
	for token, was := range released.Functions {
		expectAccepted(t, token, was.Inputs, current.Functions[token].Inputs)
		expectReturned(t, token, was.Outputs, current.Functions[token].Outputs)
	}
	for token, was := range released.Types { // a type may serve in both directions
		expectAccepted(t, token, was, current.Types[token])
		expectReturned(t, token, was, current.Types[token])
	}
}

func expectAccepted(t *testing.T, token string, was, is objectSchema) {
	t.Helper()
	expectSameTypes(t, token, was, is)
	for _, name := range is.Required {
		assert.True(t, slices.Contains(was.Required, name), "%s: %s is newly required", token, name)
	}
	for _, value := range was.Enum {
		assert.Contains(t, is.Enum, value, token)
	}
}

func expectReturned(t *testing.T, token string, was, is objectSchema) {
	t.Helper()
	expectSameTypes(t, token, was, is)
	for _, name := range was.Required {
		assert.True(t, slices.Contains(is.Required, name), "%s: %s is no longer always there", token, name)
	}
}

func expectSameTypes(t *testing.T, token string, was, is objectSchema) {
	t.Helper()
	for name, typ := range was.Properties {
		assert.Equal(t, typ, is.Properties[name], "%s: %s is removed or retyped", token, name)
	}
}
