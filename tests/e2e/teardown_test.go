package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

// A destroy that waited for a budget here would outlast the lab's patience: stallTimeout is 15 minutes.
func TestDestroyNeverHangs(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		arrange func(*story)
		flags   []string
		says    string
	}{
		"with nowhere to go":  {func(*story) {}, nil, "no other node is Ready and schedulable"},
		"running the program": {func(*story) {}, []string{"--run-program"}, "no other node is Ready and schedulable"},
		"of two groups, with an alarm": {func(s *story) {
			s.AWS.SetAlarm("errors", awssim.Alarm, "")
			s.edit("drain.gates", gates(lab.Map{"alarm": "errors"})).Set("other", s.stack.Resources["workers"]).Up().Succeeds()
		}, nil, "no other node is Ready and schedulable"},
		"in mid-roll":           {func(s *story) { s.stall(); s.edit("drain", nil) }, nil, "no other node is Ready and schedulable"},
		"out of reach":          {func(s *story) { s.EKS.MakePrivate() }, nil, "Deleting the group without a drain"},
		"with the cluster gone": {func(s *story) { s.EKS.MakeGone() }, nil, "deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			s := rolling(t).withWorkloads()
			s.Budget("web", lab.MinAvailable(3))
			c.arrange(s)

			s.stack.Destroy(c.flags...).Succeeds(c.says)

			require.Empty(t, s.stack.Export().OfType(":NodeGroup"))
		})
	}
}

func TestSkipDrainVariable(t *testing.T) {
	s := rolling(t).withWorkloads()
	requests := len(s.API.Requests())
	targeted := []string{"--target", lab.URN("workers", lab.RollingType), "--target-dependents"}

	s.stack.Destroy(targeted...).Fails("`destroy --target`", "EKSROLL_SKIP_DRAIN=1")
	s.stack.Setenv("EKSROLL_SKIP_DRAIN", "1").Destroy(targeted...).Succeeds()

	require.Empty(t, s.GroupNames())
	require.Len(t, s.API.Requests(), requests)
}

func TestTheReportOfADestroyNamesThePodsThatEnded(t *testing.T) {
	s := rolling(t).withWorkloads()
	report := s.reportsToCI()

	s.stack.Destroy().Succeeds()

	require.Equal(t, "done", report("workers").Outcome)
	require.Len(t, report("workers").Pods.LostNames, 6)
}

func TestAGroupThatWasTakenOutOfStateIsLeftAlone(t *testing.T) {
	forBothKinds(t, func(t *testing.T, s kindStory) {
		s.deploy(s.workers())
		s.stack.Run("state", "delete", "--yes", "--target-dependents", s.groupURN).Succeeds()

		s.stack.Remove("workers").Up().Succeeds()

		require.Empty(t, s.Deletions())
	})
}

func TestATeardownCanBeTakenBack(t *testing.T) {
	s := rolling(t, "drain.surge", true)
	s.Deployment("api", 3, lab.OnePerNode)
	s.stack.Set("other", s.RollingNodeGroup()).Up().Succeeds()
	workers := s.stack.Resources["workers"]
	s.Mark()

	starts := s.HoldStarts("api")
	s.stack.Remove("workers").StartUp().Await("a surge", func() bool { return len(s.Pods("api")) == 4 }).Kill().Wait()
	s.stack.Run("cancel", "--yes").Succeeds()
	require.NotEmpty(t, s.Leftovers())
	starts.LetAll()
	s.stack.Set("workers", workers).Up().Succeeds()

	s.expectFirstStanding()
	s.ExpectNoLeftovers()
	s.Eventually("the ReplicaSet to take its pod back", func() bool { return len(s.Pods("api")) == 3 })
	s.stack.Preview("--expect-no-changes").Succeeds()
}

func TestATeardownDrainsAGroupThatHasLostItsOwnersTag(t *testing.T) {
	s := rolling(t).withWorkloads()
	for range 3 {
		s.EKS.AddUnmanagedNode()
	}
	s.EKS.Untag(s.first, "eksroll.io/owner")
	s.API.Inject(kube.Fault{Delay: 7 * time.Second, Times: 1})

	s.stack.Destroy().Succeeds()

	s.expectUnharmed()
}

func TestAGroupThatCannotBeSeenStaysWhileOtherNodesDo(t *testing.T) {
	s := rolling(t).withWorkloads()
	s.stack.Set("other", s.RollingNodeGroup()).Up().Succeeds()
	s.EKS.MakePrivate()

	s.stack.Remove("workers").Up().Fails("its pods cannot be seen", "3 other instances", "EKSROLL_SKIP_DRAIN=1")

	require.Empty(t, s.Deletions())
}

func TestADestroyTakesTheStacksOtherGroupsForLeaving(t *testing.T) {
	forBothKinds(t, func(t *testing.T, s kindStory) {
		s.deploy(s.workers())
		s.stack.Set("later", with(s.RollingNodeGroup(), "labels.pool", "later", "scalingConfig.desiredSize", 1))
		s.chain("workers", "later").Up().Succeeds()
		s.Deployment("pinned", 1, lab.NodeSelector("pool", "later"))

		s.stack.Destroy().Succeeds("no other node is Ready and schedulable")

		require.Empty(t, s.GroupNames())
	})
}
