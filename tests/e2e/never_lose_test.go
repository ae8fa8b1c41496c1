package e2e

// One test for each way in which Pulumi would delete the old group behind the drain's back.

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

func TestRetryAfterCreateFailedMakesAFreshAttempt(t *testing.T) {
	s := rolling(t, "drain.stallTimeout", shortStall).withWorkloads()
	heal := breakAL2023(s, awssim.NeverJoin)

	s.migrate().Up().Fails("CREATE_FAILED")
	s.stack.Up().Fails("CREATE_FAILED")
	s.expectUntouched()
	s.Eventually("the first attempt to go", func() bool { return len(s.GroupNames()) == 2 })

	// An attempt some of whose nodes joined may have been given pods.
	heal()
	halfJoined := s.newest().Name
	s.EKS.Scale(halfJoined, 3)
	s.Deployment("early", 2, lab.NodeSelector(awssim.AMITypeLabel, lab.AL2023))
	s.Mark()
	heal = breakAL2023(s, awssim.NeverJoin)
	s.stack.Up().Fails("CREATE_FAILED", halfJoined+" is kept", "default/early-")
	require.Equal(t, 2, s.podsOn(halfJoined, "early"))

	heal()
	s.stack.Refresh().Succeeds() // which makes Pulumi forget the failure
	s.edit("drain.stallTimeout", longStall).Up().Succeeds()
	s.expectRolledOnto(lab.AL2023)
	s.ExpectFloor("early", 1)
}

func TestContinueOnErrorKeepsTheOldGroup(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]awssim.Fault{"CREATE_FAILED": awssim.NeverJoin, "NotReady": awssim.StayNotReady} {
		t.Run(name, func(t *testing.T) {
			s := rolling(t, "drain.stallTimeout", "2s").withWorkloads()
			breakAL2023(s, fault)

			s.migrate().Up("--continue-on-error").Fails()
			s.expectUntouched()
			s.stack.Up("--continue-on-error").Fails()
			s.expectUntouched()
		})
	}
}

func TestASuccessorThatSickensStopsEvenAForcedDrain(t *testing.T) {
	s := rolling(t).withWorkloads()
	s.Budget("web", lab.MinAvailable(3))

	run := s.migrate("drain.stallTimeout", shortStall, "drain.force", true).StartUp("--continue-on-error").AwaitOutput("pods to move")
	s.MakeUnreachable(s.newest().Nodes[0])

	run.Wait().Fails("has 2 of 3 nodes ready for pods")
	s.expectFirstStanding()
	require.Equal(t, 3, s.podsOn(s.first, "web"))
}

func TestLeavingTheDrainOut(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"target": {"--target", groupURN}, "exclude": {"--exclude", drainURN}} {
		t.Run(name, func(t *testing.T) {
			s := rolling(t).withWorkloads()

			s.migrate().Preview(flags...).Fails("leaves out the drain")
			s.stack.Up(flags...).Fails("leaves out the drain", drainURN)
			s.expectUntouched()

			// State now has the old Drain ahead of its group, so Pulumi deletes both at once.
			s.stack.Up().Succeeds()
			s.expectRolledOnto(lab.AL2023)
		})
	}
}

func TestTargetingWhatOnlyTheOldGroupDependsOn(t *testing.T) {
	s := begin(t, lab.Options{})
	s.stack.Set("template", parent(s, "template"))
	s.deploy(s.RollingNodeGroup().WithOption("dependsOn", []string{"${template}"})).withWorkloads()
	s.stack.EditOption("workers", "dependsOn", nil)
	s.stall()

	s.stack.Up("--target", lab.URN("template", "kubernetes:core/v1:ConfigMap"), "--target-dependents").Fails("the old group stays")

	s.expectFirstStanding()
	s.ExpectFloor("web", 3)
}

func TestChangingTheClassAndTheAMITogether(t *testing.T) {
	s := begin(t, lab.Options{})
	s.deploy(s.NodeGroup().With("nodeGroupName", "workers")).withWorkloads()
	s.stack.Set("workers", s.RollingNodeGroup())

	s.expectNoWrites(func() { s.migrate().Up().Succeeds("The next `pulumi up` applies the change to amiType.") })
	s.stack.Up().Succeeds()

	s.expectRolledOnto(lab.AL2023)
}

func TestDeleteFirstIsRefused(t *testing.T) {
	t.Parallel()
	t.Run("autonaming", func(t *testing.T) {
		s := rolling(t).withWorkloads()
		s.stack.Config = lab.Map{"pulumi:autonaming": lab.Map{"mode": "verbatim"}}

		s.migrate().Preview().Fails("would be deleted before any successor exists", "pulumi:autonaming")
		s.stack.Up().Fails("would be deleted before any successor exists")
		s.expectUntouched()

		s.stack.Config = lab.Map{"pulumi:autonaming": lab.Map{"mode": "default"}}
		s.stack.Up().Succeeds()
		s.expectRolledOnto(lab.AL2023)
	})
	t.Run("upstream", func(t *testing.T) {
		s := begin(t, lab.Options{})
		upstream := with(s.NodeGroup(), "nodeGroupName", "upstream", "scalingConfig.minSize", 0, "scalingConfig.desiredSize", 0)
		s.stack.Set("upstream", upstream).Set("workers", s.RollingNodeGroup().With("nodeRoleArn", "${upstream.nodeRoleArn}")).Up().Succeeds()
		s.first = s.newest().Name
		s.withWorkloads()

		s.stack.Edit("upstream", "amiType", lab.AL2023).Up().Fails("would be deleted before any successor exists", "replaced delete-first")

		s.expectUntouched()
	})
}

func TestRefreshDoesNotHideAnUnfinishedArrival(t *testing.T) {
	s := rolling(t, "drain.stallTimeout", "2s").withWorkloads()
	heal := breakAL2023(s, awssim.StayNotReady)
	// With no Drain of its own in order, the old group has only the new one's Create between it and deletion.
	s.migrate().Up("--target", groupURN).Fails()
	s.stack.Up().Fails("has 0 of 3 nodes ready")

	s.stack.Refresh().Succeeds()
	s.stack.Up().Fails("has 0 of 3 nodes ready")
	s.stack.Up("--exclude", drainURN).Fails("leaves out the drain")
	s.expectUntouched()

	heal()
	s.edit("drain.stallTimeout", longStall).Up().Succeeds()
	s.expectRolledOnto(lab.AL2023)
}

func TestAGenerationThatNeverGotADrain(t *testing.T) {
	s := rolling(t).withWorkloads()
	release := breakAL2023(s, awssim.HoldCreating)
	run := s.migrate().StartUp().Await("a second group", func() bool { return len(s.GroupNames()) == 2 })
	run.Interrupt().AwaitOutput("^C received")
	release()
	run.Wait().Fails()
	s.Eventually("its nodes", func() bool { return len(s.Nodes()) == 6 })
	s.Deployment("late", 2, lab.NodeSelector("lab/ami-type", lab.AL2023))
	s.Mark()

	s.edit("instanceTypes", []string{"m5.xlarge"}).Up().Succeeds()

	s.expectRolledOnto(lab.AL2023)
	s.ExpectFloor("late", 1)
	s.ExpectMoves("api", 3)
}

func TestAGroupThatPulumiNeverRecordedIsDrainedAndNamed(t *testing.T) {
	s := rolling(t).withWorkloads()
	release := breakAL2023(s, awssim.HoldCreating)
	s.migrate().StartUp().Await("a second group", func() bool { return len(s.GroupNames()) == 2 }).Kill().Wait()
	s.stack.Run("cancel", "--yes").Succeeds()
	release()
	stray := s.newest().Name
	s.Eventually("its nodes", func() bool { return s.group(stray).Status == "ACTIVE" })

	s.revert().Up().Succeeds(stray+" is drained but still running", "aws eks delete-nodegroup")

	s.expectFirstStanding()
	require.NotEmpty(t, s.group(stray).Taints)
	s.EKS.Delete(stray)
	s.ExpectNoLeftovers()
	s.stack.Up("--expect-no-changes").Succeeds().Omits(stray)
}

func TestAKillDuringTheFirstCreationOrphansNoGroup(t *testing.T) {
	s := begin(t, lab.Options{})
	s.stack.Set("workers", s.RollingNodeGroup())
	killedCreation := func() (unrecorded string) {
		release := s.EKS.Break(awssim.HoldCreating, awssim.AnyGroup)
		s.stack.StartUp().Await("a group", func() bool { return len(s.GroupNames()) == 1 }).Kill().Wait()
		s.stack.Run("cancel", "--yes").Succeeds()
		release()
		s.Eventually("its nodes", func() bool { return s.Group().Status == "ACTIVE" })
		return s.Group().Name
	}

	unrecorded := killedCreation()
	s.stack.Destroy().Succeeds("Deleting node group " + unrecorded)
	require.Empty(t, s.GroupNames())

	unrecorded = killedCreation()
	s.stack.Up().Succeeds("Deleting the earlier attempt " + unrecorded)
	s.Eventually("it to go", func() bool { return len(s.GroupNames()) == 1 })
	s.expectNoWrites(func() { s.stack.Up("--replace", lab.URN("workers", lab.RollingType, "eksroll:index:Claim")).Succeeds() })
	s.stack.Destroy().Succeeds()

	unrecorded = killedCreation()
	s.withWorkloads()
	s.stack.Destroy().Succeeds(unrecorded+" is still running", "aws eks delete-nodegroup")
	s.ExpectMoves("api", 0)
	s.EKS.Delete(unrecorded)

	unrecorded = killedCreation()
	s.AwaitReady("web", 3)
	s.AwaitReady("api", 3)
	s.Mark()
	s.stack.Up().Succeeds(unrecorded + " is drained but still running")
	s.expectUnharmed()
}

func TestAGroupThatOutlastsItsDrainIsLookedAtAgain(t *testing.T) {
	s := begin(t, lab.Options{})
	s.stack.Set("other", with(s.RollingNodeGroup(), "labels.pool", "other", "drain.stallTimeout", "10s")).Up().Succeeds()
	s.stack.Set("workers", s.RollingNodeGroup().With("labels.pool", "workers")).Up().Succeeds()
	s.first = s.newest().Name
	s.Deployment("stuck", 1, lab.NodeSelector("pool", "other"))
	s.Budget("stuck", lab.MinAvailable(1))
	s.guard("api", lab.NodeSelector("pool", "workers"))
	s.Mark()
	s.migrate().Edit("other", "amiType", lab.AL2023).Up().Fails("default/stuck")
	require.Zero(t, s.podsOn(s.first, "api"))
	require.Len(t, s.stack.Export().OfType(":Drain"), 3, "the first group's Drain has left state")

	s.EKS.Scale(s.first, 4)
	late := s.node(s.group(s.first).Nodes[3])
	require.Contains(t, taintKeys(late.Spec.Taints), "eksroll.io/retiring")
	s.BarePod("visitor", func(w *lab.Workload) { w.Pod.Spec.NodeName = late.Name })
	s.Budget("stuck", lab.MinAvailable(0))
	s.stack.Up("--target", groupURN).Fails("leaves out the drain")
	s.edit("drain.stallTimeout", "3s").Up().Fails("default/visitor")
	s.expectFirstStanding()

	s.edit("drain.evictBarePods", true, "drain.stallTimeout", longStall).Up().Succeeds()
	require.Len(t, s.GroupNames(), 2)
	s.expectUnharmed()
	s.ExpectNoLeftovers()
}

func TestAdoptingWithReplace(t *testing.T) {
	s := begin(t, lab.Options{})
	s.deploy(s.NodeGroup().With("nodeGroupName", "workers")).withWorkloads()
	heal := s.EKS.Break(awssim.NeverJoin, awssim.AnyGroup)
	s.stack.Set("workers", s.RollingNodeGroup())

	// The adopted group has neither a Drain nor a tag, and now awaits deletion unseen.
	s.stack.Up("--replace", "**:NodeGroup::workers").Fails("CREATE_FAILED")
	s.stack.Up().Fails("CREATE_FAILED") // which discards the one group that named it
	heal()
	s.stack.Up().Succeeds().Omits("Pulumi will not delete it")

	s.expectRolledOnto(lab.AL2)
}

func TestAFailedPlainReplacementIsNotAdopted(t *testing.T) {
	s := begin(t, lab.Options{})
	s.deploy(s.NodeGroup()).withWorkloads()
	breakAL2023(s, awssim.NeverJoin)
	s.migrate().Up().Fails("CREATE_FAILED")

	s.stack.Set("workers", s.stack.Resources["workers"].As(lab.RollingType)).Up().Fails("the group to adopt", "CREATE_FAILED")

	s.expectUntouched()
}

func TestTheWrongCluster(t *testing.T) {
	s := rolling(t).withWorkloads()
	other := s.AddCluster("other")

	s.migrate("kubeconfig", other.KubeconfigAs("")).Up().Fails("the roll has not begun", "leads to another cluster")
	require.Len(t, s.GroupNames(), 1)
	// Nothing foretells a --replace, so this one gets as far as a second group.
	s.edit("amiType", lab.AL2).Up("--replace", groupURN).Fails("the kubeconfig leads to")
	s.expectUntouched()
	s.edit("kubeconfig", nil).Up().Succeeds()
	s.expectRolledOnto(lab.AL2)

	s.first = s.Group().Name
	s.edit("clusterName", "other", "drain.stallTimeout", "3s").Preview().Succeeds("pods cannot follow to another cluster")
	s.stack.Up().Fails("no other node is Ready and schedulable")
	s.expectFirstStanding()
	for range 3 {
		s.EKS.AddUnmanagedNode()
	}
	s.edit("drain.stallTimeout", longStall).Up().Succeeds()
	require.Empty(t, s.GroupNames())
	s.expectUnharmed()
	other.ExpectNoLeftovers()
}

func TestAKubeconfigThatShowsNoNodesIsRefused(t *testing.T) {
	s := begin(t, lab.Options{})
	other, err := os.ReadFile(s.AddCluster("other").Kubeconfig)
	require.NoError(t, err)
	s.deploy(s.RollingNodeGroup().With("kubeconfig", string(other))).withWorkloads()

	s.migrate().Up().Fails("none of the 3 nodes of " + s.first)

	s.expectUntouched()
}

func TestAnAliasToThePlainGroupIsRefused(t *testing.T) {
	s := begin(t, lab.Options{})
	s.deploy(s.NodeGroup()).withWorkloads()

	for _, alias := range []any{lab.URN("workers", groupType), lab.Map{"type": groupType}} {
		s.stack.Set("workers", s.RollingNodeGroup().WithOption("aliases", []any{alias})).Up().Fails("aliases:", "adoptFrom")
	}

	s.expectUntouched()
}
