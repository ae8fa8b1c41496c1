package drain

import (
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// podsToMove splits a node's movable pods into those that its turn waits for,
// and those that it will leave behind.
func (d *decision) podsToMove(n *snapshot.Node) (pods []*snapshot.Pod, left []report.Blocker) {
	for _, p := range snapshot.ByName(n.Pods) {
		if !p.Movable() {
			continue
		}
		if reason := d.exempt(p); reason != "" {
			left = append(left, report.Blocker{Subject: p.String(), Node: n.Name, Reason: reason})
		} else {
			pods = append(pods, p)
		}
	}
	return pods, left
}

// overruled asks this roll's own setting too, because another group's roll shares the memory.
func (d *decision) overruled(cause report.Cause, w snapshot.Workload) bool {
	return d.roll.Force && d.memory.overruled[override{cause: cause, workload: w.String()}]
}

// move asks a pod to go if every rule allows it, and otherwise says which does not.
func (d *decision) move(p *snapshot.Pod) {
	if d.moving[p] {
		return
	}
	move, v := d.consider(p)
	if v.reason != "" {
		d.block(report.Blocker{Subject: p.String(), Node: p.NodeName, Cause: v.cause, Reason: v.reason, Workload: p.Workload.String()})
	}
	if v.wait {
		return
	}
	d.moving[p] = true
	d.plan.Moves = append(d.plan.Moves, *move)
	if len(move.budgets) > 0 {
		d.spent[move.budgets[0]] += move.cost
	}
	if t := d.tally(p.Workload); !d.memory.mayGo(p) {
		t.going = append(t.going, p)
		switch {
		case !p.Serving():
			t.unreadyOnOld--
		case p.Surged:
			t.surged--
		default:
			t.ready--
			t.asked++
		}
	}
}
