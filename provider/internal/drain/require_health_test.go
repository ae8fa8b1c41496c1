package drain

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

var agent = app{name: "agent", kind: snapshot.KindDaemonSet}

func (w *world) publishDaemonSet(nodeSelector map[string]string) {
	w.publish(&appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "agent"},
		Spec:       appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{NodeSelector: nodeSelector}}},
	})
}

func unlabelled(n *corev1.Node) { delete(n.Labels, snapshot.GroupLabel) }

// declare has both groups declare a taint, which the new node has.
func (w *world) declare(key string) {
	w.roll.Old[0].Taints, w.roll.New.Taints = []string{key}, []string{key}
	w.editNode("new-0", tainted(key))
}

func TestNothingHappensForAnUnhealthySuccessor(t *testing.T) {
	const noNode = "the new group new has 0 of 1 nodes ready for pods; new-0 "
	const noAgent = noNode + "has no Ready pod of DaemonSet shop/agent, which is Ready on the old nodes"
	for name, c := range map[string]struct {
		arrange func(*world)
		says    string
	}{
		"its status":     {func(w *world) { w.roll.New.Trouble = "DEGRADED" }, "the new group new is DEGRADED"},
		"no word of it":  {func(w *world) { w.roll.Unread = errors.New("denied") }, "AWS does not say how the groups stand: denied"},
		"a missing node": {func(w *world) { w.roll.New.Desired = 2 }, "the new group new has 1 of 2 nodes ready for pods"},
		"not Ready":      {func(w *world) { w.editNode("new-0", readiness(corev1.ConditionFalse)) }, noNode + "is not Ready"},
		"cordoned":       {func(w *world) { w.editNode("new-0", func(n *corev1.Node) { n.Spec.Unschedulable = true }) }, noNode + "is cordoned"},
		"not labelled": {
			func(w *world) { w.roll.New.Instances = []string{"i-new-0"}; w.editNode("new-0", unlabelled) },
			noNode + "has yet to get the label eks.amazonaws.com/nodegroup",
		},
		"no node at all": {
			func(w *world) { w.roll.New = &Successor{Group: snapshot.Group{Name: "empty"}, Max: 3} },
			"the new group empty has no node for the pods that have to move: give it a scalingConfig.desiredSize of 1 or more, or raise its size in AWS if the program has that already",
		},
		"a start-up taint":                     {func(w *world) { w.editNode("new-0", tainted("a/agent-not-ready")) }, noNode + "still has the taint a/agent-not-ready"},
		"a taint that the old nodes have lost": {func(w *world) { w.declare("warming") }, noNode + "still has the taint warming"},
		"a DaemonSet's pod crashes":            {func(w *world) { w.add(agent, "old-0", "new-0"); w.editPod("agent-1", unready) }, noAgent},
		"a DaemonSet's pod is missing":         {func(w *world) { w.add(agent, "old-0"); w.publishDaemonSet(nil) }, noAgent},
	} {
		w := newWorld(1, 1)
		w.add(web, "old-0")
		w.roll.Force = true
		c.arrange(w)

		plan, moves := w.run()

		assert.Equal(t, c.says, plan.unhealthy(), name)
		assert.Empty(t, moves, name)
		assert.False(t, w.nodes["old-0"].Spec.Unschedulable, name)
		assert.False(t, w.stall(plan), "force has nothing to override")
	}
}

func TestWhatDoesNotMakeASuccessorUnhealthy(t *testing.T) {
	for name, arrange := range map[string]func(*world){
		"a taint that the old nodes keep": func(w *world) { w.declare("batch-not-ready"); w.editNode("old-0", tainted("batch-not-ready")) },
		"a taint that this roll adds":     func(w *world) { w.declare("startup-batch"); w.roll.Old[0].Taints = nil },
		"a DaemonSet whose loss is accepted": func(w *world) {
			w.add(agent, "old-0")
			w.publishDaemonSet(map[string]string{snapshot.GroupLabel: "old"})
			w.roll.EvictHeldPods = []string{"shop/agent"}
		},
		"a DaemonSet that never worked": func(w *world) {
			w.add(agent, "old-0", "new-0")
			w.editPod("agent-0", unready)
			w.editPod("agent-1", unready)
		},
		"one that worked only on an attempt that was given up": func(w *world) {
			w.addNode("attempt-0", "attempt")
			w.roll.Old = named("old", "attempt")
			w.add(agent, "attempt-0", "new-0")
			w.editPod("agent-1", unready)
		},
		"no node, with no pod to move": func(w *world) { w.roll.New = &Successor{Group: snapshot.Group{Name: "empty"}} },
	} {
		w := newWorld(1, 1)
		arrange(w)

		assert.True(t, expect(t, w).Done, name)
	}
}

func TestOneNodeInTwentyMayLag(t *testing.T) {
	for size, mayLag := range map[int]int{19: 0, 20: 1, 39: 1, 40: 2} {
		w := newWorld(1, size)
		for i := range mayLag {
			w.editNode(fmt.Sprint("new-", i), readiness(corev1.ConditionFalse))
		}
		plan := expect(t, w)
		require.True(t, plan.Done, size)
		require.Equal(t, mayLag > 0, plan.Lagging != "", size)

		w.editNode(fmt.Sprint("new-", mayLag), readiness(corev1.ConditionFalse))
		require.NotEmpty(t, expect(t, w).unhealthy(), size)
	}
}

func TestPreviewLooksPastATaintThatWillBeLifted(t *testing.T) {
	const key = "node.cilium.io/agent-not-ready"
	w := newWorld(1, 0)
	w.roll.New, w.roll.Old[0].Taints = nil, []string{key}
	w.add(web, "old-0", "old-0")
	w.sync()

	preview := Preview(w.cluster, w.roll, &NodeTemplate{Taints: []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoExecute}}}, w.now)

	assert.Empty(t, preview.Blockers)
	require.Len(t, preview.Warnings, 1)
	assert.Contains(t, preview.Warnings[0], "have lost a taint that their group declares")
}

func TestADaemonSetThatTheNewNodesWouldNotRunHoldsTheRoll(t *testing.T) {
	const says = `DaemonSet shop/agent runs on the old nodes and would not on the new: it does not tolerate their taints (to accept that, set drain.evictHeldPods: ["shop/agent"])`
	w := newWorld(1, 1)
	w.add(agent, "old-0")
	w.publishDaemonSet(nil)
	w.add(web.with(func(p *corev1.Pod) {
		p.Spec.Tolerations = []corev1.Toleration{{Key: "gpu", Operator: corev1.TolerationOpExists}}
	}), "old-0")
	w.editNode("new-0", tainted("gpu"))
	w.roll.New.Taints = []string{"gpu"}

	assert.Equal(t, says, expect(t, w).Barriers.Gravest().Reason)

	w.roll.New = nil
	preview := Preview(w.cluster, w.roll, &NodeTemplate{Taints: w.nodes["new-0"].Spec.Taints}, w.now)
	assert.Equal(t, says, preview.Barriers.Gravest().Reason)
	assert.Equal(t, report.WillStop, preview.Outcome(false))
}
