package drain

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	w.roll.Stage, w.roll.Soak, w.roll.SoakNoted, w.memory = Soak, time.Hour, w.now, NewMemory()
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

	w.roll.Gates, w.now = nil, epoch.Add(time.Hour)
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

func TestASingleReplicaThatDiesFailsTheSoakAtOnce(t *testing.T) {
	w := soaking(t, web, "web-0")
	w.editPod("web-0", unready)

	plan, _ := w.run()

	assert.Equal(t, "a workload fell below its floor during the soak", plan.harm())
}

func TestAGapThatAnotherDrainMakesDoesNotFailTheSoak(t *testing.T) {
	w := soaking(t, web, "web-0")
	w.editPod("web-0", unready)
	w.memory.drains = 2
	w.memory.movedOff[snapshot.Workload{Kind: snapshot.KindDeployment, Namespace: "shop", Name: "web"}] = "another"

	plan, _ := w.run()
	assert.Empty(t, plan.harm())

	w.memory.drains = 0
	plan, _ = w.run()
	assert.NotEmpty(t, plan.harm(), "that drain has ended")
}

func killedAt(at time.Time) podEdit {
	return func(p *corev1.Pod) {
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{
			Name: "app", RestartCount: 1, Ready: true,
			LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "OOMKilled", ExitCode: 137, FinishedAt: metav1.NewTime(at)}},
		}}
	}
}

func TestARestartInTheSoakIsHarmUnlessItIsNoNews(t *testing.T) {
	for name, c := range map[string]struct {
		onOldNodes, onNewNodes time.Duration
		harm                   bool
	}{
		"it never did before":    {onNewNodes: time.Minute, harm: true},
		"it last did a week ago": {onOldNodes: -7 * 24 * time.Hour, onNewNodes: time.Minute, harm: true},
		"it did an hour ago":     {onOldNodes: -time.Hour, onNewNodes: time.Minute},
		"it did as it started":   {onNewNodes: -time.Second},
	} {
		a := web
		if c.onOldNodes != 0 {
			a = web.with(killedAt(epoch.Add(c.onOldNodes)))
		}
		w := soaking(t, a, "web-0", "web-1")
		w.now = w.now.Add(2 * time.Minute)
		w.editPod("web-1", killedAt(epoch.Add(c.onNewNodes)))

		plan, _ := w.run()

		require.Equal(t, c.harm, plan.harm() != "", name)
		if c.harm {
			assert.Contains(t, plan.Blockers[0].Reason, "OOMKilled", name)
		}
	}
}

func TestTheSoakCountsOnlyTimeInWhichTheGatesPassed(t *testing.T) {
	w := soaking(t, web, "web-0")
	doneAfter := func(wait time.Duration, verdict gate.Verdict) bool {
		w.now, w.roll.Gates = w.now.Add(wait), []gate.Answer{{Verdict: verdict}}
		plan, _ := w.run()
		return plan.Done
	}

	require.False(t, doneAfter(0, gate.Pass))
	require.False(t, doneAfter(10*time.Minute, gate.Pass))
	require.False(t, doneAfter(time.Second, gate.Unknown))
	require.False(t, doneAfter(2*time.Hour, gate.Pass))
	require.False(t, doneAfter(49*time.Minute, gate.Pass))
	require.True(t, doneAfter(time.Minute, gate.Pass))
}

func TestTheSoakBeginsAgainWhenAPodMoves(t *testing.T) {
	w := soaking(t, web, "web-0")
	w.now = w.now.Add(59 * time.Minute)
	w.add(web.named("late"), "old-0")
	expect(t, w, "evict late-0")
	w.replace("late-0", ready)

	w.now = w.now.Add(59 * time.Minute)
	assert.False(t, expect(t, w).Done)
	w.now = w.now.Add(time.Minute)
	assert.True(t, expect(t, w).Done)
}

func TestAWorkloadThatDiesAfterItsTurnHoldsTheRoll(t *testing.T) {
	for name, oldNodes := range map[string]int{"the next node stays": 2, "the roll does not end": 1} {
		w := newWorld(oldNodes, 1)
		w.add(web, "old-0")
		if oldNodes > 1 {
			w.add(db, "old-1")
		}
		w.roll.PauseAfter = new(1)
		expect(t, w, "evict web-0")
		w.replace("web-0", ready)
		w.run()
		w.editPod("web-0", unready)
		w.roll.PauseAfter, w.memory = nil, NewMemory()

		plan := expect(t, w)

		require.False(t, plan.Done, name)
		assert.Equal(t, "Deployment shop/web", plan.Blockers[0].Subject, name)
	}
}

func TestAFloorOutlastsANodeThatIsReclaimed(t *testing.T) {
	w := newWorld(3, 1)
	w.add(web, "old-0", "old-1", "old-2")
	expect(t, w, "evict web-0")
	w.replace("web-0", unready)
	w.removeNode(w.nodes["old-0"])
	w.memory = NewMemory()

	expect(t, w)
}

func TestAPodThatAnotherGroupSentIsOursToAnswerFor(t *testing.T) {
	w := newWorld(0, 1)
	w.addNode("elder-0", "elder")
	w.add(web, "elder-0")
	ours := w.roll
	w.roll.Old, w.roll.Ledger = named("elder"), &Ledger{}
	expect(t, w, "evict web-0")
	w.replace("web-0", unready)
	w.roll = ours

	assert.False(t, expect(t, w).Done)
}
