package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

func TestMainStoriesOnPulumiCloud(t *testing.T) {
	s := begin(t, lab.Options{PulumiCloud: true})
	s.tellMainStories()

	// The bare name "dev" is a stack of another organization, whose state must not stand in for ours.
	s.stack.Cloud.RefuseRereads()
	s.expectNoWrites(func() { s.stack.Up().Fails("reading the stack's state", "the export is refused") })
	require.Empty(t, s.stack.Cloud.OtherStacks())
}

func TestMainStoriesOnTheOldestCLI(t *testing.T) {
	s := begin(t, lab.Options{OldestCLI: true})
	s.stack.Run("version").Succeeds("v3.252.0")
	s.tellMainStories()
}

// tellMainStories adopts a group, pauses and resumes a roll, reverts one, destroys, creates and rolls.
func (s *story) tellMainStories() {
	s.t.Helper()
	workers := s.NodeGroup().With("tags", lab.Map{"team": "shop"})
	s.deploy(workers).withWorkloads()
	s.expectNoWrites(func() { s.stack.Set("workers", workers.As(lab.RollingType)).Up().Succeeds() })

	s.migrate("drain.pauseAfter", 1).Preview().Succeeds("will roll")
	s.stack.Up().Fails("paused by drain.pauseAfter (1 of 3 nodes drained)")
	s.expectFirstStanding()
	s.edit("drain.pauseAfter", nil).Up().Succeeds()
	s.expectRolledOnto(lab.AL2023)

	s.first = s.Group().Name
	s.edit("instanceTypes", []string{"m5.xlarge"}, "drain.pauseAfter", 1).Up().Fails("paused")
	// A replacement must get the inputs that ignoreChanges hides, which older CLIs lose.
	require.Equal(s.t, s.group(s.first).ARN, s.newest().Tags["eksroll.io/replaces"])
	s.edit("instanceTypes", []string{"m5.large"}, "drain.pauseAfter", nil).Up().Succeeds()
	s.expectRolledOnto(lab.AL2023)
	require.Equal(s.t, []string{"m5.large"}, s.Group().InstanceTypes)

	s.stack.Destroy().Succeeds()
	require.Empty(s.t, s.GroupNames())
	require.Empty(s.t, s.stack.Export().Resources)

	s.deploy(s.RollingNodeGroup())
	s.AwaitReady("web", 3)
	s.AwaitReady("api", 3)
	s.Mark()
	s.migrate().Up().Succeeds()
	s.expectRolledOnto(lab.AL2023)
}

func TestASelfManagedBackendFromBeforeProjects(t *testing.T) {
	s := begin(t, lab.Options{})
	s.stack.Setenv("PULUMI_BACKEND_URL", "file://"+t.TempDir()).
		Setenv("PULUMI_DIY_BACKEND_LEGACY_LAYOUT", "true").Setenv("PULUMI_DIY_BACKEND_IGNORE_DEPRECATION_ERROR", "true")
	s.stack.Run("stack", "init", lab.StackName).Succeeds()
	s.deploy(s.NodeGroup())

	s.expectNoWrites(func() { s.stack.Set("workers", s.RollingNodeGroup()).Up().Succeeds() })
}

func TestATimeoutOutsideARollSpeaksOfNoRoll(t *testing.T) {
	s := begin(t, lab.Options{})
	s.stack.Set("workers", s.RollingNodeGroup().With("drain.timeout", "1ms"))

	failed := s.stack.Up().Fails("drain.timeout has passed before eksroll had finished with node group")
	failed.Says(s.Group().Name+", which is running").Omits("roll stopped", "Both groups")
	s.stack.Destroy().Fails("which is running").Omits("roll stopped", "Both groups")

	s.edit("drain", nil).Up().Succeeds()
	s.expectSettled()
}
