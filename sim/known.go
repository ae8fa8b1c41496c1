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
	return []known{
		{"A surged pod has no owner", Ownerless, nil},
		{"An instance ends with the last logs on it", LogsLost, []string{"log-shipper"}},
		{"A single replica with maxSurge: 0 runs twice", RanTwice, []string{"no-surge"}},
		{"An ordinary pod stops a roll", NoProgress, []string{ordinaryPods}},
		{"An ordinary pod stops a roll", NeedlessStop, []string{ordinaryPods}},
		{"An operator's workload loses its quorum", BelowFloor, []string{"helpers|leaders|members|never-restarts"}},
		{"A pod that tolerates the cordon ends with its node", EndedWithPods, []string{"tolerates-cordon"}},
		{"A pod is moved that cannot come back", CannotComeBack, []string{"deleted-claim|restricted"}},
		{"A roll that is sure to stop creates its group", LateRefusal, nil},
	}
}

const ordinaryPods = "crashing-before|half-broken-daemon|slow-shutdown|stuck-job|time-zone-file|marked-autoscaler|tolerates-cordon|members"
