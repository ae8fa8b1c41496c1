package drainer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// The last check stands before every end of an instance or a group, and before every success. It asks the API server itself,
// since a watch that has fallen behind looks just like a quiet cluster. It knows none of a drain's rules.

// requireVacant fails unless some nodes hold no pod that a drain would move, but for those that are waived.
func (d *Drainer) requireVacant(ctx context.Context, nodes []*corev1.Node, waived []report.Blocker) error {
	pods, err := snapshot.ListPods(ctx, d.client, nodes)
	for _, p := range pods {
		// No kubelet will confirm the end of a pod that was evicted from a lost node.
		lost := p.Terminating() && slices.ContainsFunc(nodes, func(n *corev1.Node) bool { return n.Name == p.NodeName && !snapshot.IsReady(n) })
		if p.Movable() && !lost && !slices.ContainsFunc(waived, func(b report.Blocker) bool { return b.Pod == p.UID }) {
			return fmt.Errorf("%s runs on %s", p, p.NodeName)
		}
	}
	return err
}

// requireEndable fails unless the nodes that are leaving are vacant, and cordoned so that they stay so.
func (d *Drainer) requireEndable(ctx context.Context, leaving func(*corev1.Node) bool, waived []report.Blocker) error {
	nodes, err := snapshot.ListNodes(ctx, d.client, leaving)
	if err != nil {
		return fmt.Errorf("listing nodes: %w", err)
	}
	if i := slices.IndexFunc(nodes, func(n *corev1.Node) bool { return !n.Spec.Unschedulable }); i >= 0 {
		return fmt.Errorf("%s is not cordoned", nodes[i].Name)
	}
	return d.requireVacant(ctx, nodes, waived)
}

// CordonVacant is the last check for a group that no drain has emptied, and cordons it if it passes. When its
// instances cannot be read, any node that is no older than the group and names no other may be one of them.
func (d *Drainer) CordonVacant(ctx context.Context, g snapshot.Group, created time.Time) error {
	own := func(n *corev1.Node) bool {
		group := snapshot.GroupOf(n, g)
		return group == g.Name || g.ByLabel && group == "" && n.CreationTimestamp.Unix() >= created.Unix()
	}
	nodes, err := snapshot.ListNodes(ctx, d.client, own)
	if err != nil {
		return fmt.Errorf("listing nodes: %w", err)
	}
	if err := d.requireVacant(ctx, nodes, nil); err != nil {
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
	return d.requireEndable(ctx, own, nil) // a pod may have come before the cordon
}

// checkRemovals is the last check before a plan's instances end.
func (r *loop) checkRemovals(ctx context.Context, plan drain.Plan) error {
	leaving := func(n *corev1.Node) bool {
		return slices.ContainsFunc(plan.Remove, func(removal drain.Removal) bool { return removal.Instance == snapshot.InstanceOf(n) })
	}
	if !r.roll.Force {
		plan.Left = nil
	}
	return r.requireEndable(ctx, leaving, plan.Left)
}

// checkSuccess is the last check before a stage ends, after which Pulumi may delete the old groups.
func (r *loop) checkSuccess(ctx context.Context, plan drain.Plan) error {
	leaving := func(n *corev1.Node) bool {
		return r.roll.Retires(snapshot.GroupOf(n, r.roll.All()...), snapshot.InstanceOf(n))
	}
	if !r.roll.Force && r.roll.EndsOldNodes() {
		plan.Left = nil
	}
	if err := r.requireEndable(ctx, leaving, plan.Left); err != nil {
		return err
	}
	return r.requireServing(ctx)
}

// requireServing fails if the watch shows a pod of a moved workload as serving, before and after the API server has said otherwise.
func (r *loop) requireServing(ctx context.Context) error {
	doubted, hosts := r.servingPods()
	pods, err := snapshot.ListPods(ctx, r.client, hosts)
	if err != nil {
		return err
	}
	for _, p := range pods {
		if p.Ready() && !p.Terminating() {
			delete(doubted, p.UID)
		}
	}
	still, _ := r.servingPods()
	for _, uid := range slices.Sorted(maps.Keys(doubted)) {
		if name, serving := still[uid]; serving {
			return fmt.Errorf("%s is not Ready, although the watch has not shown that", name)
		}
	}
	return nil
}

func (r *loop) servingPods() (names map[types.UID]string, hosts []*corev1.Node) {
	names, byName := map[types.UID]string{}, map[string]*corev1.Node{}
	r.live.Locked(func(c *snapshot.Cluster) {
		for w := range r.roll.Ledger.Best {
			for _, p := range c.Workloads[w] {
				if p.Serving() && p.Node.Object != nil {
					names[p.UID], byName[p.NodeName] = p.String(), p.Node.Object
				}
			}
		}
	})
	return names, slices.Collect(maps.Values(byName))
}

// confirm decides a finished plan again on fresh answers from AWS and the gates, and then makes the last check.
func (r *loop) confirm(ctx context.Context, plan *drain.Plan) bool {
	if !r.roll.Stage.Moves() || r.roll.Stopping || r.roll.RescuesOnly {
		return true
	}
	if !time.Now().Before(r.confirmAt) {
		r.refresh(ctx)
		*plan = r.act(ctx)
		if !plan.Done {
			return false
		}
		r.doubt, r.confirmAt = r.checkSuccess(ctx, *plan), time.Now().Add(confirmInterval)
	}
	if r.doubt != nil {
		plan.Blockers = append(plan.Blockers, report.Blocker{Subject: "the last check", Cause: report.Unanswered, Reason: r.doubt.Error()})
		plan.Recheck = r.confirmAt
	}
	return r.doubt == nil
}
