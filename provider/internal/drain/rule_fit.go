package drain

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/fit"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// fitRule keeps a pod whose replacement no node that stays could run.
func fitRule(v *view, move Move) verdict {
	p := move.Pod
	if !v.needsRoom(p) {
		return verdict{}
	}
	space := v.unpromisedRoom()
	if v.memory.mayGo(p) {
		space = space.Fresh() // its first request has been given room already
	}
	place := space.Place(p, move.How == Surge)
	if place.Fits() {
		return verdict{place: &place}
	}
	if place.Lasting && move.How != Surge && (v.mayRunShort(p) || v.hasGained(p)) {
		return verdict{}
	}
	said := v.whyNoPlace(move, place, space)
	if said.place == nil {
		said.place = &place
	}
	return said
}

func (v *view) whyNoPlace(move Move, place fit.Finding, space *fit.Room) verdict {
	p, reason := move.Pod, place.Reason
	if v.roll.New == nil {
		if starting := v.awaitStartingNode(p); starting.wait {
			return starting
		}
	}
	if place.Lasting {
		if said, called := v.callForNode(move, space.Preview); called {
			return said
		}
		reason += v.unreadNodePools()
	}
	if move.How == Surge && place.Lasting && space.Fresh().Take(p) {
		reason += "; it would fit with drain.surge: false"
	}
	owner := v.cluster.Controllers[p.Workload]
	if rollingOut := owner != nil && owner.RollingOut; !place.Lasting || rollingOut { // a rollout may yet replace it with one that fits
		return wait(report.Room, reason)
	}
	return wait(report.Misfit, reason)
}

// needsRoom is false for a pod that its workload is doing without, unless its data would go with its node.
func (v *view) needsRoom(p *snapshot.Pod) bool {
	t := v.tally(p.Workload)
	brokenAllAlong := !p.Serving() && t.ready >= t.best
	isMissed := !brokenAllAlong && !p.Node.Unreachable
	return p.Replaced() && !p.Surged && (isMissed || v.cluster.LocalVolume(p) != nil)
}

// unpromisedRoom is the free space, less what the replacements already on their way will need.
func (v *view) unpromisedRoom() *fit.Room {
	if v.space != nil {
		return v.space
	}
	v.space = roomThatStays(v.cluster, v.roll)
	workloads := sortedWorkloads(v.promised)
	for _, w := range workloads {
		for _, p := range v.tally(w).going {
			if a := v.memory.moves[p.UID]; a != nil && a.how != Surge {
				v.space.Leaves(p)
			}
		}
	}
	for _, w := range workloads {
		for _, like := range v.onTheirWay(w) {
			v.space.Expect(like)
		}
	}
	return v.space
}

// onTheirWay stands in for each of a workload's replacements that has no node yet: with
// itself if it exists, else with the pod that it replaces, else with any sibling.
func (v *view) onTheirWay(w snapshot.Workload) []*snapshot.Pod {
	t := v.tally(w)
	pods := slices.DeleteFunc(slices.Clone(t.unready), func(p *snapshot.Pod) bool { return p.NodeName != "" })
	missing := t.best - t.live()
	models := t.going
	if missing > 0 && len(models) == 0 {
		models = snapshot.ByName(v.cluster.PodsOf(w))
	}
	for i := 0; i < missing && len(models) > 0; i++ {
		pods = append(pods, models[i%len(models)])
	}
	return pods
}

func roomThatStays(c *snapshot.Cluster, roll Roll) *fit.Room {
	var growth fit.Growth
	if s := roll.New; s != nil && s.Desired < s.Max && !roll.InWaves() && c.HasAutoscaler() {
		growth = fit.Growth{Like: open(c.Groups[s.Name], roll), Nodes: min(s.Max-s.Desired, roll.Pace(s.Desired))} // it may not be able to grow the group
	}
	return fit.NewRoom(c, open(c.Nodes, roll), growth)
}

// open returns those of some nodes that take pods, and will go on doing so.
func open(nodes []*snapshot.Node, roll Roll) []*snapshot.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *snapshot.Node) bool { return !n.Ready || !roll.stays(n) })
}

// lastingPlaceRule keeps a pod that could run only on the old nodes that wait for their wave. Its
// workload would be packed onto fewer and fewer of them. The new group may yet get a node in the pod's zone.
func lastingPlaceRule(v *view, move Move) verdict {
	p := move.Pod
	if !v.roll.InWaves() || len(v.new) == 0 || !v.needsRoom(p) {
		return verdict{}
	}
	for _, n := range v.new {
		twin := n.Twin("a later node")
		for alias, original := range labelAliases() {
			if original == corev1.LabelTopologyZone {
				twin.Object.Labels[alias], twin.Object.Labels[original] = zoneOf(p.Node), zoneOf(p.Node)
			}
		}
		if fit.Holds(twin, p) {
			return verdict{}
		}
	}
	room := v.roomOffOldNodes()
	if room.Fresh().Take(p) {
		return verdict{}
	}
	reason, _ := room.Explain(p)
	return wait(report.Misfit, reason)
}
