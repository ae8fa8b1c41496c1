package provider

import (
	"slices"
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/naming"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
)

// To the AWS provider, taking a sticky input out of the program is no change. So reverting
// an edit that added `capacityType` would carry the roll on, onto the very group that the
// user wants to leave. A group's tag says which such inputs it was born with.

const rollOnVersionChange = "rollOnVersionChange"

// declared lists the inputs that the program sets, of those whose removal shows no diff.
func (c *component) declared() (paths []string) {
	for _, input := range slices.Concat(naming.Replacing, naming.Versions) {
		if input.Sticky && !at(c.inputs, input.Path).IsNull() {
			paths = append(paths, input.Path)
		}
	}
	if plain(c.inputs.Get(rollOnVersionChange)) == true {
		paths = append(paths, rollOnVersionChange)
	}
	return paths
}

// takenBack reports whether the roll under way added an input that the program has dropped again.
func (c *component) takenBack(path string) bool {
	bornWith := func(g cloud.Group) bool { return slices.Contains(strings.Fields(g.Tags[roll.DeclaredTag]), path) }
	if c.live == nil || !bornWith(*c.live) || slices.Contains(c.declared(), path) || covers(c.req.GetIgnoreChanges(), path) {
		return false
	}
	return slices.ContainsFunc(c.family.Besides(c.live.GroupRef), func(g cloud.Group) bool { return !bornWith(g) })
}
