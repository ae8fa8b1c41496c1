package input

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// gates reads a list of gates. One that is not yet known in full is left empty, so that the others keep their index.
func (r *Reader) gates(list string) (specs []gate.Spec) {
	short := func(v property.Value) bool { return v.IsArray() && v.AsArray().Len() <= gate.MaxGates }
	v, ok := r.Expect(list, short, fmt.Sprintf(`must be a list of at most %d gates, such as [{alarm: "api-5xx"}]`, gate.MaxGates))
	if !ok {
		return nil
	}
	for i, item := range v.AsArray().All {
		var spec gate.Spec
		if !item.HasComputed() {
			spec = r.gate(fmt.Sprintf("%s[%d]", list, i), item.WithSecret(item.Secret() || v.Secret()))
		}
		specs = append(specs, spec)
	}
	return specs
}

func (r *Reader) gate(path string, v property.Value) (spec gate.Spec) {
	fields := value.Object(v)
	for key := range fields.AllStable {
		if !slices.Contains([]string{"alarm", "url", "query", "headers"}, key) {
			r.Refuse(path+"."+key, "there is no such field. The fields are alarm, url, query and headers")
			return spec
		}
	}
	if !v.IsMap() || value.Decode(fields, &spec) != nil {
		r.Refuse(path, "must be an object whose alarm, url and query are strings, and whose headers are a map of strings")
		return spec
	}
	if field, err := spec.Check(); err != nil {
		r.Refuse(strings.TrimSuffix(path+"."+field, "."), err.Error())
	}
	spec.Secret = v.Secret() || property.New(fields.Delete("headers")).HasSecrets()
	return spec
}

// HasSecretSettings reports whether the Drain's settings are to be secret. A gate's headers, and a URL with a user or a query string, are,
// whether or not the program says so.
func HasSecretSettings(inputs property.Map) bool {
	gates := value.At(inputs, "drain.gates")
	return inputs.Get("drain").HasSecrets() || gates.IsArray() && slices.ContainsFunc(gates.AsArray().AsSlice(), func(g property.Value) bool {
		return !value.Object(g).Get("headers").IsNull() || strings.ContainsAny(value.Text(value.Object(g).Get("url")), "@?#")
	})
}
