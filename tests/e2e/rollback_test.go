package e2e

// A roll that goes wrong ends with every pod back where it was.

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

const rolledBack = "the pods are on the old nodes again"

// expectBack checks that the first group is in full service again, and that the one other group takes no pods.
func (s *story) expectBack() {
	s.t.Helper()
	s.expectFirstStanding()
	require.Len(s.t, s.GroupNames(), 2)
	for _, workload := range s.guarded {
		require.Equal(s.t, 3, s.podsOn(s.first, workload), workload)
		require.Equal(s.t, 3, s.Record(workload).Ready(), workload)
	}
	for _, node := range s.Nodes(s.first) {
		require.False(s.t, node.Spec.Unschedulable, "%s is cordoned", node.Name)
		require.Empty(s.t, node.Spec.Taints, node.Name)
		require.NotContains(s.t, node.Labels, corev1.LabelNodeExcludeBalancers, node.Name)
		require.Contains(s.t, node.Labels, corev1.LabelHostname, node.Name)
	}
	for _, node := range s.Nodes(s.newest().Name) {
		require.True(s.t, node.Spec.Unschedulable, "%s takes pods", node.Name)
	}
	s.ExpectNonePending()
}

func TestAnAlertDuringTheSoakRollsBack(t *testing.T) {
	s := rolling(t).withWorkloads()
	report := s.reportsToCI()
	prometheus := s.Prometheus()
	s.StatefulSet("db", 3)
	s.Deployment("spread", 6, func(w *lab.Workload) {
		w.Pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: w.Pod.Labels},
		}}
	})
	s.guarded = append(s.guarded, "db")
	s.Mark()

	run := s.migrate("drain.gates", gates(lab.Map{"url": prometheus.URL, "query": lab.FiringAlerts}), "drain.soak", longSoak, "drain.rollback", true).
		StartUp().AwaitOutput("soaking")
	tried := s.newest().Name
	resolve := prometheus.Fire()
	run.Wait().Fails(`ALERTS{alertname="`+lab.AlertName+`", alertstate="firing", `, `severity="page"`, rolledBack)

	s.expectBack()
	s.expectUnharmed()
	s.ExpectMoves("api", 6)
	s.ExpectFloor("spread", 5)
	require.Equal(t, 6, s.podsOn(s.first, "spread"))
	require.Equal(t, tried, s.newest().Name)
	require.Equal(t, "rolled-back", report("workers").Outcome)
	require.Contains(t, report("workers").codes(), "gate-failed")

	// While the alert fires, another try moves nothing, and leaves the old nodes in service.
	s.retry().Fails(lab.AlertName)
	s.expectBack()
	s.ExpectMoves("api", 6)

	// The next try has a soak of its own, though the first began longer ago than this one lasts.
	resolve()
	s.edit("drain.soak", "4s")
	s.retry().Succeeds("soaking")
	require.Equal(t, tried, s.Group().Name)
	s.expectRolledOnto(lab.AL2023)
}

func TestAbort(t *testing.T) {
	s := rolling(t).withWorkloads()
	report := s.reportsToCI()
	s.expectNoWrites(func() {
		s.edit("drain.abort", true).Up().Succeeds()
		s.migrate().Preview().Fails("drain.abort")
		s.stack.Up().Fails("drain.abort")
	})
	s.edit("drain.abort", nil, "drain.pauseAfter", 1).Up().Fails("paused")
	canary := s.newest().Name

	s.edit("drain.abort", true).Preview().Succeeds("moves the pods back", "drain.abort")
	s.stack.Up().Fails(rolledBack, "Remove drain.abort")
	s.expectBack()
	s.expectUnharmed()
	s.ExpectMoves("web", 2)
	require.Equal(t, "rolled-back", report("workers").Outcome)

	// It stays there. A node that joins the old group takes pods, and one that joins the canary's takes none.
	s.stack.Up("--refresh").Fails("Remove drain.abort")
	s.ExpectMoves("web", 2)
	s.EKS.Scale(s.first, 4)
	s.Deployment("late", 4, lab.OnePerNode)
	s.expectBack()
	s.EKS.Scale(canary, 4)
	s.Eventually("a node to join the canary's group", func() bool { return len(s.Nodes(canary)) == 4 })
	for _, node := range s.Nodes(canary) {
		require.True(t, node.Spec.Unschedulable || slices.Contains(taintKeys(node.Spec.Taints), "eksroll.io/retiring"), "%s takes pods", node.Name)
	}
	require.NoError(t, s.Kube.AppsV1().Deployments("default").Delete(t.Context(), "late", metav1.DeleteOptions{}))

	s.edit("drain.abort", nil, "drain.pauseAfter", nil)
	s.retry().Succeeds()
	require.Equal(t, canary, s.Group().Name)
	s.expectRolledOnto(lab.AL2023)
}

func TestAnInterruptedRollbackIsFinished(t *testing.T) {
	s := rolling(t)
	s.guard("api", lab.OnePerNode)
	s.Mark()
	var broken atomic.Bool
	run := s.migrate("drain.gates", gates(s.healthCheck(broken.Load)), "drain.soak", longSoak, "drain.rollback", true).StartUp().AwaitOutput("soaking")

	starts := s.HoldStarts("api")
	broken.Store(true)
	run.Await("a pod goes back", func() bool { return s.evictions() > 3 }).Interrupt().Wait().Fails("503", "rollback interrupted")
	require.Less(t, s.podsOn(s.first, "api"), 3)

	// The gate passes as soon as some pods are back, which is no reason to turn round again.
	broken.Store(false)
	starts.LetOne()
	run = s.stack.StartUp().Await("a second pod goes back", func() bool { return s.evictions() > 4 }).Kill()
	s.awaitPluginExit(run)
	starts.LetAll()
	s.stack.Run("cancel", "--yes").Succeeds()
	s.stack.Up().Fails(rolledBack)

	s.expectBack()
	s.expectUnharmed()
	s.ExpectMoves("api", 6)
}

func TestAGateHoldsOnlyItsOwnGroup(t *testing.T) {
	s := begin(t, lab.Options{})
	pool := func(name string) lab.Resource { return s.RollingNodeGroup().With("labels.pool", name) }
	s.deploy(pool("shop"))
	s.stack.Set("batch", pool("batch")).Up().Succeeds()
	s.guard("web", lab.OnePerNode, lab.NodeSelector("pool", "shop"))
	s.guard("worker", lab.OnePerNode, lab.NodeSelector("pool", "batch"))
	s.Deployment("api", 6, lab.OnePerNode)
	s.Mark()
	report := s.reportsToCI()
	check := s.healthCheck(func() bool {
		return s.API.Count(func(r kube.Request) bool { return r.IsEviction() && strings.Contains(r.Path, "/web-") }) > 0
	})

	s.migrate("drain.gates", gates(check), "drain.rollback", true).Edit("batch", "amiType", lab.AL2023).Up().Fails("503", rolledBack)

	require.Equal(t, 3, s.podsOn(s.first, "web"))
	s.ExpectMoves("web", 2)
	s.ExpectMoves("worker", 3)
	s.ExpectFloor("api", 5)
	s.expectUnharmed()
	s.ExpectNonePending()
	require.Equal(t, []string{"rolled-back", "done"}, []string{report("workers").Outcome, report("batch").Outcome})

	s.revert().Up().Succeeds()
	require.Len(t, s.GroupNames(), 2)
	require.True(t, slices.ContainsFunc(s.EKS.Groups(), awssim.AMI(lab.AL2023)))
	s.ExpectMoves("worker", 3)
	s.ExpectFloor("api", 5)
	s.expectUnharmed()
	s.ExpectNoLeftovers()
}
