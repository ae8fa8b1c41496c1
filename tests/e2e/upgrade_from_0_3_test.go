package e2e

// Stacks that 0.3.0 has left in mid-roll. TestUpgradeAtRest has the others.

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

func on030(t *testing.T, properties ...any) upgrade {
	t.Helper()
	return onRelease(t, "0.3.0", true, properties...)
}

// expectEndedOn checks that the roll has ended on the group that the release made for it, and has left no Lease.
func (u upgrade) expectEndedOn(successor string) {
	u.t.Helper()
	require.Equal(u.t, successor, u.Group().Name)
	require.Empty(u.t, u.leases())
	u.ExpectInstancesEmptyWhenTerminated()
	u.expectRolledOnto(lab.AL2023)
}

func TestUpgradeFrom030InAPause(t *testing.T) {
	u := on030(t)
	u.migrate("drain.pauseAfter", 1).Up().Fails("paused")
	successor, evictions := u.newest().Name, u.evictions()

	u.install().Up().Fails("paused by drain.pauseAfter (1 of 3 nodes drained)")
	require.Equal(t, evictions, u.evictions())
	u.edit("drain", nil).Up().Succeeds()

	u.ExpectMoves("web", 3)
	u.expectEndedOn(successor)
}

func TestUpgradeFrom030InMidSurge(t *testing.T) {
	u := on030(t, "updateConfig.maxUnavailable", 3)
	u.Deployment("cache", 1)
	u.Mark()
	starts := u.HoldStarts("cache")
	surged := func() bool {
		return slices.ContainsFunc(u.Pods("cache"), func(p corev1.Pod) bool { return len(p.OwnerReferences) == 0 })
	}
	u.migrate().StartUp().Await("the surge", surged).Lose().Wait()
	u.stack.Run("cancel", "--yes").Succeeds()
	successor := u.newest().Name

	run := u.install().StartUp().AwaitOutput("counting 1 old pod that a surge keeps")
	starts.LetAll()
	run.Wait().Succeeds()

	u.ExpectFloor("cache", 1)
	u.ExpectMoves("cache", 1)
	require.Len(t, u.Pods("cache"), 1)
	u.expectEndedOn(successor)
}

// The node whose turn it was is reclaimed, and web has no budget, so only the roll's Lease knows that web had three pods.
func TestUpgradeFrom030WithTheLeasesOfALostRun(t *testing.T) {
	u := onReleaseWith(t, "0.3.0", true, func(s *story) lab.Resource { return s.RollingNodeGroup() })
	starts := u.HoldStarts("web")
	u.migrate().StartUp().Await("a node to be empty", func() bool {
		return len(u.emptyNodes(u.first)) == 1 && u.Record("api").Ready() == 3
	}).Lose().Wait()
	u.stack.Run("cancel", "--yes").Succeeds()
	u.EKS.Vanish(u.emptyNodes(u.first)[0])
	successor, evictions := u.newest().Name, u.evictions()
	require.Len(t, u.leases(), 2, "the roll's, and the cluster's lock")

	run := u.install().StartUp().AwaitOutput("another run is draining nodes").AwaitOutput("Deployment default/web: 2 of 3 pods are Ready")
	require.Equal(t, evictions, u.evictions())
	starts.LetAll()
	run.Wait().Succeeds()

	require.Equal(t, successor, u.Group().Name)
	require.Empty(t, u.leases())
	u.expectRolledOnto(lab.AL2023)
}

func (s *story) emptyNodes(group string) []string {
	pods := s.Pods()
	return slices.DeleteFunc(s.group(group).Nodes, func(node string) bool {
		return slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.Spec.NodeName == node })
	})
}

func TestUpgradeFrom030InAChain(t *testing.T) {
	u := onReleaseWith(t, "0.3.0", true, func(s *story) lab.Resource {
		last := s.RollingNodeGroup().With("scalingConfig.desiredSize", 1)
		s.stack.Set("last", last.WithOption("version", lastVersion).WithOption("dependsOn", []string{"${workers}"}))
		return s.RollingNodeGroup().With("updateConfig.maxUnavailable", 3)
	})
	u.migrate().Edit("last", "amiType", lab.AL2023).Edit("last", "drain.pauseAfter", 0).Up().Fails("paused")
	require.Equal(t, "relieved", u.groupsOf("workers")[0].Tags["eksroll.io/stage"])
	successors := []string{u.groupsOf("workers")[1].Name, u.groupsOf("last")[1].Name}

	u.install().EditOption("last", "version", nextVersion).Edit("last", "drain", nil).Up().Succeeds()

	require.ElementsMatch(t, successors, u.GroupNames())
	require.Empty(t, u.leases())
	u.expectUnharmed()
	u.ExpectInstancesEmptyWhenTerminated()
	u.ExpectNoLeftovers()
	u.expectSettled()
}

func TestUpgradeFrom030InAShrink(t *testing.T) {
	u := on030(t, "scalingConfig.desiredSize", 5)
	u.Deployment("wide", 5)
	u.Mark()
	u.edit("scalingConfig.desiredSize", 3, "drain.pauseAfter", 1).Up().Fails("paused by drain.pauseAfter (1 of 2 nodes drained)")

	u.install().Up().Fails("paused by drain.pauseAfter (1 of 2 nodes drained)")
	u.edit("drain", nil).Up().Succeeds()

	asManaged(u.story).expectShrunkTo(3)
	u.ExpectFloor("wide", 4)
	require.Len(t, u.Terminations(), 2)
	require.Empty(t, u.leases())
	u.expectSettled()
}

func TestUpgradeFrom030WithNoSpareNode(t *testing.T) {
	u := on030(t, "drain.maxExtraNodes", 0)
	u.AWS.LimitInstances(3)
	u.migrate("drain.pauseAfter", 2).Up().Fails("paused by drain.pauseAfter (2 of 3 nodes drained)")
	successor := u.newest().Name

	u.install().Edit("workers", "drain.pauseAfter", nil).Up().Succeeds()

	require.Equal(t, 3, u.PeakInstances())
	u.ExpectMoves("web", 3)
	u.expectEndedOn(successor)
}

func TestUpgradeFrom030AfterARollback(t *testing.T) {
	u := on030(t)
	u.migrate("drain.gates", gates(u.healthCheck(u.evicting)), "drain.rollback", true).Up().Fails(rolledBack)
	successor, evictions := u.newest().Name, u.evictions()

	u.install().Edit("workers", "drain", nil).Up().Fails(rolledBack, "EKSROLL_RETRY=1")
	u.expectBack()
	require.Equal(t, evictions, u.evictions())
	u.retry().Succeeds()

	u.expectEndedOn(successor)
}
