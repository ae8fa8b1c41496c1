package drainer

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Release takes every mark that a roll set off a group that stays, and no other.
func (d *Drainer) Release(ctx context.Context, group snapshot.Group) error {
	// Pods first: the nodes' marks are what tells a later call to look for them.
	nodes, err := snapshot.ListNodes(ctx, d.client, ownNodes(group))
	if err == nil && slices.ContainsFunc(nodes, func(n *corev1.Node) bool { return snapshot.TurnOf(n) != nil }) {
		err = rejoinReplicaSets(ctx, d.client, nodes)
	}
	if err != nil {
		return err
	}
	return d.undo(ctx, group, undoing)
}

// Reopen lets a group take its pods back. Until Release, its nodes keep their turns, which hold the floors, and stay safe from the autoscaler.
func (d *Drainer) Reopen(ctx context.Context, group snapshot.Group) error {
	return d.undo(ctx, group, func(n *corev1.Node) *patch {
		p := undoing(n)
		for _, key := range []string{snapshot.TurnAnnotation, snapshot.BestAnnotation, snapshot.OurScaleDownAnnotation, snapshot.ScaleDownAnnotation} {
			delete(p.Metadata.Annotations, key)
		}
		return p
	})
}

func ownNodes(group snapshot.Group) func(*corev1.Node) bool {
	return func(n *corev1.Node) bool { return snapshot.GroupOf(n, group) == group.Name && !group.Removed(n) }
}

func (d *Drainer) undo(ctx context.Context, group snapshot.Group, undoing func(*corev1.Node) *patch) error {
	client := d.client
	var nodes []*corev1.Node
	err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		nodes, err = snapshot.ListNodes(ctx, client, ownNodes(group))
		return cmp.Or(err, liftOurTaints(ctx, client, nodes))
	})
	if err != nil {
		return err
	}
	events := d.recordEvents(drain.Roll{}, nil)
	defer events.flush()
	events.why += " keeps node group " + group.Name
	var patches errgroup.Group
	patches.SetLimit(maxRequests)
	for _, n := range nodes {
		if p := undoing(n); len(p.Metadata.Annotations) > 0 {
			d.noteReopened(n)
			patches.Go(func() error {
				err := kube.Retry(ctx, func(ctx context.Context) error { return p.toNode(ctx, client, n.Name) })
				if err == nil && n.Annotations[snapshot.LeavingAnnotation] == snapshot.CordonedByRoll {
					events.record(nodeReference(n.Name), corev1.EventTypeNormal, "Uncordoned", "Takes pods again")
				}
				return err
			})
		}
	}
	return patches.Wait()
}

func (d *Drainer) noteReopened(n *corev1.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if snapshot.ExclusionOf(n) != nil {
		d.reopened[n.Name] = time.Now()
	}
}

func (d *Drainer) reopenedNodes() map[string]time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.reopened)
}

func liftOurTaints(ctx context.Context, client kubernetes.Interface, nodes []*corev1.Node) error {
	var patches errgroup.Group
	patches.SetLimit(maxRequests)
	for _, n := range nodes {
		if others := othersTaints(n, snapshot.WaitingTaint, snapshot.RetiringTaint); len(others) < len(n.Spec.Taints) {
			p := newPatch()
			p.setTaints(n, others)
			patches.Go(func() error { return p.toNode(ctx, client, n.Name) })
		}
	}
	return patches.Wait()
}

func undoing(n *corev1.Node) *patch {
	p := newPatch()
	for _, key := range []string{
		snapshot.OurScaleDownAnnotation, snapshot.LeavingAnnotation, snapshot.TurnAnnotation,
		snapshot.TaintLiftedAnnotation, snapshot.BestAnnotation, snapshot.ExclusionAnnotation,
	} {
		if metav1.HasAnnotation(n.ObjectMeta, key) {
			p.Metadata.Annotations[key] = nil
		}
	}
	if metav1.HasAnnotation(n.ObjectMeta, snapshot.OurScaleDownAnnotation) {
		p.Metadata.Annotations[snapshot.ScaleDownAnnotation] = nil
	}
	if n.Annotations[snapshot.LeavingAnnotation] == snapshot.CordonedByRoll {
		p.Spec["unschedulable"] = nil
	}
	if exclusion := snapshot.ExclusionOf(n); exclusion != nil && exclusion.Labelled {
		p.Metadata.Labels[corev1.LabelNodeExcludeBalancers] = nil
	}
	p.restoreHostname(n)
	return p
}
