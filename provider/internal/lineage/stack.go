package lineage

import (
	"crypto/rand"
	"slices"
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// A destroy shows a provider nothing of its stack. So each Drain stores what it knew of the others, and
// the owner ids that a stack makes begin alike, which tells the components that came later.

// stackPrefix is how many characters of an owner id its stack's others share.
const stackPrefix = 10

// Stack is the components that a run knows of. As JSON it is one of the Drain's inputs.
type Stack struct {
	Owners []string `json:"owners,omitempty"`
	// Groups holds the ARNs of their groups. One that was adopted has no owner's tag.
	Groups []string `json:"groups,omitempty"`
}

// With returns the stack with a component in it. Either may be empty.
func (s Stack) With(owner, groupARN string) Stack {
	with := func(set []string, item string) []string {
		i, found := slices.BinarySearch(set, item)
		if found || item == "" {
			return set
		}
		return slices.Insert(slices.Clone(set), i, item)
	}
	return Stack{with(s.Owners, owner), with(s.Groups, groupARN)}
}

// NewOwner returns the id for a new component.
func (s Stack) NewOwner() string {
	id := strings.ToLower(rand.Text())
	if len(s.Owners) > 0 && len(s.Owners[0]) > stackPrefix {
		return s.Owners[0][:stackPrefix] + id[stackPrefix:]
	}
	return id
}

// Includes reports whether a group belongs to the stack of an owner.
func (s Stack) Includes(owner string, g cloud.Group) bool {
	theirs := g.Tags[OwnerTag]
	if len(theirs) <= stackPrefix {
		return slices.Contains(s.Groups, g.ARN)
	}
	return slices.ContainsFunc(s.With(owner, "").Owners, func(ours string) bool { return strings.HasPrefix(ours, theirs[:stackPrefix]) })
}
