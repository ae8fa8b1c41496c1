package drain

import (
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// The pace is a number of slots, and a slot is for moving pods. A node in its turn that only waits is parked: it
// gives its slot up, so that the waits pass side by side, and needs one again before another of its pods moves.

// longShutdown is more than the default grace period. A pod that has longer left to end keeps no slot.
const longShutdown = 35 * time.Second

// Ramps reports whether the program leaves the pace to us. It then begins at one node, and each node that proves the new ones adds another.
func (o Options) Ramps() bool { return o.MaxUnavailable == 0 && o.MaxUnavailablePercentage == 0 }

// Pace is the most of so many nodes that drain at once.
func (r Roll) Pace(nodes int) int {
	pace := nodes / 4
	switch {
	case !r.Ramps():
		pace = max(r.MaxUnavailable, nodes*r.MaxUnavailablePercentage/100)
	case r.hasNodeHook():
		pace = 1
	case r.InWaves():
		pace = r.Limit.Extra
	}
	return max(1, min(nodes, pace))
}

func (r Roll) paceAfter(proven, nodes int) int {
	if r.Ramps() {
		return min(1+proven, r.Pace(nodes))
	}
	return r.Pace(nodes)
}

// Ramp counts the nodes whose pods have all become Ready on one successor. As JSON it is part of the state format.
type Ramp struct {
	Onto   string `json:"onto,omitempty"`
	Proven int    `json:"proven"`
}

func (v *view) proven() int {
	if ramp := v.roll.Ledger.Ramp; ramp.Onto == v.roll.newName() {
		return ramp.Proven
	}
	return 0
}

// noteProof takes in a turn that ends. That of a node with no workload proves nothing.
func (l *Ledger) noteProof(node string, turn *snapshot.Turn) {
	if !turn.Over || len(turn.Best) == 0 || node == l.lastProof {
		return
	}
	if l.Ramp.Onto != turn.Onto {
		l.Ramp = Ramp{Onto: turn.Onto}
	}
	l.Ramp.Proven++
	l.Version, l.lastProof = l.Version+1, node
}

// freeSlots counts those that no node has, or has been given by this decision.
func (d *decision) freeSlots() int {
	busy := countFunc(d.cluster.InTurn, func(n *snapshot.Node) bool { return d.roll.retires(n) && !d.isParked(n) })
	return d.roll.paceAfter(d.proven(), d.plan.OldNodes) - busy
}

func (d *decision) isParked(n *snapshot.Node) bool {
	if parked, changed := d.plan.parked[n.Name]; changed {
		return parked
	}
	return d.memory.parked[n.Name]
}

// takeSlot reports whether a move has the slot that it needs. The second half of a surge starts no pod, and needs none.
func (d *decision) takeSlot(move Move) bool {
	p := move.Pod
	if !p.Node.InTurn() || !d.isParked(p.Node) || d.hasBegunToMove(p) || move.Rescues || move.probe || d.holdsUpEveryTurn(p) {
		return true
	}
	// A node whose turn is about to show has been promised one.
	promised := countFunc(d.old, func(n *snapshot.Node) bool { return d.memory.picked[n.Name] && !n.InTurn() })
	d.plan.parked[p.Node.Name] = d.freeSlots() <= promised
	return !d.plan.parked[p.Node.Name]
}

// parkIfWaiting looks at a node that has just been drained as far as it can be, and at what blocks it.
func (d *decision) parkIfWaiting(n *snapshot.Node, pods []*snapshot.Pod, blockers []report.Blocker) {
	onlyWaits := func(b report.Blocker) bool {
		i := slices.IndexFunc(pods, func(p *snapshot.Pod) bool { return p.UID == b.Pod })
		switch {
		case i >= 0 && pods[i].Terminating():
			return pods[i].DeletionTimestamp.After(d.now.Add(longShutdown))
		case b.Cause == report.Replacement:
			return d.awaitsOnlyBalancers(n, b.Workload)
		}
		return b.Cause == report.Balancer || i >= 0 && d.isBlocked(pods[i])
	}
	starting := func(w snapshot.Workload) bool { return d.turnAwaits(n, w) && !d.awaitsOnlyBalancers(n, w.String()) }
	busy := slices.ContainsFunc(pods, func(p *snapshot.Pod) bool { return d.moving[p] }) || slices.ContainsFunc(sortedWorkloads(n.Turn.Best), starting)
	if !busy && !d.roll.hasNodeHook() && len(blockers) > 0 && countFunc(blockers, onlyWaits) == len(blockers) {
		d.plan.parked[n.Name] = true
	}
}

// isBlocked reports whether a pod stays until it ends by itself, or somebody acts. No move in its node's turn would free it.
func (v *view) isBlocked(p *snapshot.Pod) bool {
	if held, _ := heldBy(p, v.roll.Options, v.now); held != "" || bareRule(v, Move{Pod: p}).wait {
		return true
	}
	budgets := v.cluster.BudgetsOf(p)
	// A sibling with no turn moves in this node's slot. One whose own node is parked needs that slot back.
	hasNoTurn := func(sibling *snapshot.Pod) bool { return !sibling.Node.InTurn() }
	switch {
	case len(budgets) != 1 || !p.Serving():
		return len(budgets) > 1
	case budgets[0].Allowed > 0, v.maySurge(p), slices.ContainsFunc(v.siblings(p), hasNoTurn):
		return false
	}
	t := v.tally(p.Workload)
	return t.ready >= t.best && t.unreadyOnOld == 0 && !isCatchingUp(budgets[0], t)
}

// awaitsOnlyBalancers reports whether the pods that a workload lacks have all started well, and have only their readiness gate to pass.
func (v *view) awaitsOnlyBalancers(n *snapshot.Node, workload string) bool {
	for w := range n.Turn.Best {
		if w.String() == workload {
			t := v.tally(w)
			gated := countFunc(t.unready, func(p *snapshot.Pod) bool { return p.AwaitsTargetGate })
			return gated > 0 && t.ready+gated >= t.best
		}
	}
	return false
}
