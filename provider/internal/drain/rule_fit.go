package drain

import (
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/fit"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// fitRule keeps a pod whose replacement no node that stays could run.
type fitRule struct{}

func (r fitRule) judge(d *decision, move *Move) verdict {
	p := move.Pod
	if !r.needsRoom(d, p) {
		return verdict{}
	}
	space := r.unpromisedRoom(d)
	if d.memory.mayGo(p) {
		space = space.Fresh() // its first request has been given room already
	}
	v := space.Place(p, move.How == Surge)
	if v.Fits() {
		return verdict{}
	}
	d.hostnames.note(v)
	if d.roll.Goal == Teardown {
		if v := awaitStartingNode(d, p); v.wait {
			return v
		}
	}
	if move.How == Surge && v.Lasting && space.Fresh().Take(p) {
		v.Reason += "; it would fit without drain.surge"
	}
	if owner := d.cluster.Controllers[p.Workload]; !v.Lasting || owner != nil && owner.RollingOut { // a rollout may yet replace it with one that fits
		return wait(report.Room, v.Reason)
	}
	return wait(report.Misfit, v.Reason)
}

// needsRoom is false for a pod that its workload is doing without, unless its data would go with its node.
func (fitRule) needsRoom(d *decision, p *snapshot.Pod) bool {
	t := d.tally(p.Workload)
	brokenAllAlong := !p.Serving() && t.ready >= t.best
	return p.Replaced() && !p.Surged && (!brokenAllAlong && !p.Node.Unreachable || d.cluster.LocalVolume(p) != nil)
}

// unpromisedRoom is the free space, less what the replacements already on their way will need.
func (r fitRule) unpromisedRoom(d *decision) *fit.Room {
	if d.space != nil {
		return d.space
	}
	d.space = roomThatStays(d.cluster, d.roll)
	workloads := sortedWorkloads(d.promised)
	for _, w := range workloads {
		for _, p := range d.tally(w).going {
			if a := d.memory.moves[p.UID]; a != nil && a.how != Surge {
				d.space.Leaves(p)
			}
		}
	}
	for _, w := range workloads {
		for _, like := range r.onTheirWay(d, w) {
			d.space.Expect(like)
		}
	}
	return d.space
}

// onTheirWay stands in for each of a workload's replacements that has no node yet: with
// itself if it exists, else with the pod that it replaces, else with any sibling.
func (fitRule) onTheirWay(d *decision, w snapshot.Workload) []*snapshot.Pod {
	t := d.tally(w)
	pods := slices.DeleteFunc(slices.Clone(t.unready), func(p *snapshot.Pod) bool { return p.NodeName != "" })
	missing := t.best - t.live()
	models := t.going
	if missing > 0 && len(models) == 0 {
		models = snapshot.ByName(d.cluster.Workloads[w])
	}
	for i := 0; i < missing && len(models) > 0; i++ {
		pods = append(pods, models[i%len(models)])
	}
	return pods
}

func roomThatStays(c *snapshot.Cluster, roll Roll) *fit.Room {
	var growth fit.Growth
	if s := roll.New; s != nil && s.Desired < s.Max && roll.Waves == nil {
		growth = fit.Growth{Like: open(c.Groups[s.Name], roll), Nodes: min(s.Max-s.Desired, roll.Pace(s.Desired))} // there may be no autoscaler
	}
	return fit.NewRoom(c, open(c.Nodes, roll), growth)
}

// open returns those of some nodes that take pods, and will go on doing so.
func open(nodes []*snapshot.Node, roll Roll) []*snapshot.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *snapshot.Node) bool { return !n.Ready || !roll.stays(n) })
}
