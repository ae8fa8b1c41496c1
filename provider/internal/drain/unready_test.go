package drain

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

func TestACanaryThatFailsDuringThePauseStopsTheNextRun(t *testing.T) {
	w := newWorld(3, 1)
	w.roll.PauseAfter = new(1)
	w.add(web, "old-0", "old-1", "old-2")
	expect(t, w, "evict web-0")
	w.replace("web-0", ready)
	require.True(t, expect(t, w).paused())
	w.editPod("web-0", unready)

	w.memory, w.roll.PauseAfter, w.now = NewMemory(), nil, w.now.Add(24*time.Hour)

	require.Contains(t, report.Summarize(expect(t, w).Blockers), "Deployment shop/web: 2 of 3 pods are Ready; web-0 on new-0 is not")
}

func TestAnUnreadyPodThatUsesUpTheBudgetGoesOutOfTurn(t *testing.T) {
	w := newWorld(3, 1)
	w.add(web.budget(2), "old-0", "old-1", "old-2")
	w.editPod("web-2", unready)

	expect(t, w, "probe web-0", "evict web-2")
	w.replace("web-2", ready)
	expect(t, w, "evict web-0")
}

func TestAnEvictionOutOfTurnIsRepeatedIfItFails(t *testing.T) {
	w := newWorld(2, 1)
	w.add(db, "old-1", "old-0")
	w.editPod("db-0", unready)
	w.outage = errors.New("connection reset")
	expect(t, w, "probe db-0")

	w.outage, w.now = nil, w.now.Add(lastRetry)

	expect(t, w, "evict db-0")
}

func TestAnOrderedStatefulSetLosesNoPodThatItWouldNotBringBack(t *testing.T) {
	w := newWorld(3, 1)
	w.add(db, "old-2", "old-1", "old-0")
	w.editPod("db-0", unready)
	const waits = "shop/db-2 on old-0: StatefulSet shop/db would not bring it back while db-0 is not Ready"

	expect(t, w, "evict db-0")
	w.remove("db-0")
	require.Contains(t, report.Summarize(expect(t, w).Blockers), waits)
	w.editPod(w.spawn(w.apps["db"]), func(p *corev1.Pod) { p.Spec.NodeName = "new-0" })
	require.Contains(t, report.Summarize(expect(t, w).Blockers), waits)

	w.apps["db"].parallel = true
	w.publishController(w.apps["db"])
	expect(t, w, "evict db-2")
}

func TestARevertMendsAnOrderedStatefulSetThatWaitsForABrokenPod(t *testing.T) {
	w := newWorld(2, 1)
	w.add(db, "old-0", "old-1")
	expect(t, w, "evict db-0")
	w.replace("db-0", ready)
	expect(t, w, "evict db-1")
	w.editPod("db-0", func(p *corev1.Pod) {
		p.Status.Conditions[0].Status, p.Status.Conditions[0].LastTransitionTime.Time = corev1.ConditionFalse, w.now
	})
	w.remove("db-1") // and it does not come back

	w.addNode("third-0", "third")
	w.memory, w.roll.Old, w.roll.New.Name = NewMemory(), named("old", "new"), "third"

	expect(t, w, "evict db-0")
}

func TestARevertRecoversOneReplicaWhoseBudgetNeedsNone(t *testing.T) {
	w := newWorld(1, 1)
	w.add(web.budget(0), "old-0")
	expect(t, w, "evict web-0")
	w.replace("web-0")

	w.addNode("third-0", "third")
	w.memory, w.roll.Old, w.roll.New.Name = NewMemory(), named("old", "new"), "third"

	expect(t, w, "probe web-0", "delete web-0")
}

func TestAJobThatCannotStartIsWaitedForOnlySoLong(t *testing.T) {
	w := newWorld(1, 1)
	w.add(app{name: "job", kind: "Job"}.with(runsOnce), "old-0")
	w.now = w.now.Add(time.Hour)
	w.editPod("job-0", func(p *corev1.Pod) {
		unready(p)
		p.Status.InitContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(w.now)}}}}
		p.Status.Phase = corev1.PodPending
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}}}
	})

	require.Equal(t, w.now.Add(startGrace), expect(t, w).Recheck)
	w.now = w.now.Add(startGrace)
	expect(t, w, "evict job-0")
}

func TestAReplacementWithNoNodeQuotesTheScheduler(t *testing.T) {
	w := newWorld(1, 1)
	w.add(web, "old-0")
	expect(t, w, "evict web-0")

	w.replace("web-0", func(p *corev1.Pod) {
		p.Spec.NodeName = ""
		p.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse,
			Message: "0/2 nodes are available: 1 node(s) didn't have free ports. preemption: 0/2 nodes are available.",
		}}
	})

	require.Equal(t, []string{"Deployment shop/web: 0 of 1 pods are Ready; web-0 has not been scheduled (0/2 nodes are available: 1 node(s) didn't have free ports)"},
		report.Summarize(expect(t, w).Blockers))
}
