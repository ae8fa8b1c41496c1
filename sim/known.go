package sim

import (
	"slices"
	"strings"
)

// A known failure is a fault that has yet to be fixed. It covers a breach in any story that has all its features.
// One of them may list several, with | between, or end in *.
type known struct {
	fault    string
	breach   Breach
	features []string
}

func (k known) covers(p Plot, breach Breach) bool {
	lacks := func(choices string) bool {
		return !slices.ContainsFunc(p.Features, func(feature string) bool {
			return slices.ContainsFunc(strings.Split(choices, "|"), func(choice string) bool {
				stem, isPrefix := strings.CutSuffix(choice, "*")
				return feature == choice || isPrefix && strings.HasPrefix(feature, stem)
			})
		})
	}
	return breach == k.breach && !slices.ContainsFunc(k.features, lacks)
}

func knownFailures() []known {
	return nil
}
