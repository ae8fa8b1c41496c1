package sim

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// movable reports whether a pod is one that a drain has to get off its node.
func (p *pod) movable() bool {
	return p.workload.Kind != DaemonSet && !p.finished() && !p.workload.deleted && p.node.alive
}

// accident notes the end of an instance that no stack has asked for.
func (j *judge) accident(i *instance) {
	j.lastAccident = time.Now()
	if i.node != nil {
		if r := i.group.component.stack.running(); i.node.Annotations[requestAnnotation] != "" && (r == nil || r.firstCordon.IsZero()) {
			i.group.component.asked = "" // it may have gone before any run could see it
		}
		for _, p := range i.node.pods {
			p.workload.unluckyAt = time.Now()
		}
	}
}

// ending judges the end of an instance that a stack has brought about.
func (j *judge) ending(i *instance, why string) {
	j.podsEnded = j.podsEnded || i.isBusy()
	if r := i.group.component.stack.running(); r != nil && !i.group.deleting && !j.isRolling(settingsOf(i.group.component)) {
		r.shrank = true
	}
	if g := i.group; g.desired == 0 && !g.deleting && g == j.groupsOf(g.component)[0] && settingsOf(g.component).Drain["maxExtraNodes"] == nil {
		g.component.stack.lastDeletion = time.Now()
	}
	if i.node == nil || j.doomed || i.node.unwatched {
		return
	}
	c := settingsOf(i.group.component)
	for _, p := range filter(i.node.pods, (*pod).movable) {
		if c.Drain["force"] == nil && c.Drain["skip"] == nil {
			j.fault(EndedWithPods, "%s ends with %s on it, because %s", i, p.Name, why)
		}
		j.lost(p)
	}
	// In waves only the last nodes are kept for the soak.
	shrinks := !j.isRolling(c) && !i.group.deleting && c.Drain["maxExtraNodes"] == nil
	if !j.isRolling(c) && !i.group.deleting && i.isReady() {
		i.group.spared = filter(i.group.instances, func(other *instance) bool { return other.neverJoins && !other.ending() })
	}
	if soak := c.duration("soak"); shrinks && time.Since(i.movedAt) < soak-lag {
		j.fault(SoakSkipped, "%s ends %s after its last pod moved, and drain.soak is %s", i, time.Since(i.movedAt).Round(time.Second), soak)
	}
}

// creating judges the birth of a successor in a chain, whose turn may come long after its run began.
func (j *judge) creating(c *Component, afterRollback bool) {
	if afterRollback {
		j.settleWhatFailsElsewhere(c.stack)
	}
	// A copy for a revert, or a second attempt, may have waited for the first one's deletion.
	isFirstAttempt := c.generations == 1
	if c.DependsOn != nil && isFirstAttempt && !c.Window.isOpen(time.Now()) && !c.Window.isOpen(time.Now().Add(-time.Minute)) {
		j.fault(OutsideWindow, "the roll of %s begins outside drain.windows", c.Name)
	}
}

// deleting judges the deletion of a group.
func (j *judge) deleting(g *group) {
	j.settleLateFailures(g.component.stack)
	g.component.stack.lastDeletion = time.Now()
	c := settingsOf(g.component)
	groups := j.groupsOf(g.component)
	asks := func(i *instance) bool { return i.node != nil && i.node.Annotations[requestAnnotation] != "" }
	if slices.ContainsFunc(g.instances, asks) && g.component.askedAt.After(g.lastMove) {
		g.component.asked = "" // it came when the roll was over
	}
	if soak := c.duration("soak"); g == groups[0] && !j.doomed && time.Since(g.lastMove) < soak-lag {
		j.fault(SoakSkipped, "%s is deleted %s after its last pod moved, and drain.soak is %s", g, time.Since(g.lastMove).Round(time.Second), soak)
	}
}

// shuttingDown gives a log shipper its grace period to send what the node's last pod wrote.
func (j *judge) shuttingDown(i *instance) {
	if i.node == nil || j.doomed {
		return
	}
	for _, p := range i.node.pods {
		if wl, since := p.workload, time.Since(i.node.lastOutput); wl.shipsLogs() && since < wl.gracePeriod()-lag {
			j.fault(LogsLost, "%s is shut down %s after its last pod ended, with the buffer of %s on it", i, since.Round(time.Second), wl)
		}
	}
}

func (wl *Workload) shipsLogs() bool { return wl.Kind == DaemonSet && wl.HostPath == "/var/log" }

func (j *judge) roleDeleted(arn string) {
	for _, g := range filter(j.groups, func(g *group) bool { return g.role == arn && !g.deleting && g.component.stack.has(g) }) {
		j.fault(RoleDeleted, "Pulumi deletes the role that %s has", g)
	}
}

func (s *Stack) has(g *group) bool {
	return slices.ContainsFunc(s.state, func(r *stored) bool { return nameOf(r.id) == g.name })
}

// launched holds a roll in waves, and its way back, to drain.maxExtraNodes.
func (j *judge) launched(g *group) {
	c := settingsOf(g.component)
	extra, inWaves := c.Drain["maxExtraNodes"].(int)
	groups := j.groupsOf(g.component)
	// A third group begins with the extra nodes of two attempts, and Auto Scaling launches by itself to even out or to replace.
	if !inWaves || len(groups) != 2 || c.autoscaled || !g.rebalanceAt.IsZero() || !j.lastAccident.IsZero() {
		return
	}
	var size int
	var small bool // a successor that is born within the limit has no waves, and takes the size that it is given later
	for _, r := range c.stack.runs {
		if declared := r.declares(c.self); declared != nil {
			size, small = max(size, declared.Size), small || declared.Size <= extra
		}
	}
	if instances := len(groups[0].instances) + len(groups[1].instances); instances > size+extra && !small {
		j.fault(OverPeak, "%s has %d instances, with a size of %d and drain.maxExtraNodes: %d", c.Name, instances, size, extra)
	}
}

// markOn names something that a roll has left on a node.
func markOn(n *node) string {
	if n == nil {
		return ""
	}
	if _, excluded := n.Labels[corev1.LabelNodeExcludeBalancers]; excluded {
		return "the label that keeps it out of load balancers"
	}
	if n.Spec.Unschedulable {
		return "a cordon"
	}
	keys := slices.Sorted(maps.Keys(n.Annotations))
	for _, t := range n.Spec.Taints {
		keys = append(keys, t.Key)
	}
	for _, key := range keys {
		if strings.HasPrefix(key, "eksroll.io/") || strings.HasPrefix(key, "cluster-autoscaler") {
			return key
		}
	}
	return ""
}
