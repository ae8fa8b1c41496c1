package drain

import (
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// A stop leaves each surge undone or finished. To undo one gives the pod back to its ReplicaSet, which deletes the
// replacement at once. That loses requests if a load balancer sends them to the replacement's node.

// mayUndo reports whether a surged pod can go back into its ReplicaSet at no cost.
func (v *view) mayUndo(p *snapshot.Pod) bool {
	t := v.tally(p.Workload)
	if !p.Serving() || !v.memory.mayGo(p) && t.ready+len(t.settling)+t.surged <= t.best {
		return true
	}
	if p.Node.Exclusion != nil && v.fronts.attached != nil && v.mayServeAttached(p) { // AWS may have ceased to list its node
		return false
	}
	for _, f := range v.localFronts(p) {
		mayGetRequests := func(other *snapshot.Pod) bool {
			return other.ReadySince.After(p.ReadySince) && (!isKnownIdle(f, other) || v.isYoung(other.ReadySince))
		}
		if v.isLeavingBalancers(p.Node) || v.hasSiblings(p, 1, mayGetRequests) {
			return false
		}
	}
	return true
}

// surgedOn lists the pods on some nodes that a surge keeps.
func (v *view) surgedOn(nodes []*snapshot.Node) (pods []*snapshot.Pod) {
	for _, n := range nodes {
		for _, p := range n.Pods {
			if evicted := v.memory.mayGo(p) && v.memory.accepted(p); p.Surged && !p.Terminating() && !evicted {
				pods = append(pods, p)
			}
		}
	}
	slices.SortFunc(pods, snapshot.CompareNames)
	return pods
}

// Unfinished lists the surged pods that cannot be given back.
func Unfinished(c *snapshot.Cluster, m *Memory, roll Roll, now time.Time) []*snapshot.Pod {
	v := newView(c, m, roll, now)
	return v.unfinished()
}

func (v *view) unfinished() []*snapshot.Pod {
	hosts := v.old
	if len(v.roll.Old) == 0 { // the rollback of a shrink finds them on the group that it has reopened
		hosts = v.new
	}
	return slices.DeleteFunc(v.surgedOn(hosts), v.mayUndo)
}

// finish is all that a roll does once it is stopping: it takes those pods' nodes out of the load balancers, and then evicts them.
func (d *decision) finish() {
	pods := d.unfinished()
	for _, p := range pods {
		d.exclude(p.Node)
		d.move(p)
	}
	inFlight := func(n *snapshot.Node) bool {
		return slices.ContainsFunc(snapshot.ByName(n.Pods), func(p *snapshot.Pod) bool { a := d.memory.moves[p.UID]; return a != nil && a.inFlight })
	}
	d.plan.Done = len(pods) == 0 && !slices.ContainsFunc(slices.Concat(d.old, d.new), inFlight)
}

// undoSurges gives back the surged pods on the nodes that stay, which a rollback finds. It reports whether there are any to wait for.
func (d *decision) undoSurges() bool {
	withTurn := slices.DeleteFunc(slices.Clone(d.new), func(n *snapshot.Node) bool { return n.Turn == nil })
	d.plan.Rejoins = slices.DeleteFunc(d.surgedOn(withTurn), func(p *snapshot.Pod) bool { return !d.mayUndo(p) || d.memory.rejoined[p.UID] })
	return len(d.plan.Rejoins) > 0
}
