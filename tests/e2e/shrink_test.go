package e2e

// A lower size is a roll with no new group.

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

// expectShrunkTo checks that the first group has a size, and that no pod was on an instance that ended.
func (s kindStory) expectShrunkTo(size int) {
	s.t.Helper()
	s.Eventually("the nodes to go, and every mark with them", func() bool { return len(s.Nodes(s.first)) == size && len(s.Leftovers()) == 0 })
	require.Equal(s.t, size, s.group(s.first).Scaling.Desired)
	require.Empty(s.t, s.group(s.first).ASG.Suspended)
	s.expectUnharmed()
	s.ExpectInstancesEmptyWhenTerminated()
}

func TestALowerSizeDrainsTheSurplus(t *testing.T) {
	forBothKinds(t, func(t *testing.T, s kindStory) {
		s.deploy(s.workers(s.desired, 6)).withWorkloads()
		s.Deployment("wide", 6)
		s.Budget("wide", lab.MinAvailable(5))
		s.Mark()
		report := s.reportsToCI()

		s.edit(s.desired, 3).Preview().Succeeds("will shrink: its size: 6 -> 3", "Nodes to drain and end")
		require.Equal(t, "will-roll", report("workers").Outcome)
		s.stack.Up().Succeeds()

		s.expectShrunkTo(3)
		s.ExpectFloor("wide", 5)
		require.Equal(t, "done", report("workers").Outcome)
		zones := map[string]bool{}
		for _, instance := range s.Group().ASG.Instances {
			zones[instance.Zone] = true
		}
		require.Len(t, zones, 3)
		s.expectSettled()

		s.edit(s.desired, 6).Up().Succeeds() // which is the size that state still has
		require.Equal(t, 6, s.Group().Scaling.Desired)
	})
}

func TestOnlyALowerNumberShrinksWhatAnAutoscalerGrew(t *testing.T) {
	forBothKinds(t, func(t *testing.T, s kindStory) {
		s.deploy(s.workers())
		s.EKS.Scale(s.first, 6)
		s.Deployment("wide", 6)
		s.Budget("wide", lab.MinAvailable(5))
		s.Mark()

		s.edit(s.desired, 4).Up().Succeeds("keeps its live size")
		require.Empty(t, s.Terminations())

		s.edit(s.most, 4).Up().Succeeds()
		s.expectShrunkTo(4)
		s.ExpectFloor("wide", 5)
		require.Equal(t, 4, s.Group().Scaling.Max)

		s.stack.Up().Succeeds() // state learns the maximum
		s.expectShrunkTo(4)
		s.expectSettled()
	})
}

func TestASizeOfZeroRetiresAGroup(t *testing.T) {
	leaveToSoak(t)
	forBothKinds(t, func(t *testing.T, s kindStory) {
		s.deploy(s.workers()).withWorkloads()
		s.stack.Set("next", s.workers(s.image.path, s.nextImage())).Up().Succeeds()
		s.AWS.SetAlarm("errors", awssim.OK, "")
		s.edit(strings.Replace(s.most, "max", "min", 1), 0, s.desired, 0, "drain.gates", gates(lab.Map{"alarm": "errors"}), "drain.rollback", true)

		s.edit("drain.pauseAfter", 1).Up().Fails("paused by drain.pauseAfter (1 of 3 nodes drained)")
		require.Equal(t, 2, s.podsOn(s.first, "web"))

		s.AWS.SetAlarm("errors", awssim.Alarm, "")
		s.edit("drain.pauseAfter", nil).Up().Fails("errors", "rolled back: the group's nodes take pods again")
		require.Equal(t, 3, s.podsOn(s.first, "web"))
		s.ExpectNoLeftovers()

		s.AWS.SetAlarm("errors", awssim.OK, "")
		s.stack.Up().Fails("EKSROLL_RETRY=1")
		require.Empty(t, s.Terminations())

		s.edit("drain.soak", "2s")
		s.retry().Succeeds("soaking")
		s.expectShrunkTo(0)
	})
}

func TestALowerSizeWaitsForTheRollThatIsUnderWay(t *testing.T) {
	s := asManaged(rolling(t, "scalingConfig.desiredSize", 4).withWorkloads())
	s.migrate("drain.pauseAfter", 2).Up().Fails("paused")

	s.edit("scalingConfig.desiredSize", 3, "drain.pauseAfter", nil).Up().Succeeds("keeps its sizes for now")
	s.first = s.Group().Name
	s.stack.Up().Succeeds()

	s.expectShrunkTo(3)
}
