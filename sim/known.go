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
	return []known{{
		"a run is killed while the Drain grows a group that has shrunk, and to put the size back is then no edit (seed 203151)",
		EditLost, []string{"shrink", "grow-and-back", "kill"},
	}, {
		"one group's rollback moves a serving pod while the other's roll has left its workload short (seed 216317)",
		BelowFloor, []string{"lagging-watches", "fails-late", "remove", "aws-outage"},
	}, {
		"after an interrupted rollback with no spare node, a revert stops for a full budget in every run (seed 220877)",
		NoProgress, []string{"no-spare", "full-budget", "revert", "ctrl-c"},
	}, {
		"a destroy does not tell of a killed run's group, if the next run was interrupted before it had drained that (seed 221823)",
		Leftovers, []string{"kill", "ctrl-c", "destroy"},
	}}
}
