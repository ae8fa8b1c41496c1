package drainer

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// CordonVacant cordons a group's nodes, and fails unless they hold no pod that a drain would move. When its
// instances cannot be read, any node that is no older than the group and names no other may be one of them.
func (d *Drainer) CordonVacant(ctx context.Context, g snapshot.Group, created time.Time) error {
	nodes, err := snapshot.ListNodes(ctx, d.client, func(n *corev1.Node) bool {
		group := snapshot.GroupOf(n, g)
		return group == g.Name || g.ByLabel && group == "" && n.CreationTimestamp.Unix() >= created.Unix()
	})
	if err != nil {
		return fmt.Errorf("listing nodes: %w", err)
	}
	if err := d.requireVacant(ctx, nodes); err != nil {
		return err
	}
	for _, n := range nodes {
		if n.Labels[snapshot.GroupLabel] != g.Name && g.Kind.Traits().LabelsNodes {
			return fmt.Errorf("node %s may be one of its own, and lacks the label %s", n.Name, snapshot.GroupLabel)
		}
		cordon := newPatch()
		cordon.Spec["unschedulable"] = true
		if err := cordon.toNode(ctx, d.client, n.Name); err != nil {
			return fmt.Errorf("cordoning %s: %w", n.Name, err)
		}
	}
	return d.requireVacant(ctx, nodes) // a pod may have come before the cordon
}

func (d *Drainer) requireVacant(ctx context.Context, nodes []*corev1.Node) error {
	if len(nodes) == 0 {
		return nil
	}
	pods, err := snapshot.ListPods(ctx, d.client, nodes)
	holds := func(p *snapshot.Pod) bool { // no kubelet will confirm the end of one that was evicted from a lost node
		onLostNode := slices.ContainsFunc(nodes, func(n *corev1.Node) bool { return n.Name == p.NodeName && !snapshot.IsReady(n) })
		return p.Movable() && (!p.Terminating() || !onLostNode)
	}
	if i := slices.IndexFunc(pods, holds); i >= 0 {
		return fmt.Errorf("%s runs on %s", pods[i], pods[i].NodeName)
	}
	return err
}
