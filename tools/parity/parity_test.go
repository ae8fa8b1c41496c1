// Package parity holds schema.json against the AWS SDK. It is not in the plugin's module, because
// `pulumi package add` downloads the plugin of every provider SDK that a go.mod names.
package parity

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/autoscaling"
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/eks"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A shape maps the path of each scalar property to its type in a schema.
type shape map[string]string

func (s shape) addGo(path string, t reflect.Type) {
	if element, ok := t.MethodByName("ElementType"); ok && t.Kind() == reflect.Struct && strings.HasSuffix(t.Name(), "Output") {
		t = element.Func.Call([]reflect.Value{reflect.Zero(t)})[0].Interface().(reflect.Type)
	}
	switch t.Kind() {
	case reflect.Pointer:
		s.addGo(path, t.Elem())
	case reflect.Slice:
		s.addGo(path+"[]", t.Elem())
	case reflect.Map:
		s.addGo(path+"{}", t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("pulumi"), ","); name != "" {
				s.addGo(path+"."+name, field.Type)
			}
		}
	case reflect.Interface: // a name, or in TypeScript the resource that has it
		s[path] = "string"
	default:
		s[path] = map[reflect.Kind]string{reflect.Bool: "boolean", reflect.Int: "integer", reflect.Float64: "number", reflect.String: "string"}[t.Kind()]
	}
}

func (s shape) addSchema(path string, t schema.TypeSpec, types map[string]schema.ComplexTypeSpec) {
	switch {
	case t.Ref != "":
		for name, property := range types[strings.TrimPrefix(t.Ref, "#/types/")].Properties {
			s.addSchema(path+"."+name, property.TypeSpec, types)
		}
	case t.Items != nil:
		s.addSchema(path+"[]", *t.Items, types)
	case t.AdditionalProperties != nil:
		s.addSchema(path+"{}", *t.AdditionalProperties, types)
	default:
		s[path] = t.Type
	}
}

// Version 7 is held to the same in tests/sdk, by its TypeScript types.
func TestHasEveryInputAndOutputOfThePlainResource(t *testing.T) {
	text, err := os.ReadFile("../../schema.json")
	require.NoError(t, err)
	var spec schema.PackageSpec
	require.NoError(t, json.Unmarshal(text, &spec))
	managed, selfManaged := spec.Resources["eksroll:index:RollingNodeGroup"], spec.Resources["eksroll:index:RollingAutoScalingGroup"]

	for plain, properties := range map[reflect.Type]map[string]schema.PropertySpec{
		eks.NodeGroupArgs{}.ElementType():     managed.InputProperties,
		reflect.TypeFor[eks.NodeGroup]():      managed.Properties,
		autoscaling.GroupArgs{}.ElementType(): selfManaged.InputProperties,
		reflect.TypeFor[autoscaling.Group]():  selfManaged.Properties,
	} {
		theirs, ours := shape{}, shape{}
		theirs.addGo("", plain)
		for name, property := range properties {
			ours.addSchema("."+name, property.TypeSpec, spec.Types)
		}
		require.Greater(t, len(theirs), 25)
		assert.Subset(t, ours, theirs)
	}
}
