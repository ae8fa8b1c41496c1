package drain

import (
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

const bindingsUnread = "This identity may not list TargetGroupBindings, so a load balancer that only a binding tells of is not waited for. " +
	"See eksroll's docs/permissions.md."

// forecastBalancers names the load balancers that bear on a roll, and about how long they add to it.
func (d preview) forecastBalancers() {
	fronts, waves := slices.Clone(d.fronts.ofNodes), d.roll.Waves(d.roll.Pace(len(d.old)))
	for _, f := range fronts {
		d.awaits(f, 1+waves, 0) // for the first new node to come in, and each wave to go out
	}
	for _, n := range d.old {
		for _, p := range snapshot.ByName(n.Pods) {
			if p.Movable() && slices.Contains(d.localFronts(p), d.fronts.attached) {
				d.awaits(d.fronts.attached, 1+max(waves, min(rounds, d.tally(p.Workload).best)), 0)
			}
			for _, f := range d.cluster.FrontsOf(p) {
				if !p.Movable() || !f.ByIP && !f.Local {
					continue
				}
				d.awaits(f, d.delaysFor(f, p, waves), p.PreStopSleep)
				if !slices.Contains(fronts, f) {
					fronts = append(fronts, f)
				}
			}
		}
	}
	d.warnOfUnreadBindings()
	for _, f := range fronts {
		if f.Asked() {
			d.plan.Asked = append(d.plan.Asked, f.Name)
		} else if f.Err != nil {
			d.plan.Unasked = append(d.plan.Unasked, report.Blocker{Subject: f.Name, Reason: f.Err.Error()})
		}
	}
}

// delaysFor counts those that a workload's targets take, one after another.
func (d preview) delaysFor(f *snapshot.Front, p *snapshot.Pod, waves int) int {
	best := d.tally(p.Workload).best
	step := max(1, best-d.toKeep(p))
	steps := max(min(waves, best), (best+step-1)/step)
	switch {
	case f.Local && steps == 2: // the one that is left has to be healthy before the other goes
		return 4
	case f.Local:
		return 1 + steps
	case p.HasTargetGate: // the pods' own start
		return 0
	}
	return max(1, steps-1)
}

// quickTarget is what an Application Load Balancer takes to find a target healthy.
const quickTarget = 45 * time.Second

// awaits takes a pod's preStop delay for a sign of how slow its load balancer is. An instance drains for the whole delay behind any.
func (d preview) awaits(f *snapshot.Front, delays int, preStop time.Duration) {
	delay := d.fronts.delay
	if f.Asked() {
		delay = defaultBalancerDelay
	}
	most := time.Duration(delays) * delay
	usual := most
	if f.Asked() && f.ByIP {
		usual = time.Duration(delays) * min(max(preStop, quickTarget), delay)
	} else if f.Asked() {
		usual -= delay * 3 / 4
	}
	d.plan.BalancerWait, d.plan.usualBalancerWait = max(d.plan.BalancerWait, most), max(d.plan.usualBalancerWait, usual)
}

// warnOfUnreadBindings is for a preview and an update alike.
func (d *decision) warnOfUnreadBindings() {
	if apierrors.IsForbidden(d.cluster.BindingsUnread) {
		d.plan.Warnings = append(d.plan.Warnings, bindingsUnread)
	}
}

// preStopNotice names what only a workload can do. A pod that is a target itself is deregistered only once it has been told to end.
func preStopNotice(v *view, p *snapshot.Pod) string {
	if p.HasPreStop || !slices.ContainsFunc(v.cluster.FrontsOf(p), func(f *snapshot.Front) bool { return f.ByIP }) {
		return ""
	}
	return "it is a load balancer's target, and gets requests for a while after it is told to end; unless it goes on serving by itself, give it a preStop delay"
}
