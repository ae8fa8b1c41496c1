package drain

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// withNoSpare has four old nodes of 4 CPUs, and a new group with none.
func withNoSpare() *world {
	w := newWorld(4, 0)
	w.roll.Course, w.roll.NoSurge = CourseOnto(&lineage.Waves{Size: 4, Before: 4, Old: 4, Max: 4}), false
	w.roll.Coming = &NodeTemplate{SameSize: true}
	for i := range 4 {
		w.roll.Old[0].Instances, w.roll.Old[0].Desired = append(w.roll.Old[0].Instances, fmt.Sprint("i-old-", i)), i+1
	}
	return w
}

func unschedulable(p *corev1.Pod) {
	p.Spec.NodeName, p.Status.Phase = "", corev1.PodPending
	p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "no room"}}
}

var everyNode = []string{"old-0", "old-1", "old-2", "old-3"}

func TestWhatAWaveWithNoSpareNodeMoves(t *testing.T) {
	whole, half := cpu("4"), cpu("2")
	for name, c := range map[string]struct {
		arrange func(*world)
		moves   []string
		stop    string
	}{
		"one node's pod":         {func(w *world) { w.add(web.with(whole), everyNode...) }, []string{"evict web-0"}, ""},
		"also under drain.surge": {func(w *world) { w.add(web.with(whole), everyNode...); w.surgeAll() }, []string{"evict web-0"}, ""},
		"two at a pace of two":   {func(w *world) { w.add(web.with(whole).budget(2), everyNode...); w.roll.MaxUnavailable = 2 }, []string{"evict web-0", "evict web-1"}, ""},
		"two pods of one on the last node": {func(w *world) {
			w.add(web.with(whole), everyNode[:3]...)
			w.add(db.with(half), "old-3", "old-3")
			w.roll.EvictHeldPods = []string{"shop/db"}
		}, nil, "StatefulSet shop/db can spare only 1 pod"},
		"a single replica": {func(w *world) {
			w.add(web.with(whole), everyNode[1:]...)
			w.add(web.named("solo").with(whole), "old-0")
		}, nil, `would have no Ready pod until the next node has joined (to accept that, set drain.evictHeldPods: ["shop/solo"])`},
		"a single replica whose gap is accepted": {func(w *world) {
			w.add(web.with(whole), everyNode[1:]...)
			w.add(web.named("solo").with(whole), "old-0")
			w.roll.EvictHeldPods = []string{"shop/solo"}
		}, []string{"evict solo-0"}, ""},
		"a taint on the nodes to come": {func(w *world) {
			w.add(web.with(whole), everyNode...)
			w.roll.Coming.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
		}, nil, "it may not fit on the node that AWS launches"},
		"a zone that AWS may not choose": {func(w *world) {
			w.inZones(map[string]string{"old-0": "a", "old-1": "a", "old-2": "a", "old-3": "a"})
			w.add(web.with(whole, func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "a"} }), everyNode...)
			w.roll.Coming.Choices = map[string][]string{corev1.LabelTopologyZone: {"a", "b"}}
		}, nil, "it may not fit on the node that AWS launches"},
		"a pod that would preempt": {func(w *world) {
			w.add(web.with(half, priority(10)), everyNode...)
			w.add(db.with(half), everyNode...)
		}, nil, "would preempt"},
		"nothing from nodes that a Job holds": {func(w *world) {
			w.add(web.with(whole), everyNode...)
			w.add(app{name: "backup", kind: "Job"}.with(runsOnce), everyNode...)
		}, nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := withNoSpare()
			c.arrange(w)

			plan, moves := w.run()

			assert.Equal(t, c.moves, moves)
			assert.Empty(t, plan.Remove)
			if c.stop == "" {
				require.Nil(t, plan.Stop())
			} else {
				require.NotNil(t, plan.Stop())
				assert.Contains(t, plan.Stop().Error(), c.stop)
			}
		})
	}
}

func TestAWaveIsAsLargeAsItsWorkloadsCanBear(t *testing.T) {
	w := withNoSpare()
	w.roll.MaxUnavailable = 4
	w.add(web.with(cpu("4")).budget(3), everyNode...)

	w.run()

	assert.Equal(t, 1, countFunc(w.cluster.Nodes, func(n *snapshot.Node) bool { return n.Cordoned }))
}

func TestNeitherAPauseNorTheNextWaveComesWhileAPodWaits(t *testing.T) {
	for _, pauseAfter := range []*int{nil, new(1)} {
		w := withNoSpare()
		w.roll.PauseAfter = pauseAfter
		w.add(web.with(cpu("4")).budget(1), everyNode...)
		w.run()
		w.replace("web-0", unschedulable)
		expectWaiting := func() Plan {
			plan, moves := w.run()
			require.Empty(t, moves)
			require.Nil(t, plan.Stop())
			return plan
		}

		require.Len(t, expectWaiting().Remove, 1)
		w.terminate("old-0")
		w.memory = NewMemory()
		require.Equal(t, 1, expectWaiting().Grow)
		w.roll.New.Desired = 1
		expectWaiting()
		w.addNode("new-0", "new")
		expectWaiting()

		w.editPod("web-0", func(p *corev1.Pod) { p.Spec.NodeName = "new-0"; ready(p) })
		plan, moves := w.run()
		assert.Equal(t, pauseAfter != nil, plan.paused())
		assert.Equal(t, pauseAfter != nil, len(moves) == 0)
	}
}

func TestNoWaveBeginsBeforeTheLastOnesPodExists(t *testing.T) {
	w := withNoSpare()
	w.add(web.with(cpu("4")).budget(1), everyNode...)
	w.run()
	w.remove("web-0")
	w.run()
	w.terminate("old-0")
	w.roll.New.Desired = 1
	w.addNode("new-0", "new")

	_, moves := w.run()

	assert.Empty(t, moves)
	assert.False(t, w.nodes["old-1"].Spec.Unschedulable)
}
