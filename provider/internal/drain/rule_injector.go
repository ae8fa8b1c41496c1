package drain

import (
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// injectorRule keeps apart the move of a mutating webhook's last pod, and those of the pods that it covers.
// If the webhook fails open, a pod that is created meanwhile comes back Ready without what it would have added.
func injectorRule(v *view, move Move) verdict {
	p := move.Pod
	if !p.Replaced() || p.Surged && len(v.cluster.Injectors(p)) == 0 { // a surged pod has its replacement already
		return verdict{}
	}
	for _, server := range v.injectorsAway() {
		for _, webhook := range v.cluster.Injectors(server) {
			if server.Workload != p.Workload && v.cluster.Covers(webhook, p) && !v.servedWithout(webhook, server) && !v.needsRescue(p) {
				return wait(report.Room, "its replacement needs the webhook "+webhook.Name+", whose pod is moving")
			}
		}
	}
	for _, webhook := range v.cluster.Injectors(p) {
		if move.How == Surge || !p.Serving() || v.servedWithout(webhook, p) {
			continue
		}
		for _, w := range sortedWorkloads(v.promised) {
			covered := func(other *snapshot.Pod) bool { return v.cluster.Covers(webhook, other) }
			if t := v.tally(w); w != p.Workload && t.live() < t.best && (len(t.going) == 0 || slices.ContainsFunc(t.going, covered)) {
				return wait(report.Room, "it serves the webhook "+webhook.Name+", which the next pod of "+w.String()+" needs")
			}
		}
	}
	return verdict{}
}

// injectorsAway has a pod of each workload that serves a mutating webhook, and that a move has left short.
func (v *view) injectorsAway() (servers []*snapshot.Pod) {
	for _, w := range sortedWorkloads(v.memory.injectors) {
		if t := v.tally(w); t.ready+len(t.settling)+t.surged < t.best {
			servers = append(servers, v.memory.injectors[w])
		}
	}
	return append(servers, v.injectorsMoving...)
}
