package drain

import (
	"fmt"
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// budgetRule sends an eviction when the pod's budget would allow it, and now and then when not.
type budgetRule struct{}

func (r budgetRule) judge(d *decision, move *Move) verdict {
	p, last := move.Pod, d.memory.moves[move.Pod.UID]
	declined := last != nil && last.declined && move.How == Evict
	var send bool
	var reason string
	switch {
	case d.memory.mayGo(p):
		// Its first request was paid for, and the API server holds the budget itself. But it knows nothing of drain.settle.
		send = true
		if len(move.budgets) > 0 && p.Serving() {
			settling := r.settling(d, move.budgets[0])
			send = settling == 0 || settling < move.budgets[0].Allowed
		}
	case len(move.budgets) == 0:
		// A budget that the watch has not shown us may still refuse. One that has let go, as after a handover, will not.
		send = true
		if declined && last.version == "" {
			send, reason = d.due(last.retryAt), last.err.Error()
		}
	case p.Serving():
		move.cost, reason = 1, r.refusal(d, move)
		send = reason == "" || r.worthProbing(d, move, last)
	case declined && r.isDeadlocked(d, move):
		*move, send = Move{Pod: p, How: Delete}, true
	case declined:
		// The rules for an unready pod are the API server's to apply, so we ask whenever the budget changes.
		send, reason = move.budgets[0].ResourceVersion != last.version || d.due(last.retryAt), describeBudgets(move.budgets)
		if len(move.budgets) == 1 {
			reason += "; the pod is not Ready, and `unhealthyPodEvictionPolicy: AlwaysAllow` would let it go"
		}
	default:
		send = true
	}
	move.probe = reason != ""
	return verdict{wait: !send, cause: report.Budget, reason: reason}
}

// isDeadlocked reports whether a pod that broke during the roll would be kept by the Eviction API for ever: under a budget
// that needs no pod healthy (one replica and `maxUnavailable: 1`), or under any, on the very nodes that broke it.
func (budgetRule) isDeadlocked(d *decision, move *Move) bool {
	b, t := move.budgets[0], d.tally(move.Pod.Workload)
	givenUp := d.roll.Goal == Back || d.roll.New != nil && d.roll.New.Reverts && move.Pod.Node.Group != d.roll.Old[0].Name
	return len(move.budgets) == 1 && (b.Needed == 0 && b.Expected > 0 || givenUp && d.roll.IsOld(move.Pod.Node.Group)) && t.ready < t.best
}

// refusal says why the pod's budget would refuse an eviction, if it would.
func (r budgetRule) refusal(d *decision, move *Move) string {
	b := move.budgets[0]
	left := b.Allowed - d.memory.spent(b) - d.spent[b] - r.settling(d, b)
	if len(move.budgets) == 1 && left > 0 {
		return ""
	}
	return describeBudgets(move.budgets)
}

// settling counts the replacements that a budget takes for healthy, and availableRule does not yet.
func (budgetRule) settling(d *decision, b *snapshot.Budget) int {
	if d.unsettled == nil {
		d.unsettled = map[*snapshot.Budget]int{}
		for w := range d.promised {
			for _, p := range d.tally(w).settling {
				for _, covering := range d.cluster.BudgetsOf(p) {
					d.unsettled[covering]++
				}
			}
		}
	}
	return d.unsettled[b]
}

// worthProbing reports whether to send an eviction that the budget will refuse.
// Some operators keep a budget at zero, and move the pod when they see the request.
func (r budgetRule) worthProbing(d *decision, move *Move, last *attempt) bool {
	b := move.budgets[0]
	t := d.tally(move.Pod.Workload)
	catchingUp := b.Uncounted || b.Healthy < min(b.Expected, t.ready)
	if t.ready < t.best || catchingUp || d.spent[b]+r.settling(d, b) > 0 {
		return false // it is about to allow one
	}
	if s := d.memory.spending[b.UID]; s != nil && !d.due(s.askedAt.Add(probeInterval)) {
		return false
	}
	return last == nil || d.due(last.retryAt)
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
