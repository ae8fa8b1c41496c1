package sim

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	discoveryTag = "k8s.io/cluster-autoscaler/enabled"
	// toBeDeletedTaint keeps pods off a node that it is removing.
	toBeDeletedTaint = "ToBeDeletedByClusterAutoscaler"
	scanInterval     = 10 * time.Second
	unneededTime     = 10 * time.Minute
)

// autoscaler is the cluster autoscaler. It removes only empty nodes, so that no harm is its own doing.
type autoscaler struct {
	autoscaling bool
	karpenter
	// pendingSince is since when some pod has had no node.
	pendingSince time.Time
	emptySince   map[*node]time.Time
}

// RunAutoscaler deploys the cluster autoscaler, with some annotations on its pod.
func (w *World) RunAutoscaler(annotations map[string]string) *Workload {
	w.do(func() { w.autoscaling, w.emptySince = true, map[*node]time.Time{} })
	return w.Run(&Workload{Name: "cluster-autoscaler", Namespace: "kube-system", Replicas: 1, Annotations: annotations})
}

// Surge has load grow a component's newest group by a node, as an autoscaler would.
func (w *World) Surge(c *Component) {
	w.do(func() {
		if groups := filter(w.groupsOf(c), (*group).canGrow); len(groups) > 0 {
			w.scaleUp(groups[len(groups)-1])
		}
	})
}

func (g *group) canGrow() bool {
	working := g.managed == nil || g.managed.status == "ACTIVE" || g.managed.status == "UPDATING"
	return working && !g.deleting && g.desired < g.max && g.tags[discoveryTag] != ""
}

func (w *World) scaleUp(g *group) {
	w.tell("an autoscaler grows %s to %d", g, g.desired+1)
	g.component.autoscaled, g.grownAt = true, time.Now()
	must(g, w.resize(g, -1, g.desired+1, -1))
}

func (w *World) autoscale() {
	if w.autoscaling {
		w.growForPendingPods()
		w.removeUnneededNodes()
	}
}

func (w *World) growForPendingPods() {
	var pending *pod
	for _, wl := range w.workloads {
		if i := slices.IndexFunc(wl.pods, func(p *pod) bool { return p.node == nil }); i >= 0 && !wl.Volume {
			pending = wl.pods[i]
		}
	}
	growing := func(g *group) bool {
		return count(g.running(), func(i *instance) bool { return i.node != nil && i.node.ready() }) < g.desired
	}
	switch {
	case pending == nil || slices.ContainsFunc(w.groups, growing):
		w.pendingSince = time.Time{}
	case w.pendingSince.IsZero():
		w.pendingSince = time.Now()
		w.wakeAt(w.pendingSince.Add(scanInterval))
	case w.due(w.pendingSince.Add(scanInterval)):
		pool := pending.workload.Selects[PoolLabel]
		// It heeds no cordon, and may take the oldest.
		if groups := filter(w.groups, func(g *group) bool { return g.canGrow() && (pool == "" || pool == g.component.Name) }); len(groups) > 0 {
			w.scaleUp(groups[0])
		}
	}
}

func (w *World) removeUnneededNodes() {
	for _, n := range w.nodes {
		g := n.group
		busy := slices.ContainsFunc(n.pods, func(p *pod) bool { return p.workload.Kind != DaemonSet && !p.finished() })
		shielded := n.Annotations["cluster-autoscaler.kubernetes.io/scale-down-disabled"] == "true"
		if g == nil || busy || shielded || n.instance.ending() || g.tags[discoveryTag] == "" {
			delete(w.emptySince, n)
			continue
		}
		if w.emptySince[n].IsZero() {
			w.emptySince[n] = time.Now()
		}
		fullest := g.inZone(n.Labels[corev1.LabelTopologyZone]) == g.inZone(slices.MaxFunc(zones, g.byZone))
		if w.due(w.emptySince[n].Add(unneededTime)) && g.desired > g.min && fullest {
			g.component.autoscaled = true
			g.desired--
			w.setTaint(n, corev1.Taint{Key: toBeDeletedTaint, Effect: corev1.TaintEffectNoSchedule}, true)
			w.terminate(n.instance, "an autoscaler scales in", false)
		}
	}
}
