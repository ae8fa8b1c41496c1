package drain

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// podsToMove splits a node's movable pods into those that its turn waits for,
// and those that it will leave behind.
func (d *decision) podsToMove(n *Node) (pods []*Pod, left []Blocker) {
	for _, p := range byName(n.pods) {
		if !p.movable() {
			continue
		}
		if reason := d.excuse(p); reason != "" {
			left = append(left, Blocker{Subject: p.String(), Node: n.name, Reason: reason})
		} else {
			pods = append(pods, p)
		}
	}
	return pods, left
}

// excuse says why a node need not wait for a pod, if it need not.
func (d *decision) excuse(p *Pod) string {
	m := d.memory
	a := m.moves[p.UID]
	switch {
	case d.cluster.nodes[p.node].unreachable && (p.terminating() || a != nil && !a.inFlight && a.how != Surge):
		return "its node is unreachable"
	case p.terminating() && m.writtenOff[p.workload]:
		return "drain.force does not wait for it to terminate"
	case p.terminating():
		return ""
	case a == nil && m.returns[p.workload] >= maxReturns && m.cameBack(d.cluster, p):
		return p.workload.String() + " tolerates the cordon, and its pods keep coming back"
	case d.roll.Goal != Teardown || m.claimed(p):
		return ""
	}
	if _, reason := d.objection(p); reason != "" {
		return reason
	}
	if space := d.untakenRoom(); !p.surged && !space.take(p) {
		_, reason := space.explain(p)
		return reason
	}
	return ""
}

// givenUpOn reports whether there is no point in waiting for a workload's replacements.
func (d *decision) givenUpOn(w Workload) bool {
	if d.roll.Goal == Teardown {
		pending := d.tally(w).unscheduled()
		return pending != nil && !d.untakenRoom().take(pending)
	}
	return d.memory.writtenOff[w]
}

// move asks a pod to go if every rule allows it, and otherwise says which does not.
func (d *decision) move(p *Pod) {
	if d.moving[p] {
		return
	}
	move, cause, reason := d.consider(p)
	if reason != "" {
		d.block(Blocker{Subject: p.String(), Node: p.node, Cause: cause, Reason: reason, workload: p.workload})
	}
	if move == nil {
		return
	}
	d.moving[p] = true
	d.plan.Moves = append(d.plan.Moves, *move)
	if len(move.budgets) > 0 {
		d.spent[move.budgets[0]] += move.cost
	}
	if t := d.tally(p.workload); !d.memory.claimed(p) {
		t.going++
		switch {
		case !d.cluster.serving(p):
		case p.surged:
			t.surged--
		default:
			t.ready--
		}
	}
}

// consider applies the rules to one pod. It may return both a move and a reason:
// a request that is expected to fail is still worth sending now and then.
func (d *decision) consider(p *Pod) (*Move, Cause, string) {
	a, forced := d.memory.moves[p.UID], d.memory.forced[p.workload]
	move := &Move{Pod: p, budgets: d.cluster.budgetsOf(p)}
	if forced {
		move = &Move{Pod: p, How: Delete}
	}
	switch {
	case p.terminating() || d.memory.claimed(p) && a.err == nil:
		return nil, Terminating, "it is still terminating"
	case d.memory.claimed(p):
		return d.retry(move, a)
	case d.memory.writtenOff[p.workload] || d.cluster.nodes[p.node].unreachable:
		return move, 0, ""
	}
	if cause, reason := d.objection(p); reason != "" && !forced {
		return nil, cause, reason
	}
	if !d.cluster.serving(p) {
		return d.considerUnready(move, a)
	}
	if d.roll.Surge && !forced && d.canSurge(p) {
		move = &Move{Pod: p, How: Surge}
	}
	if t := d.tally(p.workload); p.replaced() && !t.canSpare(move) {
		return nil, Replacement, p.workload.String() + " can spare no more: " + t.shortfall()
	}
	cause, reason := Budget, ""
	if len(move.budgets) > 0 {
		move.cost = 1
		if reason = d.overBudget(move); reason != "" && !d.worthKnocking(move, a) {
			return nil, cause, reason
		}
	} else if a != nil && a.declined && move.How == Evict && !d.due(a.retryAt) {
		return nil, Budget, a.err.Error() // a budget that the watch has not shown us
	}
	if p.replaced() && !p.surged && !d.room().take(p) {
		return d.misfit(p)
	}
	return move, cause, reason
}

// objection is what the pod itself has against being evicted.
func (d *decision) objection(p *Pod) (Cause, string) {
	if reason, until := p.hold(d.now); reason != "" {
		d.due(until)
		return Held, reason
	}
	if p.bare() && !d.roll.EvictBarePods {
		return Bare, "it has no controller, so it would not come back (drain.evictBarePods lets it go)"
	}
	return 0, ""
}

// retry repeats a request that failed. The pod has held its place in the step meanwhile.
func (d *decision) retry(move *Move, a *attempt) (*Move, Cause, string) {
	cause, reason := Refused, "the request to move it failed: "+a.err.Error()
	if a.inFlight && len(move.budgets) > 0 && isDecline(a.err, move) {
		cause, reason = Budget, describeBudgets(move.budgets)
	}
	if a.inFlight || (move.How != Delete || a.how == Delete) && !d.due(a.retryAt) {
		return nil, cause, reason
	}
	if a.how == Surge && move.How != Delete {
		move = &Move{Pod: move.Pod, How: Surge}
	}
	return move, cause, reason
}

// considerUnready evicts a pod that serves nothing. Only its budget can object,
// and the API server is the judge of that.
func (d *decision) considerUnready(move *Move, a *attempt) (*Move, Cause, string) {
	w := move.Pod.workload
	if w.Kind == kindStatefulSet && d.tally(w).going > 0 {
		return nil, Replacement, w.String() + " moves one pod at a time"
	}
	if a == nil || !a.declined || len(move.budgets) == 0 && move.How == Delete {
		return move, 0, ""
	}
	reason := a.err.Error()
	changed := false
	if len(move.budgets) > 0 {
		reason = describeBudgets(move.budgets)
		changed = move.budgets[0].ResourceVersion != a.version
	}
	if len(move.budgets) == 1 {
		reason += "; the pod is not Ready, and `unhealthyPodEvictionPolicy: AlwaysAllow` would let it go"
	}
	if !changed && !d.due(a.retryAt) {
		move = nil
	}
	return move, Budget, reason
}

// canSpare applies the floor of a workload that no budget speaks for.
func (t *tally) canSpare(move *Move) bool {
	switch {
	case move.Pod.surged:
		return t.ready+t.surged > t.target
	case len(move.budgets) > 0 && move.Pod.workload.Kind != kindStatefulSet:
		return true
	default:
		return t.ready > t.target-t.step
	}
}

// overBudget says why the pod's budget would refuse an eviction, if it would.
func (d *decision) overBudget(move *Move) string {
	b := move.budgets[0]
	// The budget counts a replacement as soon as it is Ready. We wait for it to settle.
	left := b.allowed - d.memory.spent(b) - d.spent[b] - d.tally(move.Pod.workload).settling
	if len(move.budgets) == 1 && left > 0 {
		return ""
	}
	reason := describeBudgets(move.budgets)
	if t := d.tally(move.Pod.workload); len(t.unready) > 0 && t.ready < t.target {
		reason += "; " + move.Pod.workload.String() + " is waiting: " + t.shortfall()
	}
	return reason
}

// worthKnocking reports whether to send an eviction that the budget will refuse.
// Some operators keep a budget at zero, and move the pod when they see the request.
func (d *decision) worthKnocking(move *Move, a *attempt) bool {
	b := move.budgets[0]
	if t := d.tally(move.Pod.workload); t.ready < t.target || d.spent[b] > 0 {
		return false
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

// canSurge is false where two copies of the pod must not, or cannot, run at once.
func (d *decision) canSurge(p *Pod) bool {
	owner := d.cluster.controllers[p.workload]
	exclusive := func(name string) bool {
		claim := d.cluster.claims[name]
		return claim == nil || !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) &&
			!slices.Contains(claim.Spec.AccessModes, corev1.ReadOnlyMany)
	}
	return owner != nil && owner.canSurge && !p.surged && !slices.ContainsFunc(p.claims, exclusive)
}

func (d *decision) misfit(p *Pod) (*Move, Cause, string) {
	cause, reason := d.room().explain(p)
	if owner := d.cluster.controllers[p.workload]; owner != nil && owner.rollingOut {
		cause = Room // the rollout may yet replace this pod with one that fits
	}
	return nil, cause, reason
}

// room is the free space, less what the replacements already on their way will need.
func (d *decision) room() *room {
	if d.space != nil {
		return d.space
	}
	d.space = newRoom(d.cluster, d.roll)
	for _, w := range sortedWorkloads(d.promised) {
		t := d.tally(w)
		missing := t.target - t.live()
		for _, p := range t.unready {
			if p.node == "" {
				missing++
			}
		}
		if missing > 0 && len(d.cluster.workloads[w]) > 0 {
			like := byName(d.cluster.workloads[w])[0]
			for range missing {
				d.space.take(like)
			}
		}
	}
	return d.space
}

func (d *decision) untakenRoom() *room { return newRoom(d.cluster, d.roll) }
