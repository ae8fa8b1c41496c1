package drain

import (
	"maps"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// rescues reports whether a node was given up, and is closed as far as we may close it. A pod there that does not
// serve is moved at once, with no turn. That costs no floor, and others may be waiting for it.
func (v *view) rescues(n *snapshot.Node) bool {
	closed := n.Leaving && n.Cordoned || !v.roll.retires(n)
	return v.roll.New != nil && closed && v.givenUp(n)
}

func (v *view) needsRescue(p *snapshot.Pod) bool { return !p.Serving() && v.rescues(p.Node) }

// rescue moves such pods off the nodes that are due, and returns those on the others.
func (d *decision) rescue() (later []*snapshot.Pod) {
	for _, p := range d.notServing() {
		switch {
		case !comesBackElsewhere(p), !d.needsRescue(p), d.exempt(p) != "":
		case d.mayDrain(p.Node):
			d.move(p)
		default:
			later = append(later, p)
		}
	}
	return later
}

// rescueIntoSpareRoom leaves the nodes that are due their room. Only as those are emptied does the successor grow.
func (d *decision) rescueIntoSpareRoom(pods []*snapshot.Pod) {
	if len(pods) == 0 || !slices.ContainsFunc(d.old, d.mayDrain) {
		return
	}
	for _, n := range d.old {
		if !d.mayDrain(n) {
			continue
		}
		toMove, _ := d.podsToMove(n)
		for _, p := range toMove {
			if p.Replaced() && !p.Terminating() && !d.moving[p] && !d.memory.mayGo(p) {
				d.unpromisedRoom().Take(p)
			}
		}
	}
	blockers := d.plan.Blockers
	for _, p := range pods {
		d.move(p)
	}
	d.plan.Blockers = blockers // no node waits for these yet
}

// notServing lists, by name, the pods that may need a rescue. It reads no pod that is well.
func (v *view) notServing() (pods []*snapshot.Pod) {
	if len(v.givenUpGroups()) == 0 {
		return nil
	}
	for _, unready := range v.cluster.Unready {
		pods = slices.AppendSeq(pods, maps.Values(unready))
	}
	for _, n := range v.old {
		if n.Unreachable {
			pods = slices.AppendSeq(pods, maps.Values(n.Pods))
		}
	}
	slices.SortFunc(pods, snapshot.CompareNames)
	return slices.Compact(pods)
}
