package drain

import (
	"fmt"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// budget is a PodDisruptionBudget.
type budget struct {
	metav1.ObjectMeta
	anchor                             anchor
	selector                           labels.Selector
	allowed, needed, healthy, expected int
	// uncounted is true while the budget's controller has yet to see an eviction.
	uncounted bool
}

// anchor is one label that every pod under a budget has, or only the namespace if there is no such label.
type anchor struct{ namespace, label, value string }

func newBudget(b *policyv1.PodDisruptionBudget) *budget {
	selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
	if err != nil {
		selector = labels.Nothing() // as the API server reads it
	}
	result := &budget{
		ObjectMeta: identity(b), selector: selector,
		needed: int(b.Status.DesiredHealthy), healthy: int(b.Status.CurrentHealthy), expected: int(b.Status.ExpectedPods),
		uncounted: len(b.Status.DisruptedPods) > 0,
	}
	result.anchor.namespace = b.Namespace
	if b.Spec.Selector != nil {
		for label, value := range b.Spec.Selector.MatchLabels {
			result.anchor.label, result.anchor.value = label, value
		}
	}
	if b.Status.ObservedGeneration >= b.Generation {
		result.allowed = int(b.Status.DisruptionsAllowed)
	}
	return result
}

// askBudget sends an eviction when the pod's budget would allow it, and now and then when not.
func (d *decision) askBudget(move *Move, a *attempt) verdict {
	declined := a != nil && a.declined && move.How == Evict
	result := verdict{move: move, cause: Budget}
	var send bool
	switch {
	case d.memory.claimed(move.Pod):
		// Its first request was paid for, and the API server holds the budget itself. But it knows nothing of drain.settle.
		if send = true; len(move.budgets) > 0 && move.Pod.serving() {
			settling := d.settling(move.budgets[0])
			send = settling == 0 || settling < move.budgets[0].allowed
		}
	case len(move.budgets) == 0:
		if send = !declined || d.due(a.retryAt); declined {
			result.reason = a.err.Error() // a budget that the watch has not shown us
		}
	case move.Pod.serving():
		move.cost, result.reason = 1, d.overBudget(move)
		send = result.reason == "" || d.worthKnocking(move, a)
	case declined && d.isDeadlocked(move):
		return verdict{move: &Move{Pod: move.Pod, How: Delete}}
	case declined:
		// The rules for an unready pod are the API server's to apply, so we ask whenever the budget changes.
		send, result.reason = move.budgets[0].ResourceVersion != a.version || d.due(a.retryAt), describeBudgets(move.budgets)
		if len(move.budgets) == 1 {
			result.reason += "; the pod is not Ready, and `unhealthyPodEvictionPolicy: AlwaysAllow` would let it go"
		}
	default:
		send = true
	}
	if move.knock = result.reason != ""; !send {
		result.move = nil
	}
	return result
}

// isDeadlocked reports whether a pod that broke during the roll is under a budget that needs no
// pod healthy: one replica and `maxUnavailable: 1`. The Eviction API would keep it for ever.
func (d *decision) isDeadlocked(move *Move) bool {
	b, t := move.budgets[0], d.tally(move.Pod.workload)
	return len(move.budgets) == 1 && b.needed == 0 && b.expected > 0 && t.ready < t.target
}

// overBudget says why the pod's budget would refuse an eviction, if it would.
func (d *decision) overBudget(move *Move) string {
	b := move.budgets[0]
	left := b.allowed - d.memory.spent(b) - d.spent[b] - d.settling(b)
	if len(move.budgets) == 1 && left > 0 {
		return ""
	}
	return describeBudgets(move.budgets)
}

// settling counts the replacements that a budget takes for healthy, and drain.settle does not yet.
func (d *decision) settling(b *budget) int {
	if d.unsettled == nil {
		d.unsettled = map[*budget]int{}
		for w := range d.promised {
			for _, p := range d.tally(w).settling {
				for _, covering := range d.cluster.budgetsOf(p) {
					d.unsettled[covering]++
				}
			}
		}
	}
	return d.unsettled[b]
}

// worthKnocking reports whether to send an eviction that the budget will refuse.
// Some operators keep a budget at zero, and move the pod when they see the request.
func (d *decision) worthKnocking(move *Move, a *attempt) bool {
	b := move.budgets[0]
	t := d.tally(move.Pod.workload)
	catchingUp := b.uncounted || b.healthy < min(b.expected, t.ready)
	if t.ready < t.target || catchingUp || d.spent[b]+d.settling(b) > 0 {
		return false // it is about to allow one
	}
	if s := d.memory.spending[b.UID]; s != nil && !d.due(s.askedAt.Add(knockInterval)) {
		return false
	}
	return a == nil || d.due(a.retryAt)
}

func describeBudgets(budgets []*budget) string {
	if len(budgets) == 1 {
		b := budgets[0]
		return fmt.Sprintf("PodDisruptionBudget %s allows no disruption (needs %d healthy, has %d)", key(b), b.needed, b.healthy)
	}
	names := make([]string, len(budgets))
	for i, b := range budgets {
		names[i] = key(b)
	}
	return "PodDisruptionBudgets " + strings.Join(names, " and ") + " overlap, and Kubernetes evicts no pod that has more than one"
}
