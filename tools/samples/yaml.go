package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// packageSchema is as much of a Pulumi schema as a YAML program is checked against.
type packageSchema struct {
	Name      string
	Resources map[string]struct {
		InputProperties map[string]shape
		RequiredInputs  []string
	}
	Functions map[string]struct{ Inputs shape }
	Types     map[string]shape
}

type shape struct {
	Type                        string
	Ref                         string `json:"$ref"`
	Items, AdditionalProperties *shape
	Properties                  map[string]shape
	Required                    []string
}

// check returns what is wrong with a YAML program's uses of this package.
func (p packageSchema) check(program string) []string {
	var document any
	if err := yaml.UnmarshalStrict([]byte(program), &document); err != nil {
		return []string{err.Error()}
	}
	return p.checkUses(document)
}

func (p packageSchema) checkUses(node any) []string {
	var problems []string
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			problems = append(problems, p.checkUses(item)...)
		}
	case map[string]any:
		if token, ours := p.token(node["type"]); ours {
			resource, ok := p.Resources[token]
			if !ok {
				return []string{"there is no resource " + token}
			}
			problems = p.checkValue(token, node["properties"], shape{Properties: resource.InputProperties, Required: resource.RequiredInputs})
		}
		if token, ours := p.token(node["function"]); ours {
			function, ok := p.Functions[token]
			if !ok {
				return []string{"there is no function " + token}
			}
			problems = p.checkValue(token, node["arguments"], function.Inputs)
		}
		for _, key := range slices.Sorted(maps.Keys(node)) {
			problems = append(problems, p.checkUses(node[key])...)
		}
	}
	return problems
}

// token returns the full form of one of this package's tokens, in which YAML may leave out "index".
func (p packageSchema) token(value any) (string, bool) {
	text, _ := value.(string)
	member, ours := strings.CutPrefix(text, p.Name+":")
	return p.Name + ":index:" + strings.TrimPrefix(member, "index:"), ours
}

func (p packageSchema) checkValue(path string, value any, want shape) []string {
	if isExpression(value) {
		return nil
	}
	if want.Ref != "" {
		want = p.Types[strings.TrimPrefix(want.Ref, "#/types/")]
	}
	if want.Properties != nil {
		want.Type = "object"
	}
	if got := kindOf(value); got != strings.Replace(want.Type, "integer", "number", 1) {
		return []string{fmt.Sprintf("%s is of type %s, not %s", path, want.Type, got)}
	}

	var problems []string
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			problems = append(problems, p.checkValue(fmt.Sprintf("%s[%d]", path, i), item, *want.Items)...)
		}
	case map[string]any:
		for _, key := range want.Required {
			if _, present := value[key]; !present {
				problems = append(problems, path+" needs "+key)
			}
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			property, known := want.Properties[key]
			if want.AdditionalProperties != nil {
				property, known = *want.AdditionalProperties, true
			}
			if known {
				problems = append(problems, p.checkValue(path+"."+key, value[key], property)...)
			} else {
				problems = append(problems, path+" has no "+key)
			}
		}
	}
	return problems
}

// isExpression reports whether a value is computed when the program runs.
func isExpression(value any) bool {
	switch value := value.(type) {
	case string:
		return strings.HasPrefix(value, "${")
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Keys(value)), func(key string) bool { return strings.HasPrefix(key, "fn::") })
	default:
		return false
	}
}

func kindOf(value any) string {
	switch value.(type) {
	case string:
		return "string"
	case float64:
		return "number"
	case bool:
		return "boolean"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	default:
		return "null"
	}
}
