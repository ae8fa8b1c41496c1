package provider

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/eks"
	pschema "github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func packageSpec(t *testing.T) (spec pschema.PackageSpec) {
	text, err := Schema(t.Context())
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &spec))
	return spec
}

// shape maps each property path under a struct to its kind, without regard to pointers.
func shape(t reflect.Type, path string, into map[string]string) map[string]string {
	if element, ok := t.MethodByName("ElementType"); ok && t.Kind() == reflect.Struct && strings.HasSuffix(t.Name(), "Output") {
		t = element.Func.Call([]reflect.Value{reflect.Zero(t)})[0].Interface().(reflect.Type)
	}
	switch t.Kind() {
	case reflect.Pointer:
		shape(t.Elem(), path, into)
	case reflect.Slice, reflect.Map:
		shape(t.Elem(), path+"["+t.Kind().String()+"]", into)
	case reflect.Struct:
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("pulumi"), ","); name != "" {
				shape(field.Type, path+"."+name, into)
			}
		}
	default:
		into[path] = t.Kind().String()
	}
	return into
}

// Version 7 is held to the same in tests/sdk, by its TypeScript types.
func TestHasEveryInputAndOutputOfThePlainResource(t *testing.T) {
	for theirs, ours := range map[reflect.Type]reflect.Type{
		eks.NodeGroupArgs{}.ElementType(): reflect.TypeFor[RollingNodeGroupArgs](),
		reflect.TypeFor[eks.NodeGroup]():  reflect.TypeFor[RollingNodeGroup](),
	} {
		want := shape(theirs, "", map[string]string{})
		require.Greater(t, len(want), 25)
		assert.Subset(t, shape(ours, "", map[string]string{}), want)
	}
}

func TestEverythingIsDescribedAndTakesOutputs(t *testing.T) {
	spec := packageSpec(t)
	require.Len(t, spec.Resources, 1, "the Drain is not for programs to declare")
	component := spec.Resources[componentType]
	require.True(t, component.IsComponent)
	require.True(t, component.InputProperties["kubeconfig"].Secret)

	all := []map[string]pschema.PropertySpec{component.InputProperties, component.Properties}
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
