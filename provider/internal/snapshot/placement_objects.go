package snapshot

import (
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// placementState is the part of a Cluster that is there for the fit check.
type placementState struct {
	Scheduled PodIndex
	// rollouts holds the ReplicaSets of each Argo Rollout, by name.
	rollouts map[Workload]map[string]*rolloutSet
}

func newPlacementState() placementState {
	return placementState{rollouts: map[Workload]map[string]*rolloutSet{}}
}

func (c *Cluster) putForPlacement(object metav1.Object) {
	switch o := object.(type) {
	case *storagev1.CSINode:
		c.node(o.Name).AttachLimits = attachLimitsOf(o)
	case *rolloutSet:
		index(c.rollouts, o.rollout)[o.Name] = o
		c.sumRollout(o.rollout)
	}
}

func (c *Cluster) removeForPlacement(object metav1.Object) {
	switch o := object.(type) {
	case *storagev1.CSINode:
		c.node(o.Name).AttachLimits = nil
	case *rolloutSet:
		delete(c.rollouts[o.rollout], o.Name)
		c.sumRollout(o.rollout)
	}
}
