package drain

import (
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// webhookRule keeps the last pod of a webhook that has to admit that pod's replacement. Without it no
// pod that the webhook covers could be created again, and a revert would not help. So drain.force does not apply.
type webhookRule struct{}

func (r webhookRule) judge(d *decision, move *Move) verdict {
	p := move.Pod
	webhook := r.dependent(d, p)
	if webhook == nil || move.How == Surge {
		return verdict{}
	}
	remedy := "add a replica"
	switch t := d.tally(p.Workload); {
	case !p.Serving() || p.Surged || t.best > 1:
		remedy = "another has to be Ready first"
	case !d.roll.Surge && canSurge(d.cluster, p):
		remedy = "set drain.surge, or add a replica"
	}
	return wait(report.Webhook, "it is the last pod of the webhook "+webhook.Name+", which fails closed and would have to admit its replacement ("+
		remedy+"; or exempt the pod from the webhook)")
}

// dependent returns a webhook that could never come back if the pod went now, or nil.
func (r webhookRule) dependent(d *decision, p *snapshot.Pod) *snapshot.Webhook {
	for _, webhook := range d.cluster.OwnWebhooks(p) {
		if !r.servedWithout(d, webhook, p) {
			return webhook
		}
	}
	return nil
}

func (webhookRule) servedWithout(d *decision, webhook *snapshot.Webhook, p *snapshot.Pod) bool {
	servedBy := func(pods map[string]*snapshot.Pod) bool {
		for _, other := range pods {
			if other != p && other.Serving() && !d.memory.mayGo(other) && !d.moving[other] && d.cluster.Serves(other, webhook) && !(returningRule{}).applies(d, other) {
				return true
			}
		}
		return false
	}
	if servedBy(d.cluster.Workloads[p.Workload]) {
		return true
	}
	for w, pods := range d.cluster.Workloads {
		if w.Namespace == p.Namespace && servedBy(pods) {
			return true
		}
	}
	return false
}
