package drain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// A shrink must leave the zones even. Otherwise Auto Scaling's AZRebalance ends an instance of the fullest, with no drain.

const unevenZones report.BarrierCause = "group-resizing"

// member is an instance of a group that shrinks. node is nil if it has not joined.
type member struct {
	instance, zone string
	node           *snapshot.Node
}

func (v *view) members() (members []member) {
	g := v.roll.Old[0]
	nodes := nodesByInstance(v.cluster, g)
	ids := g.Members()
	if g.ByLabel { // in a preview that may not read them
		ids = slices.Sorted(maps.Keys(nodes))
	}
	for _, id := range ids {
		m := member{id, g.Zones[id], nodes[id]}
		if m.zone == "" && m.node != nil {
			m.zone = zoneOf(m.node)
		}
		members = append(members, m)
	}
	return members
}

// ChooseSurplus returns the instances that leave a shrinking group. They are chosen once, and the ledger keeps them. After that the
// choice only narrows if the group has lost instances, and the stage Close mends it if an autoscaler has made the zones uneven.
func (r Roll) ChooseSurplus(c *snapshot.Cluster, now time.Time) (surplus []string) {
	if !r.Shrinks {
		return nil
	}
	v := newView(c, NewMemory(), r, now)
	members := v.members()
	excess := r.excess(members)
	earlier := v.roll.Ledger.Course
	chosen := earlier.Shrinks && earlier.Size == r.Size
	gone := func(id string) bool {
		return !slices.ContainsFunc(members, func(m member) bool { return m.instance == id })
	}
	if chosen {
		surplus = slices.DeleteFunc(slices.Clone(earlier.Surplus), gone)
		surplus = surplus[:min(len(surplus), excess)]
	}
	if r.Stage == Close && len(surplus) == excess && starvedZone(members, surplus) != "" { // there is no room to widen it
		chosen, surplus = false, nil
	}

	costs := map[string][]int{}
	for _, m := range members {
		costs[m.instance] = v.costOfLosing(m)
	}
	for len(surplus) < excess && (!chosen || r.Stage == Close && starvedZone(members, surplus) != "") {
		staying, perZone := remainder(members, surplus)
		next := slices.MinFunc(staying, func(a, b member) int {
			return cmp.Or(cmp.Compare(perZone[b.zone], perZone[a.zone]), slices.Compare(costs[a.instance], costs[b.instance]))
		})
		surplus = append(surplus, next.instance)
	}
	return surplus
}

func (r Roll) excess(members []member) int { return max(0, min(len(members), r.Old[0].Desired)-r.Size) }

// costOfLosing sorts first an instance that never joined, then a node that is cordoned to leave, a broken one, and the emptiest.
func (v *view) costOfLosing(m member) []int {
	n := m.node
	if n == nil {
		return nil
	}
	weigh := map[bool]int{true: 1}
	return []int{weigh[!n.Leaving], weigh[n.Ready], weigh[v.keepsAPod(n)], n.Movable}
}

func remainder(members []member, surplus []string) (staying []member, perZone map[string]int) {
	perZone = map[string]int{}
	for _, m := range members {
		if !slices.Contains(surplus, m.instance) {
			staying = append(staying, m)
			perZone[m.zone]++
		}
	}
	return staying, perZone
}

// starvedZone names one that the surplus would leave two instances behind the fullest, if any.
func starvedZone(members []member, surplus []string) string {
	_, perZone := remainder(members, surplus)
	fullest := slices.Max(append(slices.Collect(maps.Values(perZone)), 0))
	for _, m := range members {
		if perZone[m.zone] < fullest-1 && slices.Contains(surplus, m.instance) {
			return m.zone
		}
	}
	return ""
}

// requireSoundRemainder is to a shrink what a healthy successor is to a replacement.
func (d *decision) requireSoundRemainder() {
	if !d.roll.Shrinks || len(d.roll.Surplus) == 0 {
		return
	}
	g, members := d.roll.Old[0], d.members()
	staying, _ := remainder(members, d.roll.Surplus)
	works := func(m member) bool { return m.node != nil && m.node.Ready }
	working := countFunc(staying, works)
	losesWorkingNode := countFunc(members, works) > working
	willNarrow := d.roll.Stage != End && d.roll.excess(members) < len(d.roll.Surplus) // an autoscaler has done a part of the work
	switch zone := starvedZone(members, d.roll.Surplus); {
	case g.Kind.Traits().JoinsUnwatched && len(members) > 0 && len(d.cluster.NodesOf(g)) == 0:
		d.bar(unsound(g, "none of the instances of "+g.Name+" is a node of this cluster, so their pods cannot be seen",
			"Check clusterName and the kubeconfig. drain.skip ends the instances unseen."))
	case losesWorkingNode && !willNarrow && !Enough(working, d.roll.Size):
		reason := fmt.Sprintf("%s would be left with %d of %s Ready", g.Name, working, report.Count(d.roll.Size, "node"))
		if i := slices.IndexFunc(staying, func(m member) bool { return !works(m) }); i >= 0 {
			reason += "; " + staying[i].instance + " is no Ready node, and has to stay to keep the zones even"
		}
		d.bar(unsound(g, reason, "Mend or terminate the instances that are not Ready nodes."))
	case zone != "" && d.roll.Stage == End:
		d.bar(report.Barrier{
			Cause: unevenZones, Effect: report.Stops, Subject: g.Name, Remedy: "Run `pulumi up` again, which drains more nodes to even them.",
			Reason: "the instances of " + g.Name + " have changed, and to end the drained ones would leave too few in " + zone,
		})
	}
}

func unsound(g snapshot.Group, reason, remedy string) report.Barrier {
	return report.Barrier{Cause: report.UnhealthyGroup, Effect: report.Stalls, Subject: g.Name, Reason: reason, Remedy: remedy}
}

// keepsAPod reports whether a node has a pod that would keep its drain from ending, or data that would be lost with it.
func (v *view) keepsAPod(n *snapshot.Node) bool {
	for _, volume := range v.cluster.LocalVolumes {
		if volume.Spec.ClaimRef != nil && v.cluster.HostOf(volume) == n {
			return true
		}
	}
	return v.hasPodToAwait(n)
}

func (v *view) wouldLoseData(move Move) bool {
	return !v.givenUp(move.Pod.Node) && dataRule(v, move).wait
}
