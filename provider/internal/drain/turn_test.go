package drain

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

func TestEveryOldNodeIsKeptFromTheAutoscaler(t *testing.T) {
	w := newWorld(2, 1)
	w.roll.Stage = Close

	require.True(t, expect(t, w).Done)

	for name, n := range w.nodes {
		assert.Equal(t, "true", n.Annotations[snapshot.ScaleDownAnnotation], name)
	}
}

func TestAThirdGroupTakesTheSuspectPodsFirst(t *testing.T) {
	for _, reverts := range []bool{true, false} {
		w := newWorld(2, 1)
		w.roll.PauseAfter = new(1)
		w.add(web, "old-0", "old-1")
		expect(t, w, "evict web-0")
		w.replace("web-0", ready)
		require.True(t, expect(t, w).paused())

		w.addNode("third-0", "third")
		w.memory, w.roll.Old, w.roll.New.Name, w.roll.New.Reverts = NewMemory(), named("old", "new"), "third", reverts
		expect(t, w, "evict web-0")
		w.replace("web-0", ready, func(p *corev1.Pod) { p.Spec.NodeName = "third-0" })

		if reverts {
			expect(t, w, "evict web-1")
		} else {
			require.True(t, expect(t, w).paused(), "another image gets a canary of its own")
		}
	}
}

func TestThePodThatRunsPulumiGoesLast(t *testing.T) {
	w := newWorld(2, 1)
	w.roll.PulumiPod, w.roll.Force = PulumiPod{Hostname: "db-0"}, true
	w.add(db, "old-0")
	w.add(web, "old-1")

	expect(t, w, "evict web-0")
	w.replace("web-0", ready)
	w.memory.drains = 2
	require.False(t, expect(t, w).Done)
	w.memory.drains = 1

	plan := expect(t, w, "evict db-0")
	assert.False(t, plan.Done)
	assert.Equal(t, "shop/db-0, which runs this update, is moving to a new node", plan.Stop().Barrier.Reason)
}

func TestAJobThatRunsPulumiDoesNotWaitForItself(t *testing.T) {
	w := newWorld(1, 1)
	w.roll.PulumiPod, w.roll.EvictHeldPods = PulumiPod{Hostname: "ci-0", Namespace: "shop"}, []string{"*/*"}
	w.add(app{name: "ci", kind: "Job"}.with(runsOnce), "old-0")

	plan := expect(t, w)

	assert.False(t, plan.Done)
	assert.Equal(t, "only shop/ci-0 is left, which runs this update and has to end first", plan.Stop().Barrier.Reason)
}

func TestSomebodyElsesCordonIsRecordedAsTheirs(t *testing.T) {
	w := newWorld(1, 1)
	w.editNode("old-0", func(n *corev1.Node) { n.Spec.Unschedulable, n.Labels[corev1.LabelNodeExcludeBalancers] = true, "" })

	require.True(t, expect(t, w).Done)

	assert.Equal(t, snapshot.CordonedBefore, w.nodes["old-0"].Annotations[snapshot.LeavingAnnotation])
	assert.Nil(t, snapshot.ExclusionOf(w.nodes["old-0"]))
}
