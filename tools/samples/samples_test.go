package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSamplesIn(t *testing.T) {
	page := strings.ReplaceAll("# Title\n~~~\nplain\n~~~\n1. Step\n   ~~~python title\n   if x:\n       y()\n   ~~~\n", "~", "`")
	samples := samplesIn("docs/_index.md", page)

	require.Equal(t, []sample{{"", "plain\n", 2}, {"python", "if x:\n    y()\n", 6}}, samples)
	assert.Equal(t, "docs_index_md_line6", samples[1].name("docs/_index.md"))
}

func TestCheckYAML(t *testing.T) {
	var shop packageSchema
	require.NoError(t, json.Unmarshal([]byte(`{
		"name": "shop",
		"resources": {"shop:index:Cart": {"requiredInputs": ["items"], "inputProperties": {
			"items": {"type": "array", "items": {"$ref": "#/types/shop:index:Item"}},
			"tags": {"type": "object", "additionalProperties": {"type": "string"}}
		}}},
		"functions": {"shop:index:getPrice": {"inputs": {"properties": {"name": {"type": "string"}}}}},
		"types": {"shop:index:Item": {"type": "object", "properties": {"count": {"type": "integer"}}}}
	}`), &shop))

	for program, want := range map[string][]string{
		`{type: shop:Cart, properties: {items: [{count: 1}], tags: {a: b}}}`: nil,
		`{type: shop:index:Cart, properties: {items: "${items}"}}`:           nil,
		`{type: shop:Cart, properties: {items: {fn::split: [",", "a"]}}}`:    nil,
		`{type: aws:eks:NodeGroup, properties: {anything: 1}}`:               nil,
		`resources: {a: {type: shop:Basket}}`:                                {"there is no resource shop:index:Basket"},
		`{type: shop:Cart, properties: {item: []}}`:                          {"shop:index:Cart needs items", "shop:index:Cart has no item"},
		`{type: shop:Cart, properties: {items: [{count: one}]}}`:             {"shop:index:Cart.items[0].count is of type integer, not string"},
		`[{fn::invoke: {function: shop:getPrice, arguments: {name: 1.30}}}]`: {"shop:index:getPrice.name is of type string, not number"},
	} {
		assert.Equal(t, want, shop.check(program), program)
	}
	assert.Len(t, shop.check("a: 1\na: 2"), 1, "a key given twice")
}
