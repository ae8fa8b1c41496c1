package e2e

// Success means that the workloads are whole, and the way back needs nothing from the side that is broken.

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

// soaking starts a roll that rolls back on harm, and waits until its pods have moved.
func (s kindStory) soaking(properties ...any) *lab.Run {
	s.t.Helper()
	s.migrate("drain.soak", longSoak, "drain.rollback", true)
	return s.edit(properties...).StartUp().AwaitOutput("soaking")
}

func asManaged(s *story) kindStory { return kindStory{story: s, kind: managedKind()} }

func TestARollbackInWavesRescuesAWorkloadThatIsAllDown(t *testing.T) {
	leaveToSoak(t)
	forBothKinds(t, func(t *testing.T, s kindStory) {
		s.deploy(s.workers("drain.maxExtraNodes", 1))
		s.Deployment("web", 3, lab.Requests("cpu", "1500m"))
		s.Budget("web", lab.MaxUnavailable(1))
		s.AWS.LimitInstances(4)
		run := s.soaking()

		s.neverReadyOnNextImage("web")
		run.Wait().Fails("default/web", rolledBack)

		require.Equal(t, 3, s.podsOn(s.first, "web"))
		require.Equal(t, 3, s.Record("web").Ready())
	})
}

func TestARollbackMovesWhatOthersWaitFor(t *testing.T) {
	s := asManaged(rolling(t))
	s.Deployment("web", 3, lab.OnePerNode)
	s.StatefulSet("db", 1)
	run := s.soaking("drain.settle", "1s")

	s.neverReadyOnNextImage("db")
	s.awaitReadyExactly("db", 0)
	heal := s.Kubelets.KeepUnready(func(pod *corev1.Pod, _ *corev1.Node) bool { return pod.Labels["app"] == "web" })
	run.Await("db is back", func() bool { return s.Record("db").Ready() == 1 })
	heal()

	run.Wait().Fails("default/db", rolledBack)
	require.Equal(t, 3, s.podsOn(s.first, "web"))
}

func TestARollbackNeedsNoNewNodeAndNotEveryOldOne(t *testing.T) {
	s := asManaged(rolling(t))
	s.Deployment("api", 3)
	run := s.soaking()

	for _, node := range slices.Concat(s.group(s.first).Nodes[:1], s.newest().Nodes) {
		s.MakeUnreachable(node)
	}

	run.Wait().Fails(rolledBack)
	require.Equal(t, 3, s.podsOn(s.first, "api"))
	require.Equal(t, 3, s.Record("api").Ready())
}

func TestInstancesThatNeverLaunchedDoNotStallAnAbort(t *testing.T) {
	forBothKinds(t, func(t *testing.T, s kindStory) {
		s.deploy(s.workers("drain.maxExtraNodes", 1))
		s.guard("web", lab.Requests("cpu", "1500m"))
		s.migrate("drain.pauseAfter", 1).Up().Fails("paused")
		s.breakNextImage(awssim.NoCapacity)
		run := s.edit("drain.pauseAfter", nil).StartUp().Await("the new group asks for more", func() bool { return s.newest().Scaling.Desired > 1 })
		run.Interrupt().Wait().Fails()

		s.edit("drain.abort", true).Up().Fails(rolledBack)

		require.Equal(t, 3, s.podsOn(s.first, "web"))
		require.Equal(t, 3, s.Record("web").Ready())
	})
}

func TestARevertNeedsNoMoreRoomThanItsRollAndNoGate(t *testing.T) {
	leaveToSoak(t)
	forBothKinds(t, func(_ *testing.T, s kindStory) {
		s.deploy(s.workers()).withWorkloads()
		s.AWS.LimitInstances(6)
		site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		s.migrate("drain.gates", gates(lab.Map{"url": site.URL}), "drain.pauseAfter", 1).Up().Fails("paused")
		site.Close()

		s.revert().Up().Succeeds()

		s.expectRolledOnto(s.firstImage)
	})
}

func TestAStoppedSurgeLeavesNoPodOutsideItsReplicaSet(t *testing.T) {
	s := asManaged(rolling(t, "drain.surge", true))
	s.Deployment("cache", 1)
	s.neverReadyOnNextImage("cache")
	s.Mark()
	orphaned := func() bool {
		return slices.ContainsFunc(s.Pods("cache"), func(p corev1.Pod) bool { return metav1.GetControllerOf(&p) == nil })
	}
	run := s.migrate().StartUp().Await("the surge", orphaned).Kill()
	s.awaitPluginExit(run)
	s.stack.Run("cancel", "--yes").Succeeds()

	s.interruptWhenBlocked("1 of 1 pods are Ready, counting 1 old pod that a surge keeps")

	s.Eventually("the ReplicaSet to adopt its pod", func() bool { return !orphaned() && len(s.Pods("cache")) == 1 })
	s.ExpectFloor("cache", 1)
}
