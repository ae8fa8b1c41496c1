package drain

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

var operated = app{name: "agent", kind: "Agent"}

func requiresOld0(p *corev1.Pod) {
	p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{"old-0"}},
		}}},
	}}}
}

func bornOnItsNode(p *corev1.Pod) {
	p.ManagedFields = []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:nodeName":{}}}`)}}
}

func TestWhichPodsBelongToTheirNode(t *testing.T) {
	const misfit = "no node that stays matches its node selector or affinity"
	for name, c := range map[string]struct {
		app  app
		says string
	}{
		"pinned by an operator":      {operated.with(requiresOld0), ""},
		"created on its node":        {operated.with(bornOnItsNode, runsOnce), ""},
		"marked for the autoscaler":  {web.with(annotated(snapshot.DaemonSetPodAnnotation, "true")), ""},
		"not a Deployment's":         {web.with(requiresOld0), misfit},
		"not one with a claim":       {operated.with(requiresOld0, mountsData), misfit},
		"not a Job's":                {app{name: "job", kind: "Job"}.with(requiresOld0, runsOnce), "is still running"},
		"not one that was scheduled": {operated.with(runsOnce), "may never end"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(1, 0)
			w.add(c.app, "old-0")
			preview := w.preview()
			w.addNode("new-0", "new")

			plan := expect(t, w)

			assert.Equal(t, c.says == "", plan.Done)
			assert.Empty(t, plan.Left)
			if c.says == "" {
				assert.Zero(t, preview.PodsLeft)
				return
			}
			assert.Contains(t, report.List("", preview.Blockers), c.says)
			assert.Contains(t, report.List("", plan.Blockers), c.says)
		})
	}
}

func TestAPerNodePodsBudgetDecides(t *testing.T) {
	for _, deleted := range []bool{true, false} {
		w := newWorld(1, 1)
		w.add(operated.budget(1).with(bornOnItsNode, runsOnce), "old-0")
		w.add(web.with(priority(snapshot.CriticalPriority)), "old-0")
		const held = "PodDisruptionBudget shop/agent allows no disruption (needs 1 healthy, has 1)"
		require.Equal(t, []string{"shop/agent-0: " + held}, report.Summarize(w.preview().Blockers))

		expect(t, w, "evict web-0")
		w.replace("web-0", ready)
		require.Equal(t, []string{"shop/agent-0 on old-0: " + held}, report.Summarize(expect(t, w, "probe agent-0").Blockers))

		if deleted {
			w.cluster.Remove(budgetOf("agent", nil, 0, 0, 0))
		} else {
			*w.apps["agent"].minAvailable = 0
			w.publishBudget(w.apps["agent"])
			expect(t, w, "evict agent-0")
			w.remove("agent-0")
		}
		require.True(t, expect(t, w).Done)
	}
}

func TestANodeKeepsItsDaemonsWhileItHasPodsToMove(t *testing.T) {
	w := newWorld(3, 1)
	w.roll.PauseAfter, w.roll.Old[0].Taints = new(0), []string{snapshot.RetiringTaint}
	w.add(web, "old-0", "old-1")
	plan := expect(t, w)
	require.False(t, plan.paused(), "EKS has yet to taint the nodes")
	require.True(t, Decide(w.cluster, w.memory, w.roll, plan.Recheck).paused(), "and may never")
	require.Equal(t, w.now.Add(time.Minute), plan.Recheck)

	for _, name := range []string{"old-0", "old-1", "old-2"} {
		w.editNode(name, func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: "theirs"}, {Key: snapshot.RetiringTaint}} })
	}
	require.True(t, expect(t, w).paused())

	assert.Equal(t, []corev1.Taint{{Key: "theirs"}}, w.nodes["old-0"].Spec.Taints)
	assert.Len(t, w.nodes["old-2"].Spec.Taints, 2, "it has no pod to serve")
	w.memory = NewMemory()
	require.True(t, expect(t, w).paused(), "the next run does not wait again")
}

func TestALateJoinerKeepsItsTaintUntilItIsCordoned(t *testing.T) {
	w := newWorld(1, 1)
	w.add(web, "old-0")
	w.editNode("old-0", tainted(snapshot.RetiringTaint))
	w.editNode("new-0", readiness(corev1.ConditionFalse))

	expect(t, w)

	assert.Len(t, w.nodes["old-0"].Spec.Taints, 1)
}

func TestAPinnedRolloutIsNoDaemon(t *testing.T) {
	pod := snapshot.NewPod(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Labels:          map[string]string{"rollouts-pod-template-hash": "5d4f"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web-5d4f", Controller: new(true)}},
			ManagedFields:   []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1(`{"f:spec": {"f:nodeName": {}}}`)}},
		},
		Spec: corev1.PodSpec{NodeName: "old-0"},
	})

	require.Equal(t, snapshot.KindRollout, pod.Workload.Kind)
	require.True(t, pod.Movable())
}
