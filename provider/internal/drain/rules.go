package drain

import (
	"fmt"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// verdict is what the rules make of one pod. It may hold both a move and a reason:
// a request that is expected to fail is still worth sending now and then.
type verdict struct {
	move   *Move
	cause  Cause
	reason string
}

func blocked(cause Cause, reason string) verdict { return verdict{cause: cause, reason: reason} }

// consider says whether to send a request about a pod now. A repeat passes the same rules as the first.
func (d *decision) consider(p *Pod) verdict {
	a, w := d.memory.moves[p.UID], p.workload
	move := &Move{Pod: p, budgets: d.cluster.budgetsOf(p)}
	if d.overruled(Budget, w) || d.overruled(Refused, w) {
		move = &Move{Pod: p, How: Delete}
	}
	switch {
	case !p.terminating() && a != nil && a.inFlight && a.knock && len(move.budgets) > 0:
		return blocked(Budget, describeBudgets(move.budgets))
	case p.terminating() || d.memory.claimed(p) && a.err == nil:
		return blocked(Terminating, "it is still terminating")
	case !d.memory.claimed(p):
		return d.applyRules(move, a)
	}
	result := d.applyRules(move, a)
	if result.reason == "" {
		result.cause, result.reason = Refused, "the request to move it failed: "+a.err.Error()
	}
	if newlyForced := move.How == Delete && a.how != Delete; a.inFlight || !newlyForced && !d.due(a.retryAt) {
		result.move = nil
	}
	return result
}

func (d *decision) applyRules(move *Move, a *attempt) verdict {
	p, w := move.Pod, move.Pod.workload
	if cause, reason := d.mayStillRun(p); reason != "" && !d.overruled(cause, w) {
		return blocked(cause, reason)
	}
	if cause, reason := d.objection(p); reason != "" && !d.overruled(cause, w) {
		return blocked(cause, reason)
	}
	if d.keepsComingBack(p) {
		return blocked(Returning, comesBack(w)+"; "+d.cannotBeLeft(p))
	}
	if p.serving() && d.roll.Surge && d.canSurge(p) && !d.overruled(Replacement, w) {
		move = &Move{Pod: p, How: Surge}
	}
	if reason := d.belowFloor(move); reason != "" && !d.overruled(Replacement, w) {
		if t := d.tally(w); t.asked > 0 && !t.down() {
			return verdict{} // the sibling that was asked first has the real reason
		}
		return blocked(Replacement, reason)
	}
	result := d.askBudget(move, a)
	if result.move != nil && d.needsRoom(p) && !d.roomFor(p).take(p) {
		if misfit := d.misfit(p); !d.overruled(misfit.cause, w) {
			return misfit
		}
	}
	return result
}

// objection is what the pod itself has against being evicted.
func (d *decision) objection(p *Pod) (Cause, string) {
	if reason, until := d.hold(p); reason != "" {
		d.due(until)
		return Held, fmt.Sprintf("%s (to evict it, set drain.evictHeldPods: [%q])", reason, p.workload.Namespace+"/"+p.workload.Name)
	}
	if p.bare() && !d.roll.EvictBarePods {
		return Bare, "it has no controller, so it would not come back (drain.evictBarePods lets it go)"
	}
	return 0, ""
}

// hold is the pod's own, unless drain.evictHeldPods names its workload.
func (d *decision) hold(p *Pod) (reason string, until time.Time) {
	for _, glob := range d.roll.EvictHeldPods {
		if released, _ := path.Match(glob, p.workload.Namespace+"/"+p.workload.Name); released { // the input was checked
			return "", time.Time{}
		}
	}
	return p.hold(d.now)
}

// brokenAllAlong reports whether a pod is not Ready, and its workload no worse off than it began.
func (d *decision) brokenAllAlong(p *Pod) bool {
	t := d.tally(p.workload)
	return p.replaced() && !p.serving() && t.ready >= t.target
}

// needsRoom is true even of a broken pod if its data would go with its node.
func (d *decision) needsRoom(p *Pod) bool {
	return p.replaced() && !p.surged && (!d.brokenAllAlong(p) && !p.host.unreachable || d.cluster.localVolume(p) != nil)
}

// roomFor does not count twice a pod whose first request has already been given room.
func (d *decision) roomFor(p *Pod) *room {
	if d.memory.claimed(p) {
		return d.untakenRoom()
	}
	return d.room()
}

// belowFloor says why the pod's workload cannot spare it now, if it cannot.
func (d *decision) belowFloor(move *Move) string {
	p, w, t := move.Pod, move.Pod.workload, d.tally(move.Pod.workload)
	if d.memory.claimed(p) {
		t = t.beforeAsking(p)
	}
	var spare bool
	switch {
	case !p.replaced(), p.host.unreachable: // the workload does not have it to lose
		return ""
	case w.Kind == kindStatefulSet && len(t.going) > 0:
		return w.String() + " moves one pod at a time, and " + t.going[0].Name + " has yet to leave " + t.going[0].node
	case !p.serving():
		// It may be about to recover, as when a database that it needs has just moved.
		spare = t.target-t.ready-t.refused-t.ailing-d.missingBehind(p) < t.step
	case p.surged && d.roll.Surge:
		if t.ready+t.surged <= t.target {
			return "drain.surge keeps it until its replacement is Ready: " + t.shortfall()
		}
		spare = true
	case len(move.budgets) > 0 && w.Kind != kindStatefulSet:
		spare = true // the budget is the floor
	case p.surged:
		spare = t.ready+t.surged > t.target-t.step
	default:
		spare = t.ready > t.target-t.step
	}
	if !spare {
		return w.String() + " can spare no more: " + t.shortfall()
	}
	return d.outOfOrder(p)
}

// canSurge is false where two copies of the pod must not, or cannot, run at once.
func (d *decision) canSurge(p *Pod) bool {
	owner := d.cluster.controllers[p.workload]
	exclusive := func(name string) bool {
		claim := d.cluster.claims[name]
		return claim == nil || !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) &&
			!slices.Contains(claim.Spec.AccessModes, corev1.ReadOnlyMany)
	}
	return owner != nil && owner.canSurge && !p.surged && !p.shunsSiblings && !slices.ContainsFunc(p.claims, exclusive)
}

func (d *decision) misfit(p *Pod) verdict {
	if d.roll.Goal == Teardown {
		if n := d.startingNodeFor(p); n != nil {
			return d.awaitStart(n)
		}
	}
	cause, reason := d.roomFor(p).explain(p)
	if owner := d.cluster.controllers[p.workload]; owner != nil && owner.rollingOut {
		cause = Room // the rollout may yet replace this pod with one that fits
	}
	return blocked(cause, reason)
}
