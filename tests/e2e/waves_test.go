package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

// full begins with 8 nodes (min 6, max 20) that 16 pods fill: web under a budget of one, and api under none.
func full(t *testing.T, options lab.Options, properties ...any) *story {
	t.Helper()
	s := begin(t, options)
	s.deploy(with(s.RollingNodeGroup(), append([]any{"scalingConfig", lab.Map{"minSize": 6, "desiredSize": 8, "maxSize": 20}}, properties...)...))
	s.Deployment("web", 8, lab.Requests("cpu", "900m"))
	s.Deployment("api", 8, lab.Requests("cpu", "900m"))
	s.Budget("web", lab.MaxUnavailable(1))
	s.Mark()
	return s
}

// expectWithin checks the promises of waves.
func (s *story) expectWithin(instances int) {
	s.t.Helper()
	require.LessOrEqual(s.t, s.PeakInstances(), instances)
	s.ExpectFloor("web", 7)
	s.ExpectFloor("api", 6) // a step is a quarter
	s.ExpectInstancesEmptyWhenTerminated()
}

func (s *story) expectSized(g awssim.Group, size int) {
	s.t.Helper()
	require.Equal(s.t, awssim.Scaling{Min: 6, Desired: size, Max: 20}, g.Scaling)
	require.Len(s.t, g.Nodes, size)
	require.Empty(s.t, g.ASG.Suspended)
}

func (s *story) expectRolledInWaves(amiType string, size, peak int) {
	s.t.Helper()
	s.expectWithin(peak)
	s.expectSized(s.Group(), size)
	s.stack.Refresh().Succeeds()
	s.expectRolledOnto(amiType)
}

func TestWavesFitAnAccountWithRoomForTwoMore(t *testing.T) {
	s := full(t, lab.Options{})
	s.AWS.LimitInstances(10)

	s.migrate().Up().Fails("CREATE_FAILED", "drain.maxExtraNodes")
	s.expectUntouched()

	s.edit("drain.maxExtraNodes", -1).Preview().Fails("drain.maxExtraNodes: must be a whole number of nodes, 0 or more")
	s.edit("drain.maxExtraNodes", 8).Preview().Succeeds().Omits("Waves:")
	s.edit("drain.maxExtraNodes", 2)
	heal := s.AWS.Deny("autoscaling:SuspendProcesses")
	groups := s.GroupNames()
	s.stack.Up().Fails("the roll has not begun", "autoscaling:SuspendProcesses")
	require.Equal(t, groups, s.GroupNames())
	heal()

	s.stack.Up().Succeeds()
	s.expectRolledInWaves(lab.AL2023, 8, 10)
	s.ExpectMoves("web", 8)
}

func TestWavesGoOnAfterAPauseAndARefresh(t *testing.T) {
	s := full(t, lab.Options{})
	s.Deployment("tied", 1, lab.NodeSelector(awssim.GroupLabel, s.first))
	s.migrate("drain", lab.Map{"maxExtraNodes": 2, "pauseAfter": 4}).Preview().Succeeds(
		"Nodes: 8 now, 8 in the new group, 10 at the peak.", "Waves: 4, of up to 2 nodes.", "autoscaling:SuspendProcesses", "so it cannot roll in waves")
	require.NoError(t, s.Kube.AppsV1().Deployments("default").Delete(t.Context(), "tied", metav1.DeleteOptions{}))

	s.stack.Up().Fails("paused by drain.pauseAfter (4 of 8 nodes drained)")
	require.Len(t, slices.DeleteFunc(s.Nodes(s.first), func(n corev1.Node) bool { return n.Spec.Unschedulable }), 4, "the nodes that wait stay open")
	s.stack.Preview().Succeeds("is paused", "Nodes: 4 drained, 4 left")

	s.edit("drain.pauseAfter", nil).Up("--refresh").Succeeds()
	s.expectRolledInWaves(lab.AL2023, 8, 10)
}

func TestARevertGoesInWavesToo(t *testing.T) {
	leaveToSoak(t)
	s := full(t, lab.Options{})
	s.migrate("drain", lab.Map{"maxExtraNodes": 2, "pauseAfter": 4}).Up().Fails("paused")

	s.edit("amiType", lab.AL2, "drain", nil).Up().Succeeds()

	s.expectRolledInWaves(lab.AL2, 8, 12)
}

func TestARollbackGrowsTheOldGroupBack(t *testing.T) {
	leaveToSoak(t)
	s := full(t, lab.Options{})
	var failing atomic.Bool
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if failing.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(gate.Close)
	run := s.migrate("drain", lab.Map{"maxExtraNodes": 2, "rollback": true, "gates": []lab.Map{{"url": gate.URL}}}).StartUp()

	run.Await("two waves", func() bool { return len(s.Terminations()) >= 4 })
	failing.Store(true)
	run.Wait().Fails("503", "rolled back")

	s.expectWithin(10)
	s.expectSized(s.group(s.first), 8)
	require.Equal(t, 16, s.podsOn(s.first, "web")+s.podsOn(s.first, "api"))

	failing.Store(false)
	s.retry().Succeeds()
	s.expectRolledInWaves(lab.AL2023, 8, 10)
}

func TestWavesGoOnAfterTwoAttemptsAreRolledBack(t *testing.T) {
	leaveToSoak(t)
	s := full(t, lab.Options{})
	s.migrate("drain", lab.Map{"maxExtraNodes": 2, "pauseAfter": 2}).Up().Fails("paused")
	s.edit("rotation", "may").Up().Fails("paused")
	s.edit("drain.abort", true).Up().Fails("rolled back")
	s.expectSized(s.group(s.first), 8)

	s.edit("drain", lab.Map{"maxExtraNodes": 2})
	s.retry().Succeeds()

	s.expectRolledInWaves(lab.AL2023, 8, 12)
}

func TestWavesOutlastInterruptsAndAnAutoscaler(t *testing.T) {
	s := full(t, lab.Options{}, "updateConfig.maxUnavailable", 2)
	s.migrate("drain.maxExtraNodes", 2)

	starts := s.HoldStarts("web")
	run := s.stack.StartUp().Await("an eviction", s.evicting)
	heal := s.AWS.Deny("autoscaling:TerminateInstanceInAutoScalingGroup")
	starts.LetAll()
	run.AwaitOutput("(2 of 8)").Interrupt().Wait().Fails("roll interrupted")
	require.Empty(t, s.Terminations(), "it stands between a drain and a termination")
	heal()

	release := s.EKS.HoldTerminations()
	s.stack.StartUp().Await("a termination", func() bool { return len(s.Terminations()) > 0 }).Interrupt().Wait().Fails("roll interrupted")
	next := s.newest().Name
	require.Equal(t, 2, s.group(next).Scaling.Desired, "it stands between a termination and the growth")
	release()

	s.edit("drain.pauseAfter", 4).Up().Fails("paused")
	s.expectWithin(10)
	s.EKS.Scale(next, 5)
	s.EKS.Scale(s.first, 7)
	s.edit("drain.pauseAfter", nil).Up().Succeeds()
	s.expectRolledInWaves(lab.AL2023, 8, 12) // the two beyond ten are the autoscaler's
}

func TestWavesGoOnWhileAnAutoscalerResizesBothGroups(t *testing.T) {
	s := begin(t, lab.Options{})
	s.deploy(with(s.RollingNodeGroup(), "scalingConfig", lab.Map{"minSize": 6, "desiredSize": 8, "maxSize": 20})).withWorkloads()

	run := s.migrate("drain.maxExtraNodes", 2).StartUp().Await("a termination", func() bool { return len(s.Terminations()) >= 2 })
	s.EKS.AddNode(s.first)
	run.Await("a later wave", func() bool { return len(s.Terminations()) >= 4 })
	// The peak is judged before this. AWS sets a size unconditionally, so what ends just as a wave grows comes on top of the limit.
	require.LessOrEqual(t, s.PeakInstances(), 11, "one beyond ten is the autoscaler's")
	s.EKS.Scale(s.newest().Name, 2)
	run.Wait().Succeeds()

	s.expectSized(s.Group(), 8)
	s.AwaitReady("web", 3)
	s.ExpectNoLeftovers()
}

func TestWavesFollowZonalVolumes(t *testing.T) {
	leaveToSoak(t)
	s := rolling(t, "scalingConfig.desiredSize", 6)
	for _, zone := range []string{"a", "b", "c"} {
		for i := range 2 {
			name := fmt.Sprint("db-", zone, i)
			s.StatefulSet(name, 1, mounting(s, name, lab.Region+zone), lab.Requests("cpu", "1500m"))
		}
	}
	s.Mark()

	s.migrate("drain.maxExtraNodes", 1, "subnetIds", []string{"subnet-c", "subnet-b", "subnet-a"}).Up().Succeeds()

	require.Equal(t, 7, s.PeakInstances())
	s.ExpectInstancesEmptyWhenTerminated()
	for name, record := range s.Report() {
		require.Equal(t, []int{1, 1, 0}, []int{record.Ready(), record.Moves, record.Unschedulable}, name)
	}
}

func TestWavesOntoNodesOfHalfTheSize(t *testing.T) {
	leaveToSoak(t)
	s := rolling(t, "instanceTypes", []string{"m5.xlarge"}, "scalingConfig", lab.Map{"minSize": 1, "desiredSize": 3, "maxSize": 20})
	s.Deployment("web", 6, lab.Requests("cpu", "1500m"))
	s.Mark()

	s.edit("instanceTypes", []string{"m5.large"}, "drain.maxExtraNodes", 2)
	s.interruptWhenBlocked("if the pods need more, raise scalingConfig.desiredSize or drain.maxExtraNodes")
	s.AwaitReady("web", 6)
	require.LessOrEqual(t, s.PeakInstances(), 5)
	s.ExpectNonePending()

	s.edit("scalingConfig.desiredSize", 6).Up().Succeeds()
	require.LessOrEqual(t, s.PeakInstances(), 8)
	require.Len(t, s.Group().Nodes, 6)
	s.ExpectFloor("web", 5)
	s.ExpectInstancesEmptyWhenTerminated()
}
