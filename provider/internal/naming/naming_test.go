package naming

import (
	"flag"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func TestPrefix(t *testing.T) {
	for stem, want := range map[string]string{
		"workers":                              "workers-0a1b2c3d-",
		"production-general-purpose-workers-0": "production-general-orkers-0-0a1b2c3d-",
		"workers-":                             "workers-0a1b2c3d-",
		"_team.shop/gpu pool":                  "team-shop-gpu-pool-0a1b2c3d-",
		"ノード":                                  "nodes-0a1b2c3d-",
		strings.Repeat("x", 80):                strings.Repeat("x", 27) + "-0a1b2c3d-",
	} {
		assert.Equal(t, want, Prefix(stem, "0a1b2c3d"))
	}
}

func TestAnyStemGivesAPrefixThatEKSAndTheProviderAccept(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prefix := Prefix(rapid.String().Draw(t, "stem"), Hash(nil))
		assert.Regexp(t, `^[0-9A-Za-z][0-9A-Za-z_-]{0,36}$`, prefix)
	})
}

func TestCanonical(t *testing.T) {
	list, set := Input{}, Input{Set: true}
	assert.Equal(t, set.Canonical([]any{"a", "b"}), set.Canonical([]any{"b", "a", "b"}))
	assert.NotEqual(t, list.Canonical([]any{"a", "b"}), list.Canonical([]any{"b", "a"}))
	assert.NotEqual(t, list.Canonical([]any{"a", "b"}), list.Canonical([]any{"a,b"}))
	for _, empty := range []any{nil, "", []any{}} {
		assert.Empty(t, list.Canonical(empty))
	}
}
