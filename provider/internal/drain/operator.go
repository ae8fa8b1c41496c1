package drain

import (
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// How many pods an operator wants, only its pods tell.

// operatorDelay is how long an operator may take to replace a pod that it may have ended itself.
const operatorDelay = 5 * time.Minute

// awaitsOperator reports whether a missing pod may be one that its operator has yet to make.
func (v *view) awaitsOperator(w snapshot.Workload, t *tally) bool {
	began, promised := v.promisedAt[w]
	if !promised && !v.memory.rescued[w] && v.memory.strayTries[w] == 0 { // those two move without a turn
		return false
	}
	return promised && v.owesReplacement(w, t, began) || !v.due(began.Add(operatorDelay)) || !v.due(v.memory.goingAt[w].Add(operatorDelay))
}

// owesReplacement reports whether an operator has made no pod since the last was moved. No wait makes that a wish for fewer,
// or a slow operator would lose them all. With no pod left, there is no floor to keep, and the owner has most likely gone.
func (v *view) owesReplacement(w snapshot.Workload, t *tally, began time.Time) bool {
	lastMove, moved := v.memory.lastMove[w]
	for _, p := range v.cluster.PodsOf(w) {
		// Of an earlier run's move only the turn tells. A pool's new pod may be for another member, and its budget would not notice.
		if moved && p.Seen > lastMove || !moved && w.Kind != snapshot.KindBudget && p.CreationTimestamp.After(began.Add(-clockSlack)) {
			return false
		}
		for _, b := range v.cluster.BudgetsCovering(p) {
			if w.Kind != snapshot.KindBudget && b.AsksOwners() && b.Expected > 0 && b.Expected <= t.live() {
				return false // its owner says that it wants no more
			}
		}
	}
	return t.live() > 0
}
