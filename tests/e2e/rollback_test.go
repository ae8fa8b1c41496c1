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

func TestPodsThatNeverBecomeReadyGoBack(t *testing.T) {
	t.Parallel()
	goBack := func(t *testing.T) (s *story, heal func()) {
		s = rolling(t).withWorkloads()
		heal = s.NeverReadyOn("web", lab.AL2023)
		s.migrate("drain.rollback", true, "drain.stallTimeout", shortStall).Up().Fails("nothing moved for", "default/web", rolledBack)
		s.expectBack()
		s.expectUnharmed()
		s.ExpectMoves("web", 2)
		return s, heal
	}
	t.Run("and a revert ends with one group", func(t *testing.T) {
		s, _ := goBack(t)

		s.revert().Up().Succeeds()

		s.expectRolledOnto(lab.AL2)
	})
	t.Run("and only a retry tries again", func(t *testing.T) {
		s, heal := goBack(t)
		tried := s.newest().Name
		heal()
		s.stack.Preview().Succeeds("EKSROLL_RETRY=1")
		s.stack.Up().Fails(rolledBack, "EKSROLL_RETRY=1")
		s.expectBack()
		s.ExpectMoves("web", 2)

		s.retry().Succeeds()

		require.Equal(t, tried, s.Group().Name)
		s.expectRolledOnto(lab.AL2023)
	})
}

// A budget that is short of healthy pods lets none go, so the way back has to get past it.
func TestAWorkloadThatBreaksDuringTheSoakGoesBack(t *testing.T) {
	s := rolling(t).withWorkloads()

	run := s.migrate("drain.soak", longSoak, "drain.rollback", true, "drain.stallTimeout", "15s").StartUp().AwaitOutput("soaking")
	s.NeverReadyOn("web", lab.AL2023)
	run.Wait().Fails("default/web", rolledBack)

	s.expectBack()
	s.ExpectFloor("api", 2)
}

func TestASurgedPodOutlivesABadImage(t *testing.T) {
	s := rolling(t, "drain.surge", true, "drain.rollback", true)
	s.Deployment("cache", 1)
	s.Budget("cache", lab.MinAvailable(1))
	s.NeverReadyOn("cache", lab.AL2023)
	s.Mark()

	s.migrate("drain.stallTimeout", shortStall).Up().Fails("default/cache", rolledBack)

	s.Eventually("one pod to be left", func() bool { return len(s.Pods("cache")) == 1 })
	require.Equal(t, 1, s.podsOn(s.first, "cache"))
	require.NotEmpty(t, s.Pods("cache")[0].OwnerReferences)
	s.ExpectFloor("cache", 1)
	s.expectBack()
}

func TestABlockedRollIsNotRolledBack(t *testing.T) {
	s := rolling(t, "drain.rollback", true).withWorkloads()
	s.migrate("drain.pauseAfter", 1).Up().Fails("paused").Omits(rolledBack)
	s.edit("drain.pauseAfter", nil)

	s.stall()

	require.Equal(t, 1, s.podsOn(s.newest().Name, "web"), "nothing is wrong with the pod that has moved")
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

func TestNothingGoesBackToNodesThatCannotTakeIt(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*story){
		"unhealthy": func(s *story) {
			for _, node := range s.group(s.first).Nodes {
				s.MakeUnreachable(node)
			}
		},
		"scaled to zero": func(s *story) {
			s.EKS.Scale(s.first, 0)
			s.Eventually("the old nodes to go", func() bool { return len(s.Nodes(s.first)) == 0 })
		},
		"deleted": func(s *story) {
			s.EKS.Delete(s.first)
			s.Eventually("the old group to go", func() bool { return len(s.GroupNames()) == 1 })
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := rolling(t).withWorkloads()
			var broken atomic.Bool
			run := s.migrate("drain.gates", gates(s.healthCheck(broken.Load)), "drain.soak", longSoak,
				"drain.rollback", true, "drain.force", true, "drain.stallTimeout", shortStall).StartUp().AwaitOutput("soaking")
			evictions := s.evictions()

			lose(s)
			broken.Store(true)
			stop := run.Wait().Fails("503", "rollback cannot begin").Omits(rolledBack)

			require.Equal(t, evictions, s.evictions())
			for _, node := range s.Nodes(s.newest().Name) {
				require.False(t, node.Spec.Unschedulable, "%s is cordoned, and the pods have nowhere else", node.Name)
			}

			if name == "deleted" { // with nothing left to compare it with, a revert is a roll like any other
				require.Regexp(t, `revert the change.*drain\.gates`, stop.Output)
				s.edit("drain.gates", nil)
			}
			s.revert().Edit("workers", "drain.soak", nil).Up().Succeeds()
			s.expectRolledOnto(lab.AL2)
		})
	}
}
