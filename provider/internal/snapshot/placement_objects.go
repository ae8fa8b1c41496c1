package snapshot

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
)

// placementState is the part of a Cluster that is there for the fit check.
type placementState struct {
	Scheduled  PodIndex
	namespaces map[string]labels.Set
	// rollouts holds the ReplicaSets of each Argo Rollout, by name.
	rollouts map[Workload]map[string]*rolloutSet
	// NamespacesHidden and CSINodesHidden are true when RBAC keeps those out of the snapshot.
	NamespacesHidden, CSINodesHidden bool
}

func newPlacementState() placementState {
	return placementState{namespaces: map[string]labels.Set{}, rollouts: map[Workload]map[string]*rolloutSet{}}
}

func (c *Cluster) putForPlacement(object metav1.Object) {
	switch o := object.(type) {
	case *corev1.Namespace:
		c.namespaces[o.Name] = o.Labels
	case *storagev1.CSINode:
		c.node(o.Name).AttachLimits = attachLimitsOf(o)
	case *rolloutSet:
		index(c.rollouts, o.rollout)[o.Name] = o
		c.sumRollout(o.rollout)
	}
}

func (c *Cluster) removeForPlacement(object metav1.Object) {
	switch o := object.(type) {
	case *corev1.Namespace:
		delete(c.namespaces, o.Name)
	case *storagev1.CSINode:
		c.node(o.Name).AttachLimits = nil
	case *rolloutSet:
		delete(c.rollouts[o.rollout], o.Name)
		c.sumRollout(o.rollout)
	}
}

// followForPlacement follows two kinds that the ClusterRole of version 0.1 does not grant.
func (l *Live) followForPlacement(ctx context.Context, client kubernetes.Interface) []<-chan struct{} {
	return []<-chan struct{}{
		l.followIfAllowed(ctx, client, source{resource: "namespaces", example: &corev1.Namespace{}}, func(c *Cluster) { c.NamespacesHidden = true }),
		l.followIfAllowed(ctx, client, source{group: storagev1.GroupName, resource: "csinodes", example: &storagev1.CSINode{}}, func(c *Cluster) { c.CSINodesHidden = true }),
	}
}

// followIfAllowed follows a source, or records that RBAC hides it.
func (l *Live) followIfAllowed(ctx context.Context, client kubernetes.Interface, s source, hidden func(*Cluster)) <-chan struct{} {
	synced := make(chan struct{})
	go func() {
		defer close(synced)
		if s.forbidden(ctx, client) {
			l.Update(hidden)
			return
		}
		select {
		case <-s.follow(ctx, client, l):
		case <-ctx.Done():
		}
	}()
	return synced
}
