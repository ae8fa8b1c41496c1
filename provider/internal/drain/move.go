package drain

import (
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// podsToMove splits a node's movable pods into those that its turn waits for,
// and those that it will leave behind.
func (v *view) podsToMove(n *snapshot.Node) (pods []*snapshot.Pod, left []report.Blocker) {
	for _, p := range snapshot.ByName(n.Pods) {
		if !p.Movable() {
			continue
		}
		if reason := v.exempt(p); reason != "" {
			left = append(left, report.Blocker{Subject: p.String(), Node: n.Name, Reason: reason, Pod: p.UID})
		} else {
			pods = append(pods, p)
		}
	}
	return pods, left
}

// overruled asks this roll's own setting too, because another group's roll shares the memory.
func (v *view) overruled(cause report.Cause, w snapshot.Workload) bool {
	return v.roll.Force && v.memory.overruled[override{cause: cause, workload: w.String()}]
}

// move asks a pod to go if every rule allows it, and otherwise says which does not.
func (d *decision) move(p *snapshot.Pod) {
	if d.moving[p] || d.admission.finishesOnly && !d.isOnItsWay(p) {
		return
	}
	if d.surgeLapsed(p) {
		d.plan.lapsed, d.recheck, d.moving[p] = append(d.plan.lapsed, p), d.now, true
		return
	}
	if !d.hooksLetGo(p) {
		return
	}
	r := d.consider(p)
	move := r.move
	move.Rescues = d.needsRescue(p)
	d.heed(r)
	d.noteRuling(p, r)
	if r.reason != "" {
		d.block(podBlocker(p, r.cause, r.reason))
	}
	if r.wait || !d.takeSlot(move) {
		return
	}
	d.moving[p] = true
	if move.How != Surge && len(d.cluster.Injectors(p)) > 0 {
		d.injectorsMoving = append(d.injectorsMoving, p)
	}
	pool, pooled := d.poolOf(p)
	if pooled {
		move.pool = pool
	}
	d.plan.Moves = append(d.plan.Moves, move)
	if len(move.budgets) > 0 {
		d.spent[move.budgets[0]] += move.cost
	}
	if t := d.tally(p.Workload); !d.memory.mayGo(p) {
		t.noteAsked(p)
		if pooled {
			d.tally(pool).noteAsked(p)
		}
	}
}

func (v *view) hasBegunToMove(p *snapshot.Pod) bool {
	return p.Surged || p.Terminating() || v.memory.mayGo(p)
}

// isOnItsWay is false where all that has happened is that a request has failed. To repeat that would begin a move.
func (v *view) isOnItsWay(p *snapshot.Pod) bool {
	return p.Surged || p.Terminating() || v.memory.mayGo(p) && (!v.memory.wasRefused(p) || v.memory.moves[p.UID].inFlight)
}

// heed does what the rules have left to the decision.
func (d *decision) heed(r ruling) {
	d.plan.Warnings = append(d.plan.Warnings, r.warnings...)
	if r.question != nil {
		d.plan.Questions = append(d.plan.Questions, *r.question)
	}
	if r.place != nil {
		d.hostnames.note(*r.place)
		r.place.Reserve()
	}
}

// keepsServing reports whether a pod serves, and nothing has asked it to go.
func (v *view) keepsServing(p *snapshot.Pod) bool {
	return p.Serving() && !v.memory.mayGo(p) && !v.moving[p]
}

// comesBackElsewhere reports whether a move would do anything to a pod, and its controller would replace it.
func comesBackElsewhere(p *snapshot.Pod) bool { return p.Movable() && p.Replaced() && !p.Terminating() }

func podBlocker(p *snapshot.Pod, cause report.Cause, reason string) report.Blocker {
	b := report.Blocker{
		Subject: p.String(), Node: p.NodeName, Cause: cause, Reason: reason, Workload: p.Workload.String(), Pod: p.UID, Certain: isCertain(p, cause),
	}
	if cause == report.Held || cause == report.LocalData || cause == report.Inadmissible {
		b.Accept = p.Namespace + "/" + lastingName(p)
	}
	return b
}

// isCertain reports whether neither time nor a budget can end what keeps a pod. Time may end any that an operator ends when its work is done.
func isCertain(p *snapshot.Pod, cause report.Cause) bool {
	switch cause {
	case report.Misfit, report.Inadmissible, report.SurgeRefused, report.Webhook:
		return true
	case report.Bare, report.LocalData:
		return !p.RunsToEnd
	case report.Held:
		_, until := whyWaitedFor(p, p.Started)
		return p.Workload.Watched() && until.IsZero() && p.FailingSince.IsZero()
	}
	return false
}

func workloadBlocker(w snapshot.Workload, cause report.Cause, reason string) report.Blocker {
	return report.Blocker{Subject: w.String(), Cause: cause, Reason: reason, Workload: w.String()}
}
