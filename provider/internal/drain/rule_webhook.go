package drain

import (
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// webhookRule keeps the last pod of a webhook that has to admit that pod's replacement. Without it no
// pod that the webhook covers could be created again, and a revert would not help. So drain.force does not apply.
func webhookRule(v *view, move Move) verdict {
	p := move.Pod
	webhook := v.dependentWebhook(p)
	if webhook == nil || move.How == Surge {
		return verdict{}
	}
	remedy := "add a replica"
	switch t := v.tally(p.Workload); {
	case !p.Serving() || p.Surged || t.best > 1:
		remedy = "another has to be Ready first"
	case v.roll.NoSurge && canSurge(v.cluster, p):
		remedy = "remove drain.surge: false, or add a replica"
	}
	return wait(report.Webhook, "it is the last pod of the webhook "+webhook.Name+", which fails closed and would have to admit its replacement ("+
		remedy+"; or exempt the pod from the webhook)")
}

// dependentWebhook returns a webhook that could never come back if the pod went now, or nil.
func (v *view) dependentWebhook(p *snapshot.Pod) *snapshot.Webhook {
	for _, webhook := range v.cluster.OwnWebhooks(p) {
		if !v.servedWithout(webhook, p) {
			return webhook
		}
	}
	return nil
}

func (v *view) servedWithout(webhook *snapshot.Webhook, p *snapshot.Pod) bool {
	servedBy := func(pods map[string]*snapshot.Pod) bool {
		for _, other := range pods {
			if other != p && v.keepsServing(other) && v.cluster.Serves(other, webhook) && !v.keepsReturning(other) {
				return true
			}
		}
		return false
	}
	if servedBy(v.cluster.Workloads[p.Workload]) {
		return true
	}
	for w, pods := range v.cluster.Workloads {
		if w.Namespace == p.Namespace && servedBy(pods) {
			return true
		}
	}
	return false
}
