package main

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

const referenceIntro = `<!-- Generated from schema.json by "make generate". Edit the descriptions in provider/ instead. -->

# Reference

Names are spelled as in TypeScript and YAML. Python writes ` + "`amiType` as `ami_type`, and Go as `AmiType`.\n" +
	"The plain resource's outputs are there too. An `object` is that of the plain resource, and the SDKs describe its fields.\n"

// echoOfInput describes an output that says no more than its input does.
const echoOfInput = "The input of this name, as the current group has it."

// reference renders the schema as Markdown. It fails if a property has no description, since that
// is also what an editor would show.
func reference(spec schema.PackageSpec) ([]byte, error) {
	if missing := undescribed(spec); len(missing) > 0 {
		return nil, fmt.Errorf("the schema has no description of %s", strings.Join(missing, ", "))
	}
	var p page
	p.text.WriteString(referenceIntro)

	component := func(token string) {
		resource := spec.Resources[token]
		p.section("##", token, resource.Description)
		p.table("Input", resource.InputProperties, resource.RequiredInputs)
		p.table("Output", resource.Properties, nil)
	}
	objectType := func(heading, token string) {
		p.section(heading, token, spec.Types[token].Description)
		p.table("Property", spec.Types[token].Properties, spec.Types[token].Required)
	}
	// What most readers come for is first.
	const mainComponent, mainType = "eksroll:index:RollingNodeGroup", "eksroll:index:DrainOptions"
	if _, ok := spec.Resources[mainComponent]; ok {
		component(mainComponent)
		objectType("##", mainType)
	}
	for _, token := range sortedKeys(spec.Resources) {
		if spec.Resources[token].IsComponent && token != mainComponent {
			component(token)
		}
	}
	for _, token := range sortedKeys(spec.Functions) {
		function := spec.Functions[token]
		p.section("##", token, function.Description)
		if inputs := function.Inputs; inputs != nil {
			p.table("Input", inputs.Properties, inputs.Required)
		}
		if result := resultOf(function); result != nil {
			p.table("Result", result.Properties, nil)
		}
	}
	// Only the types that were linked to are listed, and each may link to more.
	p.text.WriteString("\n## Types\n")
	for i := 0; i < len(p.linkedTypes); i++ {
		if token := p.linkedTypes[i]; token != mainType {
			objectType("###", token)
		}
	}
	return p.text.Bytes(), nil
}

func undescribed(spec schema.PackageSpec) (missing []string) {
	look := func(token string, object *schema.ObjectTypeSpec) {
		for name, property := range cmp.Or(object, &schema.ObjectTypeSpec{}).Properties {
			if property.Description == "" {
				missing = append(missing, nameOf(token)+"."+name)
			}
		}
	}
	for token, resource := range spec.Resources {
		if resource.IsComponent {
			look(token, &schema.ObjectTypeSpec{Properties: resource.InputProperties})
			look(token, &resource.ObjectTypeSpec)
		}
	}
	for token, function := range spec.Functions {
		look(token, function.Inputs)
		look(token, resultOf(function))
	}
	for token, object := range spec.Types {
		look(token, &object.ObjectTypeSpec)
	}
	slices.Sort(missing)
	return missing
}

// isPassedOn reports whether a type goes to the AWS provider as it is, and means what it does there.
func isPassedOn(token string) bool {
	name := nameOf(token)
	if strings.HasPrefix(name, "Group") {
		return name != "GroupUpdateConfig" && name != "GroupLaunchTemplate"
	}
	return slices.Contains([]string{"NodeRepairConfig", "RemoteAccess", "Taint", "WarmPoolConfig"}, name)
}

func resultOf(function schema.FunctionSpec) *schema.ObjectTypeSpec {
	if function.ReturnType != nil {
		return function.ReturnType.ObjectTypeSpec
	}
	return function.Outputs
}

type page struct {
	text        bytes.Buffer
	linkedTypes []string
}

func (p *page) section(level, token, description string) {
	fmt.Fprintf(&p.text, "\n%s %s\n", level, nameOf(token))
	description, _, _ = strings.Cut(description, "{{% examples %}}") // those are for the Pulumi Registry
	if description != "" {
		fmt.Fprintf(&p.text, "\n%s\n", strings.TrimSpace(description))
	}
}

var tableCell = strings.NewReplacer("\n", " ", "|", `\|`)

// table lists the required properties and then the others.
func (p *page) table(heading string, properties map[string]schema.PropertySpec, required []string) {
	fmt.Fprintf(&p.text, "\n| %s | Type | Description |\n|---|---|---|\n", heading)
	optional := slices.DeleteFunc(sortedKeys(properties), func(name string) bool { return slices.Contains(required, name) })
	for _, name := range append(slices.Sorted(slices.Values(required)), optional...) {
		property := properties[name]
		if property.Description == echoOfInput {
			continue
		}
		kind := p.typeName(property.TypeSpec)
		if property.Secret {
			kind += ", secret"
		}
		if slices.Contains(required, name) {
			kind += ", required"
		}
		fmt.Fprintf(&p.text, "| `%s` | %s | %s |\n", name, kind, tableCell.Replace(property.Description))
	}
}

func (p *page) typeName(t schema.TypeSpec) string {
	token, isOurs := strings.CutPrefix(t.Ref, "#/types/")
	switch {
	case isOurs && isPassedOn(token):
		return "object"
	case isOurs:
		if !slices.Contains(p.linkedTypes, token) {
			p.linkedTypes = append(p.linkedTypes, token)
		}
		return fmt.Sprintf("[%s](#%s)", nameOf(token), strings.ToLower(nameOf(token)))
	case t.Ref != "":
		return "any"
	case t.Items != nil:
		return "list of " + p.typeName(*t.Items)
	case t.AdditionalProperties != nil:
		return "map of " + p.typeName(*t.AdditionalProperties)
	default:
		return t.Type
	}
}

func nameOf(token string) string { return token[strings.LastIndex(token, ":")+1:] }

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
