package drain

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// What is not known never counts as safe.

func (w *world) silence(nodes ...string) {
	for _, name := range nodes {
		w.editNode(name, func(n *corev1.Node) {
			n.Status.Conditions[0].Status, n.Status.Conditions[0].LastTransitionTime.Time = corev1.ConditionUnknown, w.now
		})
	}
}

func TestANodeIsItsInstancesGroups(t *testing.T) {
	w := newWorld(1, 1)
	w.add(web, "old-0")
	w.editNode("old-0", unlabelled)
	w.editNode("new-0", func(n *corev1.Node) { n.Labels[snapshot.GroupLabel] = "old" }) // as user data may
	w.roll.Old[0].Instances, w.roll.New.Instances = []string{"i-old-0"}, []string{"i-new-0"}

	expect(t, w, "evict web-0")

	assert.False(t, w.nodes["new-0"].Spec.Unschedulable)
}

func TestWithoutItsInstancesAGroupThatIsShortOfNodesIsNotCalledEmpty(t *testing.T) {
	w := newWorld(2, 1)
	w.roll.Old[0].Desired, w.roll.Old[0].ByLabel = 2, true
	w.add(web, "old-1")
	w.editNode("old-1", func(n *corev1.Node) { unlabelled(n); n.CreationTimestamp.Time = w.now })

	plan := expect(t, w)
	require.False(t, plan.Done)
	require.Contains(t, report.Summarize(plan.Blockers)[0], "node old-1: it has no label eks.amazonaws.com/nodegroup, and may be one of the 2 nodes of old")

	w.now = w.now.Add(labelDelay)
	require.True(t, expect(t, w).Done, "by now it is somebody else's")

	w.editNode("old-0", unlabelled)
	require.False(t, expect(t, w).Done, "unless the group shows no node at all")
}

func TestAPartitionIsNotTakenForADeath(t *testing.T) {
	w := newWorld(3, 1)
	w.roll.MaxUnavailable = 3
	w.add(web, "old-0", "old-1")
	w.silence("old-0")
	require.Contains(t, report.Summarize(expect(t, w, "evict web-1").Blockers), "shop/web-0 on old-0: its node has only just become unreachable")

	w.silence("old-1")
	w.now = w.now.Add(time.Hour)

	require.Contains(t, report.Summarize(expect(t, w).Blockers), "shop/web-0 on old-0: most nodes of old are unreachable, so it may well be running still")
}

func TestOnOneUnreachableNodeOnlyWhatComesBackIsEvicted(t *testing.T) {
	w := newWorld(3, 1)
	w.add(web, "old-0", "old-0")
	w.add(app{name: "debug", kind: snapshot.KindPod}, "old-0")
	w.add(app{name: "job", kind: "Job"}.with(runsOnce), "old-0")
	w.silence("old-0")
	w.now = w.now.Add(partitionSpread)

	require.Len(t, expect(t, w, "evict web-0", "evict web-1").Blockers, 2)

	for _, name := range []string{"debug-0", "job-0"} { // as Kubernetes does after five minutes
		w.editPod(name, func(p *corev1.Pod) { p.DeletionTimestamp = &p.CreationTimestamp })
	}
	require.True(t, expect(t, w).Done)
}

func TestARevertLeavesAnAttemptWhoseNodesAllFellSilent(t *testing.T) {
	w := newWorld(1, 1)
	w.addNode("attempt-0", "attempt")
	w.roll.Old = named("old", "attempt")
	w.add(web, "attempt-0")
	w.silence("attempt-0")
	w.now = w.now.Add(partitionSpread)

	expect(t, w, "evict web-0")
}
