package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

// reserved fills four nodes with the four pods of web, under a budget of one, in an account with no room for a fifth.
func (s kindStory) reserved() {
	s.t.Helper()
	s.deploy(s.workers(s.desired, 4, "drain.maxExtraNodes", 0))
	s.Deployment("web", 4, lab.Requests("cpu", "1500m"))
	s.Budget("web", lab.MaxUnavailable(1))
	s.AWS.LimitInstances(4)
	s.Mark()
}

// expectWholeOn checks the promises of a roll with no spare node, once it has come to rest.
func (s kindStory) expectWholeOn(group string, nodes int) {
	s.t.Helper()
	require.Equal(s.t, 4, s.PeakInstances())
	require.Equal(s.t, 4, s.Record("web").Ready())
	require.Equal(s.t, nodes, s.podsOn(group, "web"))
	s.ExpectFloor("web", 3)
	s.ExpectInstancesEmptyWhenTerminated()
}

func TestARollWithNoSpareNode(t *testing.T) {
	forBothKinds(t, func(t *testing.T, s kindStory) {
		s.reserved()
		s.stack.Setenv("EKSROLL_STRICT_PREVIEW", "1")
		s.migrate().Preview().Succeeds("4 at the peak", "Deployment default/web: it runs short of its 4 pods")

		s.Deployment("cache", 1, lab.Requests("cpu", "100m"))
		s.Mark()
		s.Budget("web", lab.MaxUnavailable(0))
		s.stack.Preview().Fails("PodDisruptionBudget default/web lets only 0 pods be down").Omits("default/cache")
		s.stack.Up().Fails("a workload cannot do without a node")
		require.Empty(t, s.Terminations())
		require.Zero(t, s.evictions())
		s.Budget("web", lab.MaxUnavailable(1))

		// Each step of a wave is interrupted: the drain, the instance's end, and a launch for which the room is slow to come back.
		release := s.EKS.HoldTerminations()
		heal := s.AWS.Deny("autoscaling:TerminateInstanceInAutoScalingGroup")
		s.stack.StartUp().AwaitOutput("(1 of 4)").Interrupt().Wait().Fails("roll interrupted")
		heal()
		s.stack.StartUp().Await("a termination", func() bool { return len(s.Terminations()) > 0 }).Interrupt().Wait().Fails("roll interrupted")
		heal = s.EKS.Break(awssim.NoCapacity, awssim.AnyGroup)
		release()
		s.stack.StartUp().AwaitOutput("has 0 of 1 nodes ready").Interrupt().Wait().Fails("roll interrupted")
		heal()

		s.edit("drain.pauseAfter", 2).Up().Fails("paused by drain.pauseAfter (2 of 4 nodes drained)")
		s.expectWholeOn(s.newest().Name, 2)

		s.edit("drain.pauseAfter", nil).Up().Succeeds()
		s.expectWholeOn(s.Group().Name, 4)
		s.ExpectFloor("cache", 1)
		s.ExpectMoves("web", 4)
		s.expectRolledOnto(s.nextImage())
	})
}

func TestAnAbortAndARevertNeedNoSpareNode(t *testing.T) {
	leaveToSoak(t)
	forBothKinds(t, func(_ *testing.T, s kindStory) {
		s.reserved()
		s.migrate("drain.pauseAfter", 2).Up().Fails("paused")

		s.edit("drain.abort", true).Up().Fails(rolledBack)
		s.expectWholeOn(s.first, 4)

		s.edit("drain", nil, s.image.path, s.firstImage).Up().Succeeds()
		s.expectWholeOn(s.Group().Name, 4)
		s.expectRolledOnto(s.firstImage)
	})
}

func TestNoNodeEndsForOneThatWouldNotTakeItsPods(t *testing.T) {
	s := rolling(t, "instanceTypes", []string{"m5.xlarge"}, "scalingConfig.desiredSize", 2, "drain.maxExtraNodes", 0)
	s.Deployment("web", 2, lab.Requests("cpu", "3"))
	s.Mark()

	s.edit("instanceTypes", []string{"m5.large"})
	for range 2 { // the second time, state has the new group
		s.stack.Up().Fails("it may not fit on the node that AWS launches", "cpu")
	}

	require.Empty(t, s.Terminations())
	require.Zero(t, s.evictions())
}
