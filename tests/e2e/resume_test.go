package e2e

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

func TestResumesAfterAnInterruption(t *testing.T) {
	s := rolling(t)
	s.guard("api", lab.OnePerNode)
	starts := s.HoldStarts("api")
	s.Mark()

	s.migrate().StartUp().Await("an eviction", s.evicting).Interrupt().Wait().Fails("roll interrupted", "Both groups are still running")
	s.expectFirstStanding()

	starts.LetOne()
	run := s.stack.StartUp().Await("a second eviction", func() bool { return s.evictions() > 1 }).Kill()
	s.awaitPluginExit(run)
	starts.LetOne()
	s.AwaitReady("api", 3)
	require.Equal(t, 2, s.evictions(), "nothing drains once the engine is gone")
	s.stack.Run("cancel", "--yes").Succeeds()

	s.edit("drain.timeout", "2s").Up().Fails("roll stopped: drain.timeout has passed")
	s.expectFirstStanding()

	starts.LetAll()
	s.edit("drain.timeout", nil).Up().Succeeds()
	s.stack.Refresh("--clear-pending-creates").Succeeds()
	s.expectRolledOnto(lab.AL2023)
	s.ExpectMoves("api", 3)
}

func TestRevert(t *testing.T) {
	t.Parallel()
	t.Run("from nodes that never join", func(t *testing.T) {
		s := rolling(t).withWorkloads()
		breakAL2023(s, awssim.NeverJoin)
		s.migrate().Up().Fails("CREATE_FAILED")
		s.expectUntouched()

		s.revert().Up().Succeeds()

		s.expectRolledOnto(lab.AL2)
		s.ExpectMoves("api", 3)
	})
	t.Run("from a canary", func(t *testing.T) {
		s := rolling(t).withWorkloads()
		s.migrate("drain.pauseAfter", 1).Up().Fails("roll paused by drain.pauseAfter (1 of 3 nodes drained)", "Raise or remove")
		s.stack.Up().Fails("(1 of 3 nodes drained)")
		s.edit("drain.pauseAfter", 2).Up().Fails("(2 of 3 nodes drained)")
		require.Equal(t, 1, s.podsOn(s.first, "web"))

		s.edit("drain.pauseAfter", nil)
		s.revert().Up().Succeeds()

		s.expectRolledOnto(lab.AL2)
	})
}

// To the AWS provider, none of these reverts is a reason to replace the group.
func TestRevertingAnEditThatAddedAnInput(t *testing.T) {
	s := rolling(t).withWorkloads()
	template := s.AWS.AddLaunchTemplate("nodes", awssim.TemplateVersion{}, awssim.TemplateVersion{})
	tryAndRevert := func(properties ...any) {
		before := s.stack.Resources["workers"]
		s.edit(append(properties, "drain.pauseAfter", 0)...).Up().Fails("paused")
		tried := s.newest().Name

		s.stack.Set("workers", before).Up().Succeeds()

		require.NotEqual(t, tried, s.Group().Name)
		s.expectRolledOnto(lab.AL2)
	}

	tryAndRevert("capacityType", "SPOT", "launchTemplate", lab.Map{"id": template, "version": "1"})
	require.Equal(t, "ON_DEMAND", s.Group().CapacityType)
	require.Nil(t, s.Group().LaunchTemplate)

	s.edit("launchTemplate", lab.Map{"id": template, "version": "1"}).Up().Succeeds()
	tryAndRevert("launchTemplate.version", "2", "rollOnVersionChange", true)
	require.Equal(t, "1", s.Group().LaunchTemplate.Version)
}

func TestTheNodeGroupQuota(t *testing.T) {
	s := rolling(t).withWorkloads()
	breakAL2023(s, awssim.NeverJoin)

	s.AWS.SetGroupQuota(2)
	s.migrate().Preview().Succeeds("A roll needs two free")
	s.stack.Up().Fails("the roll has not begun", "has 1 of the 2 node groups")
	require.Len(t, s.GroupNames(), 1)

	s.AWS.SetGroupQuota(3)
	s.stack.Up().Fails("CREATE_FAILED")
	s.stack.Up().Fails("CREATE_FAILED")
	s.AWS.SetGroupQuota(2) // the failed attempt's slot is enough
	s.revert().Preview().Succeeds().Omits("quota")
	s.stack.Up().Succeeds()

	s.expectRolledOnto(lab.AL2)
}

func TestARollLeavesAnothersRoomToRevert(t *testing.T) {
	s := rolling(t).withWorkloads()
	s.stack.Set("other", s.RollingNodeGroup().With("scalingConfig.desiredSize", 0)).Up().Succeeds()
	s.AWS.SetGroupQuota(5)
	s.migrate("drain.pauseAfter", 0).Up().Fails("paused")

	s.stack.Edit("other", "rotation", "1").Up().Fails("the roll has not begun", "other rolls need 1")
	require.Len(t, s.GroupNames(), 3)

	s.AWS.SetGroupQuota(3)
	s.stack.Edit("other", "rotation", nil)
	s.edit("drain.pauseAfter", nil)
	s.revert().Up().Fails("this attempt needs one more").Omits("Delete")

	s.AWS.SetGroupQuota(4)
	s.stack.Up().Succeeds()
	s.expectUnharmed()
}

func TestTwoRollsOfOneRunShareTheQuota(t *testing.T) {
	s := rolling(t).withWorkloads()
	s.stack.Set("other", s.RollingNodeGroup().With("scalingConfig.desiredSize", 0)).Up().Succeeds()
	s.AWS.SetGroupQuota(4)

	s.migrate().Edit("other", "amiType", lab.AL2023).Preview().Succeeds("other rolls need 2 more")
	s.stack.Up().Fails("the roll has not begun")
	require.LessOrEqual(t, len(s.GroupNames()), 3)

	s.revert().Edit("other", "amiType", lab.AL2).Up().Succeeds()
	require.Len(t, s.GroupNames(), 2)
	s.expectUnharmed()
}

func TestARevertGivesTheImageThatRan(t *testing.T) {
	leaveToSoak(t)
	s := rolling(t).withWorkloads()
	ran := s.Group().ReleaseVersion
	s.EKS.PublishRelease("20250601")
	s.expectNoWrites(func() { s.edit("amiType", nil).Up().Succeeds() })
	before := s.stack.Resources["workers"]

	for _, edit := range [][]any{{"rotation", "june"}, {"amiType", lab.AL2023}} {
		s.edit(append(edit, "drain.pauseAfter", 0)...).Up().Fails("paused")
		require.Equal(t, "1.32.0-20250601", s.newest().ReleaseVersion, "a new roll gets the latest")
		require.Equal(t, edit[0] == "rotation", s.newest().AMIType == lab.AL2)

		s.stack.Set("workers", before).Up().Succeeds()
		s.expectRolledOnto(lab.AL2)
		require.Equal(t, ran, s.Group().ReleaseVersion)
	}

	s.stack.Up("--replace", groupURN).Succeeds()
	s.expectRolledOnto(lab.AL2)
	require.Equal(t, "1.32.0-20250601", s.Group().ReleaseVersion)

	s.EKS.SetVersion("1.33")
	s.stack.Preview("--expect-no-changes").Succeeds().Omits("amiType:")
	s.edit("rotation", "july").Preview().Fails("amiType: ", "unset", "set it to "+lab.AL2023)

	template := s.AWS.AddLaunchTemplate("nodes", awssim.TemplateVersion{ImageID: "ami-1"})
	s.edit("launchTemplate", lab.Map{"id": template, "version": "1"}).Up().Succeeds()
	require.Equal(t, "CUSTOM", s.Group().AMIType)
}

func TestARollNeedsRoomForItsTags(t *testing.T) {
	tags := func(n int) lab.Map {
		m := lab.Map{}
		for i := range n {
			m[strconv.Itoa(i)] = "x"
		}
		return m
	}
	s := rolling(t, "tags", tags(46)).withWorkloads()

	s.migrate().Preview().Fails("tags:", "there are 46", "down to 41")
	s.stack.Up().Fails("tags:")
	require.Len(t, s.GroupNames(), 1)

	s.edit("amiType", lab.AL2, "tags", tags(41)).Up().Succeeds()
	s.migrate("tags", tags(42)).Up().Fails("there are 42")
	s.migrate("tags", tags(41)).Up().Succeeds()
	s.expectRolledOnto(lab.AL2023)
}

func TestReplacingOnlyTheDrainTouchesNothing(t *testing.T) {
	s := rolling(t).withWorkloads()
	s.EKS.AddUnmanagedNode()

	s.expectNoWrites(func() { s.stack.Up("--replace", drainURN).Succeeds() })

	s.expectSettled()
}

func TestRenamingWaitsForTheRollToEnd(t *testing.T) {
	s := rolling(t).withWorkloads()
	relax := s.stall()
	workers := s.stack.Resources["workers"]

	s.stack.Remove("workers").Set("renamed", workers.WithOption("aliases", []lab.Map{{"name": "workers"}})).Up().Fails("a roll is under way")

	relax()
	s.stack.Remove("renamed").Set("workers", workers).Up().Succeeds()
	s.expectRolledOnto(lab.AL2023)
}
