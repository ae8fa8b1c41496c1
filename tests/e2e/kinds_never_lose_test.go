package e2e

// The ways in which Pulumi would delete an old group of either kind behind the drain's back.

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

func TestRefreshDoesNotHideAnUnfinishedArrival(t *testing.T) {
	forBothKinds(t, func(_ *testing.T, s kindStory) {
		s.deploy(s.workers()).withWorkloads()
		heal := s.breakNextImage(awssim.StayNotReady)

		s.migrate().Up("--target", s.groupURN).Fails("leaves out the drain", s.drainURN)
		// State now has the old Drain ahead of its group, so only the new one's Create stands between that and deletion.
		s.failWhenBlocked(s.stack.StartUp("--continue-on-error"), "has 0 of 3 nodes ready")
		s.stack.Refresh().Succeeds()
		s.failWhenBlocked(s.stack.StartUp(), "has 0 of 3 nodes ready")
		s.stack.Up("--exclude", s.drainURN).Fails("leaves out the drain")
		s.expectUntouched()

		heal()
		s.stack.Up().Succeeds()
		s.expectRolledOnto(s.nextImage())
	})
}

func TestAnAdoptionThatCouldLoseTheGroup(t *testing.T) {
	forBothKinds(t, func(_ *testing.T, s kindStory) {
		s.deploy(s.plain(s.Cluster).With(s.nameInput, "workers")).withWorkloads()
		for _, alias := range []any{lab.URN("workers", s.child), lab.Map{"type": s.child}} {
			s.stack.Set("workers", s.workers().WithOption("aliases", []any{alias})).Up().Fails("aliases:", "adoptFrom")
		}

		// The class and the image change together.
		s.stack.Set("workers", s.workers())
		input, _, _ := strings.Cut(s.image.path, ".")
		s.expectNoWrites(func() { s.migrate().Up().Succeeds("The next `pulumi up` applies the change to " + input + ".") })

		s.stack.Config = lab.Map{"pulumi:autonaming": lab.Map{"mode": "verbatim"}}
		s.stack.Preview().Fails("would be deleted before any successor exists", "pulumi:autonaming")
		s.stack.Up().Fails("would be deleted before any successor exists", "pulumi:autonaming", s.child)
		s.expectUntouched()

		s.stack.Config = lab.Map{"pulumi:autonaming": lab.Map{"mode": "default"}}
		s.stack.Up().Succeeds()
		s.expectRolledOnto(s.nextImage())
	})
}

func TestAnUpstreamThatIsReplacedDeleteFirst(t *testing.T) {
	forBothKinds(t, func(_ *testing.T, s kindStory) {
		s.stack.Set("upstream", with(s.NodeGroup(), "nodeGroupName", "upstream", "scalingConfig.desiredSize", 0))
		s.stack.Set("workers", s.replacedBy(s.workers(), "${upstream.nodeRoleArn}")).Up().Succeeds()
		s.first = s.newest().Name
		s.withWorkloads()

		s.stack.Edit("upstream", "amiType", lab.AL2023).Up().Fails("would be deleted before any successor exists", "replaced delete-first")

		s.expectUntouched()
	})
}

func TestAdoptingWithReplace(t *testing.T) {
	forBothKinds(t, func(t *testing.T, s kindStory) {
		s.deploy(s.plain(s.Cluster).With(s.nameInput, "workers")).withWorkloads()
		heal := s.EKS.Break(s.creationFault, awssim.AnyGroup)

		// The adopted group has neither a Drain nor a tag, and now awaits deletion unseen.
		s.stack.Set("workers", s.workers()).Up("--replace", "**"+s.child[strings.LastIndex(s.child, ":"):]+"::workers").Fails(s.creationFailure)
		s.stack.Up().Fails(s.creationFailure) // which discards the one group that named it
		heal()
		s.stack.Up().Succeeds().Omits("Pulumi will not delete it")
		s.expectRolledOnto(s.firstImage)

		s.first = s.Group().Name
		s.stack.Up("--replace", s.groupURN).Succeeds()
		require.Contains(t, s.Group().Tags["eksroll.io/replaces"]+s.Group().ASG.Tags["eksroll.io/replaces"].Value, s.first)
		s.expectRolledOnto(s.firstImage)
	})
}

func TestAFailedPlainReplacementIsNotAdopted(t *testing.T) {
	forBothKinds(t, func(_ *testing.T, s kindStory) {
		s.deploy(s.plain(s.Cluster)).withWorkloads()
		s.EKS.Break(s.creationFault, awssim.AnyGroup)
		s.edit(s.nameInput+"Prefix", "second-").Up().Fails(s.creationFailure)

		s.stack.Set("workers", s.workers()).Up().Fails("the group to adopt", s.shortfall)

		s.expectUntouched()
	})
}

// cutShort begins a roll, and ends the run in its own way while the new group is being created.
func (s kindStory) cutShort(end func(run *lab.Run, release func())) {
	s.t.Helper()
	s.deploy(s.workers()).withWorkloads()
	release := s.breakNextImage(awssim.HoldCreating)
	end(s.migrate().StartUp().Await("a second group", func() bool { return len(s.GroupNames()) == 2 }), release)
	s.Eventually("its nodes", func() bool { return len(s.Nodes()) == 6 && s.newest().Status == "ACTIVE" })
}

func (s kindStory) kill(run *lab.Run, release func()) {
	run.Kill().Wait()
	s.stack.Run("cancel", "--yes").Succeeds()
	release()
}

func TestAGenerationThatNeverGotADrain(t *testing.T) {
	forBothKinds(t, func(_ *testing.T, s kindStory) {
		s.cutShort(func(run *lab.Run, release func()) {
			run.Interrupt().AwaitOutput("^C received")
			release()
			run.Wait().Fails()
		})
		s.Deployment("late", 2, lab.NodeSelector(s.imageLabel, s.nextImage()))
		s.Mark()

		s.edit(s.replacing.path, s.replacing.values[0]).Up().Succeeds()

		s.expectRolledOnto(s.nextImage())
		s.ExpectFloor("late", 1)
		s.ExpectMoves("api", 3)
	})
}

func TestAGroupThatPulumiNeverRecordedIsDrainedAndNamed(t *testing.T) {
	forBothKinds(t, func(t *testing.T, s kindStory) {
		s.cutShort(s.kill)
		stray := s.newest().Name
		s.Deployment("late", 2, lab.NodeSelector(s.imageLabel, s.nextImage()))
		s.Mark()

		s.stack.Up().Succeeds(stray+" is drained but still running", s.deleteCommand)

		require.Zero(t, s.podsOn(stray, "late"))
		require.True(t, s.isClosed(s.group(stray)))
		s.ExpectFloor("late", 1)
		s.EKS.Delete(stray)
		s.expectRolledOnto(s.nextImage())
	})
}

func TestARevertPastAGroupThatPulumiNeverRecorded(t *testing.T) {
	forBothKinds(t, func(t *testing.T, s kindStory) {
		s.cutShort(s.kill)
		stray := s.newest().Name

		s.revert().Up().Succeeds(stray+" is drained but still running", s.deleteCommand)

		s.expectFirstStanding()
		require.True(t, s.isClosed(s.group(stray)))
		s.EKS.Delete(stray)
		s.ExpectNoLeftovers()
		s.stack.Up("--expect-no-changes").Succeeds().Omits(stray)
	})
}

func TestAKillDuringTheFirstCreationOrphansNoGroup(t *testing.T) {
	forBothKinds(t, func(t *testing.T, s kindStory) {
		s.stack.Set("workers", s.workers())
		killedCreation := func() (unrecorded string) {
			release := s.EKS.Break(awssim.HoldCreating, awssim.AnyGroup)
			s.kill(s.stack.StartUp().Await("a group", func() bool { return len(s.GroupNames()) == 1 }), release)
			s.Eventually("its nodes", func() bool { return s.Group().Status == "ACTIVE" && len(s.Nodes(s.Group().Name)) == 3 })
			return s.Group().Name
		}

		unrecorded := killedCreation()
		s.stack.Destroy().Succeeds("Deleting node group " + unrecorded)
		require.Empty(t, s.GroupNames())

		unrecorded = killedCreation()
		s.stack.Up().Succeeds("Deleting the earlier attempt " + unrecorded)
		s.Eventually("it to go", func() bool { return len(s.GroupNames()) == 1 })
		s.expectNoWrites(func() { s.stack.Up("--replace", lab.URN("workers", s.component, "eksroll:index:Claim")).Succeeds() })
		s.stack.Destroy().Succeeds()

		unrecorded = killedCreation()
		s.withWorkloads()
		s.stack.Destroy().Succeeds(unrecorded+" is still running", s.deleteCommand)
		s.ExpectMoves("api", 0)
		s.EKS.Delete(unrecorded)

		unrecorded = killedCreation()
		s.AwaitReady("web", 3)
		s.AwaitReady("api", 3)
		s.Mark()
		s.stack.Up().Succeeds(unrecorded + " is drained but still running")
		s.expectUnharmed()
	})
}

func TestAGroupThatOutlastsItsDrainIsLookedAtAgain(t *testing.T) {
	forBothKinds(t, func(t *testing.T, s kindStory) {
		s.stack.Set("other", with(s.RollingNodeGroup(), "labels.pool", "other", "scalingConfig.desiredSize", 1,
			"taints", []lab.Map{{"key": "other", "effect": "NO_SCHEDULE"}})).Up().Succeeds()
		s.stack.Set("workers", s.workers()).Up().Succeeds()
		s.first = s.newest().Name
		s.Deployment("stuck", 1, lab.Recreates, lab.NodeSelector("pool", "other"), lab.TolerateEverything)
		s.Budget("stuck", lab.MinAvailable(1))
		s.guard("api")
		s.Mark()

		s.migrate().Edit("other", "amiType", lab.AL2023)
		s.failWhenBlocked(s.stack.StartUp().AwaitOutput("Drain workers deleted original"), "default/stuck")
		require.Zero(t, s.podsOn(s.first, "api"))
		require.Len(t, s.stack.Export().OfType(":Drain"), 3, "the first group's Drain has left state")

		s.EKS.Scale(s.first, 4)
		nodes := s.group(s.first).Nodes
		for _, late := range nodes[3:] { // a self-managed group launches none
			require.Contains(t, taintKeys(s.node(late).Spec.Taints), "eksroll.io/retiring")
		}
		s.BarePod("visitor", func(w *lab.Workload) { w.Pod.Spec.NodeName = nodes[len(nodes)-1] })
		s.Budget("stuck", lab.MinAvailable(0))
		s.stack.Up("--target", s.groupURN).Fails("leaves out the drain")
		s.failWhenBlocked(s.stack.StartUp(), "default/visitor")
		s.expectFirstStanding()

		s.edit("drain.evictBarePods", true).Up().Succeeds()
		require.Len(t, s.GroupNames(), 2)
		s.expectUnharmed()
		s.ExpectNoLeftovers()
	})
}
