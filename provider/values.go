package provider

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
)

var unknown = property.New(property.Computed)

// at follows a dotted path. What lies under an unknown value is unknown, and
// what lies under a secret one is secret.
func at(m property.Map, path string) property.Value {
	value := property.New(m)
	for key := range strings.SplitSeq(path, ".") {
		if value.IsComputed() {
			break
		}
		child := object(value).Get(key)
		value = child.WithSecret(child.Secret() || value.Secret())
	}
	return value
}

// object, text and number return the zero value for one that is absent or unknown.

func object(v property.Value) property.Map {
	if v.IsMap() {
		return v.AsMap()
	}
	return property.Map{}
}

func text(v property.Value) string {
	s, _ := plain(v).(string)
	return s
}

func number(v property.Value) int {
	n, _ := plain(v).(float64)
	return int(n)
}

// plain is the value as encoding/json would hold it, with nil for what is unknown.
func plain(v property.Value) any {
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
			items[i] = plain(item)
		}
		return items
	case v.IsMap():
		fields := map[string]any{}
		for key, field := range v.AsMap().All {
			fields[key] = plain(field)
		}
		return fields
	}
	return nil
}

func plainMap(m property.Map) any { return plain(property.New(m)) }

// transcode copies between plain values and structs with JSON tags.
func transcode(from, into any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// valueOf converts one of our own structs, all of which marshal.
func valueOf(from any) property.Value {
	var generic any
	if err := transcode(from, &generic); err != nil {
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

// with sets a key in an object, keeping it secret if it was. An unknown object stays unknown.
func with(parent property.Value, key string, value property.Value) property.Value {
	if parent.IsComputed() || !parent.IsMap() && !parent.IsNull() {
		return parent
	}
	return property.WithGoValue(parent, object(parent).Set(key, value))
}

// reflectedIn reports whether all that is declared shows in actual, which may hold more.
func reflectedIn(declared, actual property.Value) bool {
	switch {
	case declared.IsNull():
		return true
	case declared.IsMap():
		for key, field := range declared.AsMap().All {
			if !reflectedIn(field, object(actual).Get(key)) {
				return false
			}
		}
		return true
	case declared.IsArray():
		var items []property.Value
		if actual.IsArray() {
			items = actual.AsArray().AsSlice()
		}
		return declared.AsArray().Len() == len(items) && !slices.ContainsFunc(declared.AsArray().AsSlice(), func(want property.Value) bool {
			return !slices.ContainsFunc(items, func(have property.Value) bool { return reflectedIn(want, have) })
		})
	}
	return !declared.IsComputed() && plain(declared) == plain(actual)
}
