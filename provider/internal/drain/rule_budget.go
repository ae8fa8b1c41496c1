package drain

import (
	"fmt"
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// budgetRule sends an eviction when the pod's budget would allow it, and now and then when not.
func budgetRule(v *view, move Move) verdict {
	p, last := move.Pod, v.memory.moves[move.Pod.UID]
	declined := last != nil && last.declined && move.How == Evict
	var send bool
	var reason string
	switch {
	case v.memory.mayGo(p):
		// Its first request was paid for, and the API server holds the budget itself. But it knows nothing of drain.settle.
		send = true
		if len(move.budgets) > 0 && p.Serving() {
			settling := v.settlingUnder(move.budgets[0])
			send = settling == 0 || settling < move.budgets[0].Allowed
		}
	case len(move.budgets) == 0:
		// A budget that the watch has not shown us may still refuse. One that has let go, as after a handover, will not.
		send = true
		if declined && last.version == "" {
			send, reason = v.due(last.retryAt), last.err.Error()
		}
	case p.Serving():
		move.cost, reason = 1, v.budgetRefusal(move)
		send = reason == "" || v.worthProbing(move, last)
	case declined && (v.isDeadlocked(move) || v.servedNobody(p)):
		move, send = Move{Pod: p, How: Delete}, true
	case declined:
		// The rules for an unready pod are the API server's to apply, so we ask whenever the budget changes.
		send, reason = move.budgets[0].ResourceVersion != last.version || v.due(last.retryAt), describeBudgets(move.budgets)
		if len(move.budgets) == 1 {
			reason += "; the pod is not Ready, and `unhealthyPodEvictionPolicy: AlwaysAllow` would let it go"
		}
	default:
		send = true
	}
	move.probe = reason != ""
	return verdict{wait: !send, cause: report.Budget, reason: reason, instead: &move}
}

// isDeadlocked reports whether a pod that broke during the roll would be kept by the Eviction API for ever: under a budget
// that needs no pod healthy (one replica and `maxUnavailable: 1`), or under any, on the very nodes that broke it.
func (v *view) isDeadlocked(move Move) bool {
	b, t := move.budgets[0], v.tally(move.Pod.Workload)
	needsNone := b.Needed == 0 && b.Expected > 0 && t.ready < t.best
	return len(move.budgets) == 1 && (needsNone || v.rescues(move.Pod.Node))
}

// budgetRefusal says why the pod's budget would refuse an eviction, if it would.
func (v *view) budgetRefusal(move Move) string {
	b := move.budgets[0]
	left := b.Allowed - v.memory.spent(b) - v.spent[b] - v.settlingUnder(b)
	if len(move.budgets) == 1 && left > 0 {
		return ""
	}
	return describeBudgets(move.budgets)
}

// settlingUnder counts the replacements that a budget takes for healthy, and availableRule does not yet.
func (v *view) settlingUnder(b *snapshot.Budget) int {
	if v.unsettled == nil {
		v.unsettled = map[*snapshot.Budget]int{}
		for w := range v.promised {
			for _, p := range v.tally(w).settling {
				for _, covering := range v.cluster.BudgetsOf(p) {
					v.unsettled[covering]++
				}
			}
		}
	}
	return v.unsettled[b]
}

// worthProbing reports whether to send an eviction that the budget will refuse.
// Some operators keep a budget at zero, and move the pod when they see the request.
func (v *view) worthProbing(move Move, last *attempt) bool {
	b := move.budgets[0]
	t := v.tally(move.Pod.Workload)
	if t.ready < t.best || isCatchingUp(b, t) || v.spent[b]+v.settlingUnder(b) > 0 {
		return false // it is about to allow one
	}
	if s := v.memory.spending[b.UID]; s != nil && !v.due(s.askedAt.Add(probeInterval)) {
		return false
	}
	return last == nil || v.due(last.retryAt)
}

// isCatchingUp reports whether a budget's status has yet to count a pod that is Ready.
func isCatchingUp(b *snapshot.Budget, t *tally) bool {
	return b.Uncounted || b.Healthy < min(b.Expected, t.ready)
}

func describeBudgets(budgets []*snapshot.Budget) string {
	if len(budgets) == 1 {
		b := budgets[0]
		if b.SyncFailure != "" {
			return fmt.Sprintf("PodDisruptionBudget %s allows no disruption, because Kubernetes cannot work it out (SyncFailed: %s); "+
				"give it a whole number as minAvailable, or give its pods' controller a scale subresource", snapshot.Key(b), b.SyncFailure)
		}
		return fmt.Sprintf("PodDisruptionBudget %s allows no disruption (needs %d healthy, has %d)", snapshot.Key(b), b.Needed, b.Healthy)
	}
	names := make([]string, len(budgets))
	for i, b := range budgets {
		names[i] = snapshot.Key(b)
	}
	return "PodDisruptionBudgets " + strings.Join(names, " and ") + " overlap, and Kubernetes evicts no pod that has more than one"
}

// sharedBudgetRule keeps the floor of a budget that covers several workloads. Its controller counts only those that have
// a pod, so for the moment in which one has none, it would let another's go as well.
func sharedBudgetRule(v *view, move Move) verdict {
	p := move.Pod
	if len(move.budgets) != 1 || !p.Serving() || p.Surged {
		return verdict{}
	}
	b, own := move.budgets[0], v.tallyFor(p)
	pods, othersDown := own.best, 0
	for w := range v.memory.covered[b.UID] {
		if t := v.tally(w); w != p.Workload {
			pods, othersDown = pods+t.best, othersDown+max(0, t.best-t.ready-t.surged)
		}
	}
	if othersDown > 0 && othersDown+max(0, own.best-own.ready-own.surged) >= b.Spares(max(pods, b.Expected)) {
		return wait(report.Budget, "PodDisruptionBudget "+snapshot.Key(b)+" allows no disruption until the other workloads under it are whole")
	}
	return verdict{}
}
