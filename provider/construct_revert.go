package provider

import (
	"slices"
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/naming"
)

// To the AWS provider, taking a sticky input out of the program is no change. So reverting
// an edit that added `capacityType` would carry the roll on, onto the very group that the
// user wants to leave. A group's tag says which such inputs it was born with.

const rollOnVersionChange = "rollOnVersionChange"

// declared lists the inputs that the program sets, of those whose removal shows no diff.
func (c *component) declared() (paths []string) {
	for _, input := range slices.Concat(naming.Replacing(), naming.Versions()) {
		if input.Sticky && !at(c.inputs, input.Path).IsNull() {
			paths = append(paths, input.Path)
		}
	}
	if plain(c.inputs.Get(rollOnVersionChange)) == true {
		paths = append(paths, rollOnVersionChange)
	}
	return paths
}

// takenBack reports whether the program has dropped an input of a group that is still taking over.
func (c *component) takenBack(path string) bool {
	return c.takingOver() && slices.Contains(strings.Fields(c.live.Tags[lineage.DeclaredTag]), path) &&
		!slices.Contains(c.declared(), path) && !covers(c.req.GetIgnoreChanges(), path)
}

// takingOver reports whether an older group still stands. One whose creation was interrupted is a newer one.
func (c *component) takingOver() bool {
	return c.live != nil &&
		slices.ContainsFunc(c.family.Besides(c.live.GroupRef), func(g cloud.Group) bool { return g.Tags[lineage.ReplacesTag] != c.live.ARN })
}
