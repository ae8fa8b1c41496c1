package input

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

const defaultHookTimeout = time.Hour

// readList reads the gates or the hooks. One that is not yet known in full is left empty, so that the others keep their index.
func readList[T any](r *Reader, list, example string, read func(path string, v property.Value) T) (items []T) {
	short := func(v property.Value) bool { return v.IsArray() && v.AsArray().Len() <= gate.MaxGates }
	v, ok := r.Expect(list, short, fmt.Sprintf("must be a list of at most %d %s, such as [%s]", gate.MaxGates, strings.TrimPrefix(list, "drain."), example))
	if !ok {
		return nil
	}
	items = slices.Grow(items, v.AsArray().Len())[:v.AsArray().Len()]
	for i, item := range v.AsArray().All {
		if !item.HasComputed() {
			items[i] = read(fmt.Sprintf("%s[%d]", list, i), item.WithSecret(item.Secret() || v.Secret()))
		}
	}
	return items
}

func (r *Reader) gate(path string, v property.Value) (spec gate.Spec) {
	shape := "alarm, url and query are strings, whose wait is true or false, and whose headers are a map of strings"
	if r.object(path, v, &spec, shape, "alarm", "url", "query", "wait", "headers") {
		r.check(path, spec)
	}
	spec.Secret = isSecretCheck(v)
	return spec
}

func (r *Reader) hook(path string, v property.Value) gate.Hook {
	var read struct {
		gate.Spec
		When    gate.When
		Timeout *string
	}
	ok := r.object(path, v, &read, "when, url and timeout are strings, and whose headers are a map of strings", "when", "url", "timeout", "headers")
	hook := gate.Hook{Spec: read.Spec, When: read.When, Timeout: defaultHookTimeout}
	hook.Secret = isSecretCheck(v)
	if !ok {
		return hook
	}
	r.check(path, hook)
	if read.Timeout != nil {
		if hook.Timeout, ok = parseDuration(*read.Timeout, time.Nanosecond); !ok {
			r.Refuse(path+".timeout", durationFix)
		}
	}
	return hook
}

// object decodes one that has no other fields than those given.
func (r *Reader) object(path string, v property.Value, into any, shape string, fields ...string) (ok bool) {
	for key := range value.Object(v).AllStable {
		if last := len(fields) - 1; !slices.Contains(fields, key) {
			r.Refuse(path+"."+key, "there is no such field. The fields are "+strings.Join(fields[:last], ", ")+" and "+fields[last])
			return false
		}
	}
	if ok = v.IsMap() && value.Decode(v.AsMap(), into) == nil; !ok {
		r.Refuse(path, "must be an object whose "+shape)
	}
	return ok
}

func (r *Reader) check(path string, spec interface {
	Check() (field string, err error)
}) {
	if field, err := spec.Check(); err != nil {
		r.Refuse(strings.TrimSuffix(path+"."+field, "."), err.Error())
	}
}

// isSecretCheck leaves the headers aside, which no message shows anyway.
func isSecretCheck(v property.Value) bool {
	return v.Secret() || property.New(value.Object(v).Delete("headers")).HasSecrets()
}

// HasSecretSettings reports whether the Drain's settings are to be secret. The headers of a gate or a hook, and a URL with a user
// or a query string, are, whether or not the program says so.
func HasSecretSettings(inputs property.Map) bool {
	hasCredentials := func(check property.Value) bool {
		return !value.Object(check).Get("headers").IsNull() || strings.ContainsAny(value.Text(value.Object(check).Get("url")), "@?#")
	}
	anyHas := func(list property.Value) bool {
		return list.IsArray() && slices.ContainsFunc(list.AsArray().AsSlice(), hasCredentials)
	}
	return inputs.Get("drain").HasSecrets() || anyHas(value.At(inputs, "drain.gates")) || anyHas(value.At(inputs, "drain.hooks"))
}
