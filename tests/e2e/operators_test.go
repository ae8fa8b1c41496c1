package e2e

// The pods that an operator runs.

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

// With a primary on every node, no order of nodes would do.
func TestDatabasesHandOverOnceTheirReplicasHaveMoved(t *testing.T) {
	s := rolling(t)
	for i, node := range s.group(s.first).Nodes {
		database(s, []string{"orders", "users", "stock"}[i], node)
	}
	s.guard("api", lab.OnePerNode)
	s.Mark()

	s.migrate("drain.pauseAfter", 1).Preview().Succeeds("so its siblings move first").Omits("would hold up the roll")
	s.stack.Up().Fails("paused by drain.pauseAfter (1 of 3 nodes drained)")
	require.Equal(t, 2, s.podsOn(s.first, "api"))
	s.edit("drain.pauseAfter", nil).Up().Succeeds()

	s.expectRolledOnto(lab.AL2023)
	for _, workload := range s.guarded {
		s.ExpectMoves(workload, 3)
	}
}

func TestPodsThatBelongToTheirNode(t *testing.T) {
	s := rolling(t).withWorkloads()
	perNode(s, "pinned", byAffinity)
	perNode(s, "marked", byAnnotation)
	perNode(s, "engine", likeAStorageEngine)
	s.Budget("engine", lab.MinAvailable(1), selecting(kube.PerNodeLabel, s.group(s.first).Nodes[2]))
	s.DaemonSet("agent", func(w *lab.Workload) { w.Pod.Spec.Tolerations = nil })
	const held = "PodDisruptionBudget default/engine allows no disruption"

	s.migrate("drain.pauseAfter", 0).Preview().Succeeds("7 pods will move", held).Omits("default/pinned", "default/marked", "is still running")
	s.stack.Up().Fails("paused")
	require.NoError(t, s.Kube.CoreV1().Pods("default").DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "app=agent"}))
	s.Eventually("the old nodes to get their agents back", func() bool { return s.podsOn(s.first, "agent") == 3 })
	s.EKS.Scale(s.first, 4)
	require.Contains(t, taintKeys(s.node(s.group(s.first).Nodes[3]).Spec.Taints), "eksroll.io/retiring", "a late joiner")

	run := s.edit("drain.pauseAfter", nil).StartUp().AwaitOutput(held)
	s.expectFirstStanding()
	require.NoError(t, s.Kube.PolicyV1().PodDisruptionBudgets("default").Delete(t.Context(), "engine", metav1.DeleteOptions{}))
	run.Wait().Succeeds().Omits("were not moved")

	s.expectRolledOnto(lab.AL2023)
	require.Zero(t, s.API.Count(func(r kube.Request) bool {
		return r.IsEviction() && (strings.Contains(r.Path, "/pinned-") || strings.Contains(r.Path, "/marked-"))
	}))
}

func TestFloorsCountAvailablePods(t *testing.T) {
	leaveToSoak(t)
	const minReady = 4 * time.Second
	s := rolling(t, "updateConfig.maxUnavailable", 3)
	slow := func(w *lab.Workload) { w.MinReadySeconds = int32(minReady.Seconds()) }
	s.guard("api", slow)
	s.guard("web", slow)
	s.Budget("web", lab.MinAvailable(2))
	s.StatefulSet("db", 3, slow)
	s.Mark()

	s.migrate().Up().Succeeds()

	s.expectRolledOnto(lab.AL2023)
	for _, workload := range []string{"api", "web", "db"} {
		evictions := slices.DeleteFunc(s.API.Requests(), func(r kube.Request) bool { return !r.IsEviction() || !strings.Contains(r.Path, "/"+workload+"-") })
		require.Len(t, evictions, 3, workload)
		for i := range 2 {
			require.GreaterOrEqual(t, evictions[i+1].At.Sub(evictions[i].At), minReady, workload)
		}
	}
}

func TestAStopSaysWhatKubernetesKnows(t *testing.T) {
	s := rolling(t, "updateConfig.maxUnavailable", 3)
	s.Job("report", func(w *lab.Workload) {
		w.Pod.Spec.Containers = append(w.Pod.Spec.Containers, corev1.Container{Name: "proxy", Image: "proxy"})
	})
	yesterday, running := time.Now().Add(-24*time.Hour), corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	require.NoError(t, s.Kubelets.ReportContainers(t.Context(), &s.Pods("report")[0],
		corev1.ContainerStatus{Name: "main", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(yesterday)}}},
		corev1.ContainerStatus{Name: "proxy", State: running}))
	queue := s.Operator("queue")
	queue.Reconcile(func(ctx context.Context, pods map[string]*corev1.Pod) {
		if len(pods) == 0 {
			_ = queue.CreatePod(ctx, "queue-0")
		}
	})
	s.AwaitReady("queue", 1)
	unscalableBudget(s, "queue")
	s.Deployment("api", 1, func(w *lab.Workload) {
		w.Pod.Spec.Containers[0].ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz", Port: intstr.FromInt(8080)}}}
	})
	heal := s.NeverReadyOn("api", lab.AL2023)
	s.Mark()
	reasons := []string{"its container main ended at " + yesterday.UTC().Format(time.RFC3339), "leaving only proxy", "SyncFailed: ", "a whole number as minAvailable"}

	s.migrate("drain.surge", false).Preview().Succeeds(reasons...)
	s.interruptWhenBlocked(append(reasons, "Deployment default/api")...)
	s.Eventually("api's replacement to get a node", func() bool { return s.podsOn(s.newest().Name, "api") == 1 })
	require.NoError(t, s.Kubelets.ReportContainers(t.Context(), &s.Pods("api")[0], corev1.ContainerStatus{Name: "main", State: running}))
	s.interruptWhenBlocked(append(reasons, "container main fails its readiness probe (GET /healthz on port 8080)")...)

	heal()
	s.Budget("queue", lab.MinAvailable(0), func(b *policyv1.PodDisruptionBudget) { b.Spec.MaxUnavailable = nil })
	s.edit("drain.evictHeldPods", []string{"default/report"}).Up().Succeeds()
	s.expectRolledOnto(lab.AL2023)
}

// unscalableBudget is one that needs to know how many pods the operator wants, and cannot.
func unscalableBudget(s *story, workload string) {
	budgets := s.Kube.PolicyV1().PodDisruptionBudgets("default")
	_, err := budgets.Create(s.t.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: workload},
		Spec:       policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt(1)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": workload}}},
	}, metav1.CreateOptions{})
	require.NoError(s.t, err)
	s.Eventually("the budget to fail", func() bool {
		budget, err := budgets.Get(s.t.Context(), workload, metav1.GetOptions{})
		return err == nil && len(budget.Status.Conditions) > 0
	})
}

func (s *story) node(name string) *corev1.Node {
	s.t.Helper()
	node, err := s.Kube.CoreV1().Nodes().Get(s.t.Context(), name, metav1.GetOptions{})
	require.NoError(s.t, err)
	return node
}
