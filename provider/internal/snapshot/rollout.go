package snapshot

import (
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// KindRollout is an Argo Rollout, which runs its pods through ReplicaSets as a Deployment does.
	KindRollout = "Rollout"

	rolloutHashLabel = "rollouts-pod-template-hash"
)

// rolloutOf finds the Rollout behind a ReplicaSet, from the labels of that ReplicaSet or of one of its pods.
func rolloutOf(replicaSet string, labelled metav1.Object) (Workload, bool) {
	name, hash, ok := cutHash(replicaSet)
	return Workload{KindRollout, labelled.GetNamespace(), name}, ok && hash != "" && hash == labelled.GetLabels()[rolloutHashLabel]
}

// rolloutSet is one of a Rollout's ReplicaSets. They say all that a drain needs, so Rollouts themselves are not read.
type rolloutSet struct {
	*controller
	rollout Workload
}

// digestReplicaSet wraps the digest of a ReplicaSet that is a Rollout's.
func digestReplicaSet(s *appsv1.ReplicaSet, c *controller) metav1.Object {
	if rollout, ok := rolloutOf(s.Name, s); ok {
		return &rolloutSet{c, rollout}
	}
	return c
}

// sumRollout makes one controller of a Rollout's ReplicaSets: like the largest, and as large as all.
func (c *Cluster) sumRollout(w Workload) {
	var largest *rolloutSet
	var replicas int
	for _, set := range c.rollouts[w] {
		replicas += set.Replicas
		if largest == nil || set.Replicas > largest.Replicas {
			largest = set
		}
	}
	if largest == nil {
		delete(c.rollouts, w)
		delete(c.Controllers, w)
		return
	}
	sum := *largest.controller
	sum.kind, sum.Name, sum.Replicas = w.Kind, w.Name, replicas
	c.Controllers[w] = &sum
}

// FoldRollouts adds to some targets those of Rollouts, where a Turn of version 0.1 lists their ReplicaSets.
func (c *Cluster) FoldRollouts(targets map[Workload]int) {
	for rollout, sets := range c.rollouts {
		var sum int
		for _, set := range sets {
			sum += targets[set.workload()]
		}
		if sum > targets[rollout] {
			targets[rollout] = sum
		}
	}
}
