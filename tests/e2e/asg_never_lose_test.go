package e2e

// The ways in which Pulumi would delete an old Auto Scaling group behind the drain's back.

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

func TestASGThatCannotLaunchIsTriedAfresh(t *testing.T) {
	s := selfManaged(t, "drain.stallTimeout", "2s").withWorkloads()
	heal := s.EKS.Break(awssim.NoCapacity, awssim.OnTemplateVersion("2"))

	s.onVersion("2").Up("--continue-on-error").Fails("capacity satisfied")
	s.expectUntouched()
	failed := s.newest().Name
	s.stack.Refresh().Succeeds() // which makes Pulumi forget the failure
	s.stack.Up().Fails("Deleting the earlier attempt " + failed)
	s.expectUntouched()

	heal()
	s.edit("drain.stallTimeout", longStall).Up().Succeeds()
	s.expectOnVersion("2")
	s.expectSettled()
}

func TestASGThatWasDiscardedUnderItsDrainIsTriedAfresh(t *testing.T) {
	s := selfManaged(t).withWorkloads()
	heal := s.EKS.Break(awssim.NoCapacity, awssim.OnTemplateVersion("2"))
	s.onVersion("2").Up().Fails("capacity satisfied")
	s.stack.Refresh().Succeeds()
	s.stack.Up("--target", asgDrainURN).Fails("Deleting the earlier attempt", "not found")
	s.expectUntouched()

	heal()
	s.stack.Up().Succeeds()

	s.expectOnVersion("2")
	s.expectSettled()
}

func TestASGWhoseDrainIsLeftOut(t *testing.T) {
	s := selfManaged(t, "drain.stallTimeout", "2s").withWorkloads()
	heal := s.EKS.Break(awssim.StayNotReady, awssim.OnTemplateVersion("2"))

	s.onVersion("2").Up("--target", asgURN).Fails("leaves out the drain", asgDrainURN)
	// State now has the old Drain ahead of its group, so only the new one's Create stands between that and deletion.
	s.stack.Up("--continue-on-error").Fails("has 0 of 3 nodes ready")
	s.stack.Refresh().Succeeds()
	s.stack.Up().Fails("has 0 of 3 nodes ready")
	s.stack.Up("--exclude", asgDrainURN).Fails("leaves out the drain")
	s.expectUntouched()

	heal()
	s.edit("drain.stallTimeout", longStall).Up().Succeeds()
	s.expectOnVersion("2")
}

func TestASGAdoptionThatCouldLoseTheGroup(t *testing.T) {
	s := begin(t, lab.Options{})
	s.deploy(s.AutoScalingGroup().With("name", "workers")).withWorkloads()
	workers := s.RollingAutoScalingGroup()

	s.stack.Set("workers", workers.WithOption("aliases", []string{lab.URN("workers", asgType)})).Up().Fails("aliases:", "adoptFrom")
	s.stack.Set("workers", workers.With("clusterName", s.AddCluster("other").Name)).Up().Fails("clusterName:", "none of the 3 instances of workers")
	s.expectNoWrites(func() {
		s.stack.Set("workers", workers)
		s.onVersion("2").Up().Succeeds("The next `pulumi up` applies the change to launchTemplate.")
	})

	s.stack.Config = lab.Map{"pulumi:autonaming": lab.Map{"mode": "verbatim"}}
	s.stack.Up().Fails("would be deleted before any successor exists", "pulumi:autonaming", asgType)
	s.expectUntouched()

	s.stack.Config = lab.Map{"pulumi:autonaming": lab.Map{"mode": "default"}}
	s.stack.Up().Succeeds()
	s.expectOnVersion("2")
}

func TestASGAdoptedWithReplace(t *testing.T) {
	s := begin(t, lab.Options{})
	s.deploy(s.AutoScalingGroup().With("name", "workers")).withWorkloads()

	// The adopted group has neither a Drain nor a tag when it is replaced.
	s.stack.Set("workers", s.RollingAutoScalingGroup()).Up("--replace", "**:Group::workers").Succeeds().Omits("Pulumi will not delete it")
	s.expectOnVersion("1")

	replaced := s.first
	s.stack.Up("--replace", asgURN).Succeeds()
	require.Contains(t, s.Group().ASG.Tags["eksroll.io/replaces"].Value, replaced)
	s.expectOnVersion("1")
}

func TestASGWhosePlainReplacementFailedIsNotAdopted(t *testing.T) {
	s := begin(t, lab.Options{})
	s.deploy(s.AutoScalingGroup()).withWorkloads()
	s.EKS.Break(awssim.NoCapacity, awssim.AnyGroup)
	s.edit("namePrefix", "second-").Up().Fails("capacity satisfied")

	s.stack.Set("workers", s.RollingAutoScalingGroup()).Up().Fails("the group to adopt", "0 of 3")

	s.expectUntouched()
}

// The engine deletes a dependent first only for the few inputs that replace a plain Auto Scaling group, such as a hook.
func TestASGOutlivesAnUpstreamThatIsReplacedDeleteFirst(t *testing.T) {
	s := begin(t, lab.Options{})
	s.stack.Set("upstream", with(s.NodeGroup(), "nodeGroupName", "upstream", "scalingConfig.minSize", 0, "scalingConfig.desiredSize", 0))
	hook := lab.Map{"name": "drain", "lifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING", "notificationMetadata": "${upstream.nodeRoleArn}"}
	s.stack.Set("workers", s.RollingAutoScalingGroup().With("initialLifecycleHooks", []lab.Map{hook})).Up().Succeeds()
	s.first = s.newest().Name
	s.withWorkloads()

	s.stack.Edit("upstream", "amiType", lab.AL2023).Up().Fails("would be deleted before any successor exists", "replaced delete-first")

	s.expectUntouched()
}

func TestASGGenerationThatNeverGotADrain(t *testing.T) {
	s := selfManaged(t).withWorkloads()
	release := s.EKS.Break(awssim.HoldCreating, awssim.OnTemplateVersion("2"))
	run := s.onVersion("2").StartUp().Await("a second group", func() bool { return len(s.GroupNames()) == 2 })
	run.Interrupt().AwaitOutput("^C received")
	release()
	run.Wait().Fails()
	s.Eventually("its nodes", func() bool { return len(s.Nodes()) == 6 })
	s.Deployment("late", 2, lab.NodeSelector(awssim.TemplateVersionLabel, "2"))
	s.Mark()

	s.edit("rotation", "may").Up().Succeeds()

	s.ExpectFloor("late", 1)
	s.ExpectMoves("api", 3)
	s.expectOnVersion("2")
}

func TestASGThatPulumiNeverRecordedIsDrainedAndNamed(t *testing.T) {
	s := selfManaged(t).withWorkloads()
	release := s.EKS.Break(awssim.HoldCreating, awssim.OnTemplateVersion("2"))
	s.onVersion("2").StartUp().Await("a second group", func() bool { return len(s.GroupNames()) == 2 }).Kill().Wait()
	s.stack.Run("cancel", "--yes").Succeeds()
	release()
	stray := s.newest().Name
	s.Eventually("its nodes", func() bool { return len(s.Nodes()) == 6 })
	s.Deployment("late", 2, lab.NodeSelector(awssim.TemplateVersionLabel, "2"))
	s.Mark()

	s.stack.Up().Succeeds(stray+" is drained but still running", "aws autoscaling delete-auto-scaling-group")

	require.Zero(t, s.podsOn(stray, "late"))
	require.Contains(t, s.group(stray).ASG.Suspended, "Launch")
	s.ExpectFloor("late", 1)
	s.EKS.Delete(stray)
	s.expectOnVersion("2")
}

func TestASGKilledDuringItsFirstCreation(t *testing.T) {
	s := begin(t, lab.Options{})
	s.EKS.Break(awssim.HoldCreating, awssim.AnyGroup)
	s.stack.Set("workers", s.RollingAutoScalingGroup()).StartUp().Await("a group", func() bool { return len(s.GroupNames()) == 1 }).Kill().Wait()
	s.stack.Run("cancel", "--yes").Succeeds()
	unrecorded := s.Group().Name

	s.stack.Destroy().Succeeds("Deleting node group " + unrecorded)

	require.Empty(t, s.GroupNames())
}

func TestASGThatOutlastsItsDrainIsLookedAtAgain(t *testing.T) {
	s := begin(t, lab.Options{})
	s.stack.Set("other", with(s.RollingNodeGroup(), "labels.pool", "other", "scalingConfig.desiredSize", 1, "drain.stallTimeout", "10s",
		"taints", []lab.Map{{"key": "other", "effect": "NO_SCHEDULE"}}))
	s.stack.Set("workers", s.RollingAutoScalingGroup()).Up().Succeeds()
	for _, g := range s.EKS.Groups() {
		if g.SelfManaged {
			s.first = g.Name
		}
	}
	s.Deployment("stuck", 1, lab.NodeSelector("pool", "other"), lab.TolerateEverything)
	s.Budget("stuck", lab.MinAvailable(1))
	s.guard("api")
	s.Mark()
	s.onVersion("2").Edit("other", "amiType", lab.AL2023).Up().Fails("default/stuck")
	require.Zero(t, s.podsOn(s.first, "api"))
	require.Len(t, s.stack.Export().OfType(":Drain"), 3, "the first group's Drain has left state")

	s.EKS.Scale(s.first, 4)
	require.Len(t, s.group(s.first).Nodes, 3, "it launches nothing")
	s.BarePod("visitor", func(w *lab.Workload) { w.Pod.Spec.NodeName = s.group(s.first).Nodes[0] })
	s.Budget("stuck", lab.MinAvailable(0))
	s.edit("drain.stallTimeout", "3s").Up().Fails("default/visitor")
	s.expectFirstStanding()

	s.edit("drain.evictBarePods", true, "drain.stallTimeout", longStall).Up().Succeeds()
	require.Len(t, s.GroupNames(), 2)
	s.expectUnharmed()
	s.ExpectNoLeftovers()
}

// AWS does not know which cluster an Auto Scaling group belongs to, so clusterName can be wrong.
func TestASGInTheWrongCluster(t *testing.T) {
	s := begin(t, lab.Options{})
	other := s.AddCluster("other")
	s.stack.Set("workers", with(s.RollingAutoScalingGroup(), "clusterName", other.Name, "drain.stallTimeout", "2s")).
		Up().Fails("0 of the 3 nodes of", "joined cluster other", "Check clusterName", "access entry")
	s.first = s.Group().Name
	s.withWorkloads()

	s.expectNoWrites(func() {
		s.stack.Up().Fails("joined cluster other")
		s.onVersion("2", "clusterName", s.Name).Up().Succeeds("The next `pulumi up` applies the change to launchTemplate.")
		s.edit("clusterName", other.Name).Up().Fails("clusterName:", "none of the 3 instances of "+s.first)
		s.edit("clusterName", s.Name, "kubeconfig", other.KubeconfigAs("")).Up().Fails("the roll has not begun", "leads to another cluster")
	})

	s.edit("kubeconfig", nil, "drain.stallTimeout", longStall).Up().Succeeds()
	s.expectOnVersion("2")
}
