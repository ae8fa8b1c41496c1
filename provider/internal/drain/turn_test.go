package drain

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

func TestEveryOldNodeIsKeptFromTheAutoscaler(t *testing.T) {
	w := newWorld(2, 1)
	w.roll.Goal = Cordon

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

func TestTheLastOldNodeStaysInTheLoadBalancers(t *testing.T) {
	for name, c := range map[string]struct {
		service corev1.ServiceType
		set     *time.Duration
		delay   time.Duration
	}{
		"by default":         {corev1.ServiceTypeLoadBalancer, nil, 3 * time.Minute},
		"for as long as set": {corev1.ServiceTypeNodePort, new(time.Hour), time.Hour},
		"unless turned off":  {corev1.ServiceTypeLoadBalancer, new(time.Duration(0)), 0},
		"or there is none":   {corev1.ServiceTypeClusterIP, nil, 0},
	} {
		w := newWorld(3, 1)
		w.roll.MaxUnavailable, w.roll.LoadBalancerDelay, w.roll.StallTimeout = 3, c.set, time.Minute
		w.publish(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "front"}, Spec: corev1.ServiceSpec{Type: c.service}})
		readyNow := func(n *corev1.Node) { n.Status.Conditions[0].LastTransitionTime.Time = w.now }
		w.editNode("new-0", readyNow)

		if plan := expect(t, w); c.delay > 0 {
			require.Equal(t, 2, plan.Drained, name)
			require.NotContains(t, w.nodes["old-2"].Labels, corev1.LabelNodeExcludeBalancers, name)
			giveUpAt, _ := NewStallClock(w.roll, w.now).Observe(plan, w.memory, w.now)
			require.Equal(t, w.now.Add(c.delay+time.Minute), giveUpAt, "the wait is no stall")
		}

		w.now = w.now.Add(c.delay)
		w.addNode("new-1", "new")
		w.editNode("new-1", readyNow)
		require.True(t, expect(t, w).Done, name)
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
	assert.Equal(t, "shop/db-0, which runs this update, is moving to a new node", plan.Stop().Hold.Reason)
}

func TestAJobThatRunsPulumiDoesNotWaitForItself(t *testing.T) {
	w := newWorld(1, 1)
	w.roll.PulumiPod, w.roll.EvictHeldPods = PulumiPod{Hostname: "ci-0", Namespace: "shop"}, []string{"*/*"}
	w.add(app{name: "ci", kind: "Job"}.with(runsOnce), "old-0")

	plan := expect(t, w)

	assert.False(t, plan.Done)
	assert.Equal(t, "only shop/ci-0 is left, which runs this update and has to end first", plan.Stop().Hold.Reason)
}

func TestSomebodyElsesCordonIsRecordedAsTheirs(t *testing.T) {
	w := newWorld(1, 1)
	w.editNode("old-0", func(n *corev1.Node) { n.Spec.Unschedulable, n.Labels[corev1.LabelNodeExcludeBalancers] = true, "" })

	require.True(t, expect(t, w).Done)

	assert.Equal(t, snapshot.CordonedBefore, w.nodes["old-0"].Annotations[snapshot.LeavingAnnotation])
	assert.False(t, snapshot.TurnOf(w.nodes["old-0"]).Excluded)
}
