package drain

import (
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

// Ready is not always done, nor running alive.

func TestFloorsCountAvailablePods(t *testing.T) {
	for _, a := range []app{web, web.budget(1), db.named("web"), db.named("web").budget(1)} {
		w := newWorld(1, 1)
		a.minReady = time.Minute
		w.add(a, "old-0", "old-0")
		w.now = w.now.Add(time.Hour)
		expect(t, w, "evict web-0")
		w.replace("web-0", ready)

		plan := expect(t, w)
		require.Contains(t, report.Summarize(plan.Blockers), a.kind+" shop/web: 2 of 2 pods are Ready, but not yet for its minReadySeconds (1m)")
		require.Equal(t, w.now.Add(time.Minute), plan.Recheck)
		w.now = plan.Recheck
		expect(t, w, "evict web-1")
	}
}

func TestPreviewTellsOfAWaitLongerThanAStall(t *testing.T) {
	w := newWorld(1, 1)
	w.add(app{name: "web", kind: web.kind, minReady: 2 * time.Hour}, "old-0", "old-0")

	require.Equal(t, []string{"shop/web-0 and 1 more: its replacement counts only after its minReadySeconds (2h), so the roll stops unless drain.stallTimeout is longer"},
		report.Summarize(w.preview().Harms))
}

func TestACronJobIsNamedForItsRunsAndABriefOneIsNoBlocker(t *testing.T) {
	w := newWorld(1, 1)
	w.add(app{name: "report-" + strconv.FormatInt(w.now.Unix()/60, 10), kind: "Job"}.with(runsOnce), "old-0")
	name := slices.Collect(maps.Keys(w.pods))[0]
	w.editPod(name, func(p *corev1.Pod) { p.CreationTimestamp = metav1.NewTime(w.now) })

	w.now = w.now.Add(20 * time.Second)
	require.Empty(t, w.preview().Blockers)

	w.now = w.now.Add(time.Hour)
	require.Equal(t, []string{"shop/" + name + `: a run of CronJob shop/report is still running (to evict it, set drain.evictHeldPods: ["shop/report"])`},
		report.Summarize(w.preview().Blockers))
	w.roll.EvictHeldPods = []string{"shop/report"}
	expect(t, w, "evict "+name)
}

func TestAJobThatASidecarKeepsRunning(t *testing.T) {
	w := newWorld(1, 1)
	w.add(app{name: "job", kind: "Job"}.with(runsOnce), "old-0")
	w.editPod("job-0", func(p *corev1.Pod) {
		p.Status.ContainerStatuses = []corev1.ContainerStatus{
			{Name: "proxy", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
			{Name: "main", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(epoch.Add(-24 * time.Hour))}}},
		}
	})
	const reason = `Job shop/job is still running, but its container main ended at 2025-12-31T00:00:00Z with code 0, leaving only proxy ` +
		`(to evict it, set drain.evictHeldPods: ["shop/job"])`

	require.Equal(t, []string{"shop/job-0: " + reason}, report.Summarize(w.preview().Blockers))
	require.Equal(t, []string{"shop/job-0 on old-0: " + reason}, report.Summarize(expect(t, w).Blockers))
	w.roll.EvictHeldPods = []string{"shop/job"}
	expect(t, w, "evict job-0")
}

func TestABudgetThatCannotBeWorkedOut(t *testing.T) {
	w := newWorld(1, 1)
	w.add(operated.budget(1), "old-0")
	budget := budgetOf("agent", map[string]string{"app": "agent"}, 0, 0, 0)
	budget.Status.Conditions = []metav1.Condition{{Type: policyv1.DisruptionAllowedCondition, Reason: policyv1.SyncFailedReason, Message: "no scale"}}
	w.publish(budget)
	const reason = "PodDisruptionBudget shop/agent allows no disruption, because Kubernetes cannot work it out (SyncFailed: no scale); " +
		"give it a whole number as minAvailable, or give its pods' controller a scale subresource"

	require.Equal(t, []string{"shop/agent-0: " + reason}, report.Summarize(w.preview().Blockers))
	require.Equal(t, []string{"shop/agent-0 on old-0: " + reason}, report.Summarize(expect(t, w, "probe agent-0").Blockers))
}

func TestAReplacementThatIsNotReadyIsNamedWithItsReason(t *testing.T) {
	waiting := func(reason, message string) corev1.ContainerState {
		return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	}
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	killed := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"}}
	for reason, status := range map[string]corev1.ContainerStatus{
		"container main is waiting (ErrImagePull: no match for platform)":                         {State: waiting("ErrImagePull", "no match\nfor platform")},
		"container main is waiting (CrashLoopBackOff), and last exited with code 137 (OOMKilled)": {State: waiting("CrashLoopBackOff", "5m"), LastTerminationState: killed},
		"container main exited with code 137 (OOMKilled)":                                         {State: killed},
		"container main has not passed its startup probe (a command)":                             {State: running},
		"container main fails its readiness probe (GET /healthz on port 8080)":                    {State: running, Started: new(true)},
		"its readiness gate target-health has not passed":                                         {State: running, Ready: true},
	} {
		w := newWorld(1, 1)
		w.add(web, "old-0")
		expect(t, w, "evict web-0")

		w.replace("web-0", func(p *corev1.Pod) {
			status.Name, p.Spec.ReadinessGates = "main", []corev1.PodReadinessGate{{ConditionType: "target-health"}}
			p.Status.ContainerStatuses, p.Spec.Containers = []corev1.ContainerStatus{status}, []corev1.Container{{
				Name:           "main",
				StartupProbe:   &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"ping", "hunter2"}}}},
				ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz?key=hunter2", Port: intstr.FromInt(8080)}}},
			}}
		})

		assert.Equal(t, []string{"Deployment shop/web: 0 of 1 pods are Ready; web-0 on new-0 is not: " + reason}, report.Summarize(expect(t, w).Blockers))
	}
}

// The budget's controller counts only the workloads that have a pod, and so allows more just when one has none.
func TestABudgetsFloorHoldsAcrossItsWorkloads(t *testing.T) {
	w := newWorld(1, 1)
	w.add(db.named("a").with(role("db")), "old-0")
	w.add(db.named("b").with(role("db")), "old-0")
	publish := func(needed, healthy, expected int) {
		b := budgetOf("db", map[string]string{"role": "db"}, needed, healthy, expected)
		b.Spec.MaxUnavailable = new(intstr.FromInt(1))
		w.publish(b)
	}
	publish(1, 2, 2)
	expect(t, w, "evict a-0")

	w.remove("a-0")
	publish(0, 1, 1)
	expect(t, w)

	w.editPod(w.spawn(w.apps["a"]), on("new-0"))
	publish(1, 2, 2)
	expect(t, w, "evict b-0")
}
