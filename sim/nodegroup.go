package sim

import (
	"slices"
	"time"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"
)

// A nodegroup is what EKS keeps of a managed group.
type nodegroup struct {
	status ekstypes.NodegroupStatus
	issue  ekstypes.NodegroupIssueCode
	tags   map[string]string
	taints []corev1.Taint
	// sizes are min, desired and max as EKS last knew them. It learns of others at syncAt.
	sizes  [3]int
	syncAt time.Time
}

func (g *group) sizes() [3]int { return [3]int{g.min, g.desired, g.max} }

// reconcileNodegroup is EKS's watch over a group.
func (w *World) reconcileNodegroup(g *group) {
	m := g.managed
	short := len(g.running()) < g.desired && !w.hasRoomForAnInstance()
	switch {
	case m.status != ekstypes.NodegroupStatusCreating:
	case count(g.instances, func(i *instance) bool { return i.node != nil && i.node.ready() }) >= g.desired:
		m.status = ekstypes.NodegroupStatusActive
	case w.due(g.created.Add(joinTimeout)):
		m.status, m.issue = ekstypes.NodegroupStatusCreateFailed, ekstypes.NodegroupIssueCodeNodeCreationFailure
		if short {
			m.issue = ekstypes.NodegroupIssueCodeAsgInstanceLaunchFailures
		}
	}
	if m.status == ekstypes.NodegroupStatusActive && short {
		m.status, m.issue = ekstypes.NodegroupStatusDegraded, ekstypes.NodegroupIssueCodeAsgInstanceLaunchFailures
	} else if m.status == ekstypes.NodegroupStatusDegraded && w.hasRoomForAnInstance() {
		m.status, m.issue = ekstypes.NodegroupStatusActive, ""
	}
	switch {
	case m.sizes == g.sizes():
		m.syncAt = time.Time{}
	case m.syncAt.IsZero():
		m.syncAt = time.Now().Add(w.takes(sizeSync, g.name))
		w.wakeAt(m.syncAt)
	case w.due(m.syncAt):
		m.sizes = g.sizes()
	}
}

// updateNodegroup makes one change at a time. Whether EKS takes one for a DEGRADED group is not known, so the seed decides.
func (w *World) updateNodegroup(g *group, change func()) error {
	m, before := g.managed, g.managed.status
	takesDegraded := w.chance("EKS updates a DEGRADED group", 0)%2 == 0
	if before != ekstypes.NodegroupStatusActive && (before != ekstypes.NodegroupStatusDegraded || !takesDegraded) {
		return &ekstypes.ResourceInUseException{Message: new("Nodegroup cannot be updated as it is currently not in Active State")}
	}
	m.status = ekstypes.NodegroupStatusUpdating
	w.after(w.takes(groupUpdate, g.name), func() {
		if !g.deleting {
			m.status = before
			change()
			w.stir()
		}
	})
	return nil
}

// updateSizes is resize through EKS, which sends all three.
func (w *World) updateSizes(g *group, sizes [3]int) error {
	if sizes[1] < sizes[0] || sizes[1] > sizes[2] || sizes[2] < 1 {
		return &ekstypes.InvalidParameterException{Message: new("desiredSize must be from minSize to maxSize, and maxSize at least 1")}
	}
	return w.updateNodegroup(g, func() {
		must(g, w.resize(g, sizes[0], sizes[1], sizes[2]))
		g.managed.sizes = sizes
	})
}

func (w *World) setGroupTaint(g *group, taint corev1.Taint, wanted bool) {
	g.managed.taints = slices.DeleteFunc(g.managed.taints, func(t corev1.Taint) bool { return t.Key == taint.Key })
	if wanted {
		g.managed.taints = append(g.managed.taints, taint)
	}
	for _, i := range g.instances {
		if i.node != nil && slices.Contains(w.nodes, i.node) {
			w.setTaint(i.node, taint, wanted)
		}
	}
}
