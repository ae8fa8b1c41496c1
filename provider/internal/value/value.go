// Package value reads and builds Pulumi's property values leaf by leaf, keeping what is unknown or secret.
package value

import (
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
)

// Unknown is a value that a preview does not have yet.
func Unknown() property.Value { return property.New(property.Computed) }

// At follows a dotted path. What lies under an unknown value is unknown, and
// what lies under a secret one is secret.
func At(m property.Map, path string) property.Value {
	value := property.New(m)
	for key := range strings.SplitSeq(path, ".") {
		if value.IsComputed() {
			break
		}
		child := Object(value).Get(key)
		value = child.WithSecret(child.Secret() || value.Secret())
	}
	return value
}

// Object is empty for a value that is absent or unknown.
func Object(v property.Value) property.Map {
	if v.IsMap() {
		return v.AsMap()
	}
	return property.Map{}
}

// Text is "" for a value that is absent or unknown.
func Text(v property.Value) string {
	s, _ := Plain(v).(string)
	return s
}

// Number is 0 for a value that is absent or unknown. It keeps to 32 bits, so that it can be stored as a float64 and read again.
func Number(v property.Value) int {
	n, _ := Plain(v).(float64)
	return int(min(max(n, math.MinInt32), math.MaxInt32))
}

// Plain is the value as encoding/json would hold it, with nil for what is unknown.
func Plain(v property.Value) any {
	switch {
	case v.IsBool():
		return v.AsBool()
	case v.IsNumber():
		return v.AsNumber()
	case v.IsString():
		return v.AsString()
	case v.IsArray():
		items := make([]any, v.AsArray().Len())
		for i, item := range v.AsArray().All {
			items[i] = Plain(item)
		}
		return items
	case v.IsMap():
		fields := map[string]any{}
		for key, field := range v.AsMap().All {
			fields[key] = Plain(field)
		}
		return fields
	}
	return nil
}

// Decode fills a struct with JSON tags from an object. What is unknown is left as it was.
func Decode(m property.Map, into any) error { return Transcode(Plain(property.New(m)), into) }

// Transcode copies between plain values and structs with JSON tags.
func Transcode(from, into any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// Of converts one of our own structs, all of which marshal.
func Of(from any) property.Value {
	var generic any
	if err := Transcode(from, &generic); err != nil {
		panic(err)
	}
	return fromPlain(generic)
}

func fromPlain(generic any) property.Value {
	switch v := generic.(type) {
	case []any:
		items := make([]property.Value, len(v))
		for i, item := range v {
			items[i] = fromPlain(item)
		}
		return property.New(items)
	case map[string]any:
		fields := make(map[string]property.Value, len(v))
		for key, field := range v {
			fields[key] = fromPlain(field)
		}
		return property.New(fields)
	}
	value, _ := property.Any(generic) // a JSON scalar
	return value
}

// With sets a key in an object, keeping it secret if it was. An unknown object stays unknown.
func With(parent property.Value, key string, value property.Value) property.Value {
	if parent.IsComputed() || !parent.IsMap() && !parent.IsNull() {
		return parent
	}
	return property.WithGoValue(parent, Object(parent).Set(key, value))
}

// Put sets what is at a dotted path, as With does.
func Put(m property.Map, path string, value property.Value) property.Map {
	key, rest, nested := strings.Cut(path, ".")
	if nested {
		child, _, _ := strings.Cut(rest, ".")
		value = With(m.Get(key), child, Put(Object(m.Get(key)), rest, value).Get(child))
	}
	return m.Set(key, value)
}

// Items is empty for a value that is absent or unknown.
func Items(v property.Value) []property.Value {
	if v.IsArray() {
		return v.AsArray().AsSlice()
	}
	return nil
}

// ReflectedIn reports whether all that is declared shows in actual, which may hold more.
func ReflectedIn(declared, actual property.Value) bool {
	switch {
	case declared.IsNull():
		return true
	case declared.IsMap():
		for key, field := range declared.AsMap().All {
			if !ReflectedIn(field, Object(actual).Get(key)) {
				return false
			}
		}
		return true
	case declared.IsArray():
		items := Items(actual)
		return declared.AsArray().Len() == len(items) && !slices.ContainsFunc(declared.AsArray().AsSlice(), func(want property.Value) bool {
			return !slices.ContainsFunc(items, func(have property.Value) bool { return ReflectedIn(want, have) })
		})
	}
	return !declared.IsComputed() && Plain(declared) == Plain(actual)
}

// Same reports whether two values are known to be equal.
func Same(a, b property.Value) bool {
	return !a.HasComputed() && a.WithDependencies(nil).Equals(b.WithDependencies(nil))
}

// Covers reports whether one of the patterns of an ignoreChanges or replaceOnChanges option takes in a path.
func Covers(patterns []string, path string) bool {
	target, _ := resource.ParsePropertyPath(path)
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		parsed, err := resource.ParsePropertyPath(pattern)
		return err == nil && parsed.Contains(target)
	})
}
