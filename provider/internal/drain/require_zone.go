package drain

import (
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// requireOneZone is drain.byZone. A zone that has been begun is finished first, and the ranking chooses the next.
func (d *decision) requireOneZone() {
	if !d.roll.ByZone {
		return
	}
	waiting := d.waiting()
	first := func(nodes []*snapshot.Node, wanted func(*snapshot.Node) bool) []*snapshot.Node {
		i := slices.IndexFunc(nodes, wanted)
		return nodes[max(i, 0) : i+1]
	}
	isBegun := func(n *snapshot.Node) bool { return zoneOf(n) == d.roll.Ledger.Zone }
	deciding := slices.Concat(
		first(d.old, func(n *snapshot.Node) bool { return n.InTurn() || d.memory.picked[n.Name] }),
		first(waiting, func(n *snapshot.Node) bool { return isBegun(n) && d.isDue(n) }),
		first(waiting, func(n *snapshot.Node) bool { return d.roll.InWaves() && d.isDue(n) }), // it has a slot, which the begun zone may need
		first(waiting, isBegun),
	)
	if len(deciding) == 0 && d.roll.InWaves() {
		deciding = d.nextToEnd(waiting, 1)
	} else if len(deciding) == 0 {
		deciding = d.nextInTurn(waiting, 1)
	}
	if len(deciding) > 0 {
		d.plan.zone = new(zoneOf(deciding[0]))
	}
}

// inZone reports whether drain.byZone lets a node be next.
func (d *decision) inZone(n *snapshot.Node) bool {
	return d.plan.zone == nil || zoneOf(n) == *d.plan.zone
}
