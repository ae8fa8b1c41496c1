package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const smallSchema = `{
	"name": "shop",
	"resources": {"shop:index:Cart": {
		"isComponent": true,
		"description": "Holds things.",
		"inputProperties": {
			"coupon": {"type": "string", "secret": true, "description": "A | B.\nOr none."},
			"items": {"type": "array", "items": {"$ref": "#/types/shop:index:Item"}, "description": "What to buy."}
		},
		"requiredInputs": ["items"],
		"properties": {"total": {"type": "number", "description": "The price."}}
	}},
	"types": {
		"shop:index:Item": {"type": "object", "properties": {"name": {"type": "string", "description": "Its name."}}},
		"shop:index:Unused": {"type": "object"}
	}
}`

func parse(t *testing.T, document string) (spec schema.PackageSpec) {
	require.NoError(t, json.Unmarshal([]byte(document), &spec))
	return spec
}

func TestReference(t *testing.T) {
	page, err := reference(parse(t, smallSchema))
	require.NoError(t, err)
	assert.Equal(t, referenceIntro+strings.ReplaceAll(`
## Cart

Holds things.

| Input | Type | Description |
|---|---|---|
| 'items' | list of [Item](#item), required | What to buy. |
| 'coupon' | string, secret | A \| B. Or none. |

| Output | Type | Description |
|---|---|---|
| 'total' | number | The price. |

## Types

### Item

| Property | Type | Description |
|---|---|---|
| 'name' | string | Its name. |
`, "'", "`"), string(page))
}

func TestEveryPropertyNeedsADescription(t *testing.T) {
	_, err := reference(parse(t, strings.Replace(smallSchema, "Its name.", "", 1)))
	assert.EqualError(t, err, "the schema has no description of Item.name")
}

func TestSDKsDependOnNoOtherPackage(t *testing.T) {
	spec := parse(t, strings.Replace(smallSchema, "#/types/shop:index:Item", "/aws/v7.0.0/schema.json#/types/aws:eks:Taint", 1))
	_, err := sdks[0].generate(spec)
	assert.ErrorContains(t, err, "refers to package aws")
}
