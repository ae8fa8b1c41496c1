package e2e

// Success means that the workloads are whole, and the way back needs nothing from the side that is broken.

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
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

// keepOld runs the steps that a revert prints.
func (s kindStory) keepOld() {
	s.t.Helper()
	file := filepath.Join(s.t.TempDir(), "state.json")
	s.stack.Run("stack", "export", "--file", file).Succeeds()
	state, err := os.ReadFile(file)
	require.NoError(s.t, err)
	filter := exec.Command(filepath.Join(s.PluginDir(), "pulumi-resource-eksroll"), "keep-old", lab.URN("workers", s.component))
	filter.Stdin = bytes.NewReader(state)
	state, err = filter.CombinedOutput()
	require.NoError(s.t, err, "%s", state)
	require.NoError(s.t, os.WriteFile(file, state, 0o600))
	s.stack.Run("stack", "import", "--file", file).Succeeds()
}

func (s kindStory) expectOnlyTheFirstGroup() {
	s.t.Helper()
	require.Equal(s.t, []string{s.first}, s.GroupNames())
	require.Len(s.t, s.Nodes(), 3)
	require.Empty(s.t, s.Group().ASG.Suspended)
	require.Empty(s.t, s.Group().Taints)
	s.expectUnharmed()
	s.ExpectNoLeftovers()
	s.expectSettled()
}

func TestARevertAfterAClusterUpgradeKeepsTheOldGroup(t *testing.T) {
	s := asManaged(begin(t, lab.Options{PulumiCloud: true}))
	s.deploy(s.workers("amiType", lab.AL2023, "version", "1.32")).withWorkloads()
	s.EKS.SetVersion("1.33")
	s.edit("version", "1.33", "drain.pauseAfter", 1).Up().Fails("paused")

	s.edit("version", "1.32").Up().Fails(rolledBack, "keep-old", "pulumi stack import")
	s.expectBack()
	s.keepOld()
	s.stack.Up().Succeeds()

	s.expectOnlyTheFirstGroup()
}

func TestKeepOldEndsWithTheFirstGroup(t *testing.T) {
	t.Parallel()
	for name, extra := range map[string]any{"whole": nil, "in waves": 1} {
		t.Run(name, func(t *testing.T) {
			forBothKinds(t, func(_ *testing.T, s kindStory) {
				s.deploy(s.workers("drain.maxExtraNodes", extra)).withWorkloads()
				s.migrate("drain.pauseAfter", 2).Up().Fails("paused")
				s.edit("drain.abort", true).Up().Fails(rolledBack)

				s.keepOld()
				s.revert().Edit("workers", "drain.abort", nil).Up().Succeeds()

				s.expectOnlyTheFirstGroup()
			})
		})
	}
}
