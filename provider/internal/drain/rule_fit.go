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
		space = roomThatStays(d.cluster, d.roll) // its first request has been given room already
	}
	if space.Take(p) {
		return verdict{}
	}
	if d.roll.Goal == Teardown {
		if v := awaitStartingNode(d, p); v.wait {
			return v
		}
	}
	reason, lasting := space.Explain(p)
	if owner := d.cluster.Controllers[p.Workload]; !lasting || owner != nil && owner.RollingOut { // a rollout may yet replace it with one that fits
		return wait(report.Room, reason)
	}
	return wait(report.Misfit, reason)
}

// needsRoom is false for a pod that its workload is doing without, unless its data would go with its node.
func (fitRule) needsRoom(d *decision, p *snapshot.Pod) bool {
	t := d.tally(p.Workload)
	brokenAllAlong := !p.Serving() && t.ready >= t.target
	return p.Replaced() && !p.Surged && (!brokenAllAlong && !p.Node.Unreachable || d.cluster.LocalVolume(p) != nil)
}

// unpromisedRoom is the free space, less what the replacements already on their way will need.
func (fitRule) unpromisedRoom(d *decision) *fit.Room {
	if d.space != nil {
		return d.space
	}
	d.space = roomThatStays(d.cluster, d.roll)
	for _, w := range sortedWorkloads(d.promised) {
		t := d.tally(w)
		missing := t.target - t.live()
		for _, p := range t.unready {
			if p.NodeName == "" {
				missing++
			}
		}
		if missing > 0 && len(d.cluster.Workloads[w]) > 0 {
			like := snapshot.ByName(d.cluster.Workloads[w])[0]
			for range missing {
				d.space.Take(like)
			}
		}
	}
	return d.space
}

func roomThatStays(c *snapshot.Cluster, roll Roll) *fit.Room {
	var growth fit.Growth
	if s := roll.New; s != nil && s.Desired < s.Max {
		growth = fit.Growth{Group: s.Name, Nodes: min(s.Max-s.Desired, roll.Pace(s.Desired))} // there may be no autoscaler
	}
	return fit.NewRoom(c, slices.DeleteFunc(slices.Clone(c.Nodes), func(n *snapshot.Node) bool { return !n.Ready || !roll.stays(n) }), growth)
}
