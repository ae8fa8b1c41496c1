package drain

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

func TestNoPodMovesPastAGateEvenByForce(t *testing.T) {
	for verdict, harm := range map[gate.Verdict]string{gate.Fail: "a gate fails", gate.Unknown: ""} {
		w := newWorld(1, 1)
		w.add(app{name: "web", kind: snapshot.KindDeployment}, "old-0")
		w.roll.Force, w.roll.Gates = true, []gate.Answer{{Verdict: gate.Pass}, {Verdict: verdict}}

		plan, moves := w.run()

		assert.Empty(t, moves)
		assert.Equal(t, harm, plan.harm())
		assert.False(t, w.stall(plan))
	}
}

// soaking has moved all of web, and has an hour to wait.
func soaking(t *testing.T, web app, pods ...string) *world {
	w, nodes := newWorld(1, 1), make([]string, len(pods))
	for i := range nodes {
		nodes[i] = "old-0"
	}
	w.add(web, nodes...)
	for _, pod := range pods {
		w.run()
		w.replace(pod, ready)
	}
	plan, _ := w.run()
	require.True(t, plan.Done)
	w.roll.Goal, w.roll.SoakUntil, w.memory = Soak, w.now.Add(time.Hour), NewMemory()
	return w
}

func TestTheSoakKeepsTheOldGroupAndIsNoStall(t *testing.T) {
	w := soaking(t, app{name: "web", kind: snapshot.KindDeployment}, "web-0")
	w.roll.StallTimeout = time.Minute
	clock := NewStallClock(w.roll, w.now)
	stalls := func() bool {
		plan, _ := w.run()
		require.False(t, plan.Done)
		giveUpAt, _ := clock.Observe(plan, w.memory, w.now)
		return !w.now.Before(giveUpAt)
	}

	require.False(t, stalls())
	w.now = w.now.Add(30 * time.Minute)
	require.False(t, stalls())
	w.roll.Gates = []gate.Answer{{Verdict: gate.Unknown}}
	require.False(t, stalls())
	w.now = w.now.Add(time.Minute)
	require.True(t, stalls(), "a gate with no verdict has stallTimeout")

	w.roll.Gates, w.now = nil, w.roll.SoakUntil
	plan, _ := w.run()
	assert.True(t, plan.Done)
}

func TestAWorkloadThatFallsBelowItsFloorFailsTheSoak(t *testing.T) {
	for name, minAvailable := range map[string]*int{"a step": nil, "a budget": new(2)} {
		w := soaking(t, app{name: "web", kind: snapshot.KindDeployment, minAvailable: minAvailable}, "web-0", "web-1", "web-2")
		w.editPod("web-0", unready)
		plan, _ := w.run()
		assert.Empty(t, plan.harm(), name)

		w.editPod("web-1", unready)
		plan, _ = w.run()
		assert.Equal(t, "a workload fell below its floor during the soak", plan.harm(), name)
	}
}

func TestASingleReplicaThatIsDownOutlastsTheSoak(t *testing.T) {
	w := soaking(t, app{name: "web", kind: snapshot.KindDeployment}, "web-0")
	w.editPod("web-0", unready)
	w.now = w.roll.SoakUntil

	plan, _ := w.run()

	assert.False(t, plan.Done)
	assert.Len(t, Unready(w.cluster, w.memory, w.roll, w.now), 1)
}

func TestARollbackKeepsTheFloorsOfTheRoll(t *testing.T) {
	w := newWorld(1, 1)
	w.add(app{name: "web", kind: snapshot.KindDeployment}, "old-0", "old-0", "old-0")
	w.run()
	w.replace("web-0", ready)
	w.run()
	w.replace("web-1", unready)
	w.editNode("old-0", func(n *corev1.Node) { n.Spec.Unschedulable = false; delete(n.Annotations, snapshot.LeavingAnnotation) })
	w.editNode("old-0", func(n *corev1.Node) {
		n.Annotations[snapshot.TurnAnnotation] = `{"over": true, "targets": {"Deployment/shop/web": 3}}`
	})
	w.roll.Goal, w.roll.Old, w.roll.New.Name, w.memory = Back, named("new"), "old", NewMemory()

	_, moves := w.run()

	assert.Equal(t, []string{"evict web-1"}, moves, "web-0 waits until the broken pod is mended")
}
