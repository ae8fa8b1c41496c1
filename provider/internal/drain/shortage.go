package drain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/fit"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

const cannotSpare report.BarrierCause = "cannot-spare"

// shortage is what a wave with no spare node takes from the workloads: the pods that have to wait for the nodes to come.
type shortage struct {
	pods []*snapshot.Pod
	// misfits says of some of them why they could not.
	misfits map[*snapshot.Pod]string
}

// shortageOf places the pods in the order in which a drain would: one of each workload, and then the next of each.
func (v *view) shortageOf(wave []*snapshot.Node) shortage {
	var pods []*snapshot.Pod
	nth, seen := map[*snapshot.Pod]int{}, map[snapshot.Workload]int{}
	for _, n := range wave {
		toMove, _ := v.podsToMove(n)
		for _, p := range toMove {
			if v.needsRoom(p) && !p.Terminating() && !p.Placeholder {
				pods, nth[p] = append(pods, p), seen[p.Workload]
				seen[p.Workload]++
			}
		}
	}
	slices.SortStableFunc(pods, func(a, b *snapshot.Pod) int { return cmp.Compare(nth[a], nth[b]) })
	leaving := func(n *snapshot.Node) bool { return slices.Contains(wave, n) }
	room := fit.NewRoom(v.cluster, slices.DeleteFunc(open(v.cluster.Nodes, v.roll), leaving), fit.Growth{})
	room.Leaving = leaving
	s := shortage{pods: slices.DeleteFunc(pods, room.Take), misfits: map[*snapshot.Pod]string{}}
	if len(s.pods) == 0 {
		return s
	}
	coming := v.comingRooms(len(wave))
	for _, p := range s.pods {
		if reason := v.whyCannotWait(p, room, coming); reason != "" {
			s.misfits[p] = reason
		}
	}
	return s
}

// comingRooms has one for each kind of node that AWS may choose to launch. It has none where any pod is taken to fit.
func (v *view) comingRooms(nodes int) (rooms []*fit.Room) {
	for _, kind := range v.comingNodes(v) {
		room := fit.NewRoom(v.cluster, nil, fit.Growth{Like: []*snapshot.Node{kind}, Nodes: nodes})
		room.Preview, room.Leaving = true, v.roll.retires
		rooms = append(rooms, room)
	}
	return rooms
}

// imagineComingNodes goes by a new node that has joined, if there is one.
func (v *view) imagineComingNodes() []*snapshot.Node {
	template := cmp.Or(v.roll.Coming, &NodeTemplate{})
	switch i := slices.IndexFunc(v.new, func(n *snapshot.Node) bool { return n.Ready && !n.Cordoned }); {
	case !v.roll.HasNoSpare():
		return nil
	case i >= 0:
		like := &NodeTemplate{SameSize: true, Taints: v.new[i].Object.Spec.Taints, Choices: map[string][]string{}}
		if zones := template.Choices[corev1.LabelTopologyZone]; len(zones) > 0 {
			like.Choices[corev1.LabelTopologyZone] = zones
		}
		return like.nodes(v.cluster, baseline{nodes: v.new[i:], kept: map[string]bool{}})
	case len(v.baseline.nodes) > 0:
		return template.nodes(v.cluster, v.baseline)
	}
	return nil
}

// whyCannotWait says why a pod that fits in no room must not be evicted for the nodes to come, if it must not.
func (v *view) whyCannotWait(p *snapshot.Pod, room *fit.Room, coming []*fit.Room) string {
	if s := v.roll.New; s != nil && s.Desired >= v.roll.Size {
		return "it fits on no node that stays, and the new group has all its nodes"
	}
	if victim := room.Victim(p); victim != nil {
		return "it fits on no node that stays, and its replacement would preempt pods such as " + victim.String()
	}
	for _, room := range coming {
		if !room.Take(p) {
			reason, _ := room.Explain(p)
			return "it may not fit on the node that AWS launches: " + reason
		}
	}
	return ""
}

// obstacles lists why the workloads cannot bear a shortage: at their full strength, or as they stand now.
func (s shortage) obstacles(v *view, now bool) (blockers []report.Blocker) {
	byWorkload, byBudget := map[snapshot.Workload]int{}, map[*snapshot.Budget]int{}
	for _, p := range s.pods {
		reason := s.misfits[p]
		if t := v.tally(p.Workload); reason == "" && p.Serving() {
			byWorkload[p.Workload]++
			down, budgets := byWorkload[p.Workload], v.cluster.BudgetsOf(p)
			if now {
				down += max(0, t.best-t.ready)
			}
			reason = v.whyNotShort(p, down)
			if len(budgets) > 0 {
				b := budgets[0]
				byBudget[b]++
				if spares := b.Spares(max(t.best, b.Expected)); max(byBudget[b], down) > spares {
					reason = fmt.Sprintf("it fits on no node that stays, and PodDisruptionBudget %s lets only %s be down", snapshot.Key(b), report.Count(spares, "pod"))
				}
			}
		}
		if reason != "" {
			b := podBlocker(p, report.Room, reason)
			b.Certain = len(v.cluster.BudgetsOf(p)) == 0
			if strings.Contains(reason, acceptingLine(p.Namespace, p.Workload.Name)) {
				b.Accept = p.Namespace + "/" + p.Workload.Name
			}
			blockers = append(blockers, b)
		}
	}
	return blockers
}

// whyNotShort says why a pod's workload cannot have so many pods down until a node comes, whatever its budget says.
func (v *view) whyNotShort(p *snapshot.Pod, down int) string {
	w, t := p.Workload, v.tally(p.Workload)
	switch {
	case down >= t.best && !v.roll.accepts(w.Namespace, w.Name):
		return "it fits on no node that stays, so " + w.String() + " would have no Ready pod until the next node has joined " +
			"(to accept that, set " + acceptingLine(w.Namespace, w.Name) + ")"
	case down > t.step && (w.Kind == snapshot.KindStatefulSet || len(v.cluster.BudgetsOf(p)) == 0):
		return "it fits on no node that stays, and " + w.String() + " can spare only " + report.Count(t.step, "pod")
	}
	return ""
}

// requireSparePods stops a roll with no spare node before it ends an instance, if it could not empty every old node in the end.
func (d *decision) requireSparePods() {
	if !d.roll.HasNoSpare() || d.plan.Barriers.Halt() || d.mayAwaitANode() || d.hasChosenWave() {
		return
	}
	var obstacles []report.Blocker
	for _, n := range d.waiting() {
		found := d.obstaclesToEnding(n)
		if d.givenUp(n) && len(found) == 0 {
			return // an attempt's nodes are all cordoned, so their room shows only once one has been traded for a new node
		}
		obstacles = append(obstacles, found...)
	}
	effect := report.Stops
	if len(obstacles) > 0 && d.anOldNodeIsComing() {
		effect = report.Stalls
	}
	named := map[string]bool{}
	for _, b := range obstacles {
		if !named[b.Workload] {
			named[b.Workload] = true
			d.bar(report.Barrier{
				Cause: cannotSpare, Effect: effect, Subject: b.Workload, Reason: b.Subject + " on " + b.Node + ": " + b.Reason,
				Certain: b.Certain, Accept: b.Accept,
				Remedy:  "Add a replica, relax the budget, free some room, or raise drain.maxExtraNodes.",
				Wording: report.Wording{Stop: "stopped: a workload cannot do without a node"},
			})
		}
	}
}

// anOldNodeIsComing reports whether the origin may yet have more room, as when the rollback before a revert has just grown it.
func (v *view) anOldNodeIsComing() bool {
	hasStarted := func(n *snapshot.Node) bool { return n.Ready && v.baseline.startupTaint(n, v.baseline.Taints) == "" }
	return countFunc(v.baseline.nodes, hasStarted) < v.baseline.Desired
}

// mayRunShort reports whether a pod that fits nowhere is to be evicted all the same, for the node that comes once its own has ended.
// The rules before the fit check keep its floor. It goes only from a node that nothing else holds up.
func (v *view) mayRunShort(p *snapshot.Pod) bool {
	if !v.roll.HasNoSpare() || !v.mayDrain(p.Node) {
		return false
	}
	// A later edit may have cordoned the room that the node was chosen for, so that is asked again.
	t := v.tallyFor(p)
	bearable := !p.Serving() || v.whyNotShort(p, 1+max(0, t.best-t.ready)) == "" && !v.keepsAPod(p.Node) && len(v.obstaclesToEnding(p.Node)) == 0
	return bearable && v.whyCannotWait(p, v.unpromisedRoom(), v.comingRooms(1)) == ""
}

// obstaclesToEnding lists why the workloads, at their full strength, cannot do without a node until the next has joined.
func (v *view) obstaclesToEnding(n *snapshot.Node) []report.Blocker {
	found, known := v.endObstacles[n]
	if !known {
		found = v.shortageOf([]*snapshot.Node{n}).obstacles(v, false)
		v.endObstacles[n] = found
	}
	return found
}

// awaitsComingNode reports whether all that a workload lacks is a node for its replacements, which comes only after the turn.
func (v *view) awaitsComingNode(t *tally) bool {
	unplaced := countFunc(t.unready, func(p *snapshot.Pod) bool { return p.NodeName == "" && p.Unschedulable != "" })
	return v.roll.HasNoSpare() && unplaced > 0 && t.ready+unplaced >= t.best
}

// shortWarnings names, in a preview, each workload that will run short.
func (d preview) shortWarnings() []string {
	if !d.roll.HasNoSpare() {
		return nil
	}
	var short []report.Blocker
	for _, n := range d.waiting() {
		for _, p := range d.shortageOf([]*snapshot.Node{n}).pods {
			reason := "it runs short of its " + report.Count(d.tally(p.Workload).best, "pod") + " until the next node has joined"
			short = append(short, report.Blocker{Subject: p.Workload.String(), Workload: p.Workload.String(), Reason: reason})
		}
	}
	if len(short) == 0 {
		return nil
	}
	return []string{report.ListAll("With no spare node, these workloads will have pods Pending in some waves:", short)}
}
