package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

// To revert a commit that edited a launch template makes a third version, with what the first held.
func TestASGRevertsThroughARestoredTemplate(t *testing.T) {
	s := begin(t, lab.Options{})
	image := func(id string) awssim.TemplateVersion {
		return awssim.TemplateVersion{ImageID: id, InstanceType: "m5.large"}
	}
	template := s.AWS.AddLaunchTemplate("patched", image("ami-good"), image("ami-bad"), image("ami-untried"), image("ami-good"))
	s.deploy(with(s.RollingAutoScalingGroup(), "launchTemplate", lab.Map{"id": template, "version": "1"})).withWorkloads()
	s.AWS.SetAlarm("errors", awssim.OK, "all is well")
	s.onVersion("2", "drain.gates", []lab.Map{{"alarm": "errors"}}, "drain.pauseAfter", 1).Up().Fails("paused")
	require.Subset(t, s.group(s.first).ASG.Suspended, []string{"Launch", "ReplaceUnhealthy"})
	s.AWS.SetAlarm("errors", awssim.Alarm, "too many errors")

	s.onVersion("3").Preview().Succeeds("No pod would move now", "a pause after 1 node")
	s.onVersion("1", "placementGroup", "close").Preview().Succeeds("No pod would move now")
	s.onVersion("4", "placementGroup", nil).Up().Succeeds("This is a revert")

	s.expectOnVersion("4")
}

func TestASGIsReopenedWhenTheGroupItWentBackToIsDeleted(t *testing.T) {
	s := selfManaged(t).withWorkloads()
	s.onVersion("2", "drain.pauseAfter", 1).Up().Fails("paused")
	s.edit("drain.abort", true).Up().Fails("the pods are on the old nodes again")
	require.Contains(t, s.newest().ASG.Suspended, "Launch")

	s.EKS.Delete(s.first)
	s.edit("drain", nil).Up().Succeeds()

	require.Empty(t, s.Group().ASG.Suspended)
	s.ExpectNoLeftovers()
}

func TestASGKeepsTheInstancesThatItsBalancerFailedWhileTheyWereEmpty(t *testing.T) {
	s := begin(t, lab.Options{})
	front := s.AWS.AddTargetGroup("front")
	s.deploy(with(s.RollingAutoScalingGroup(), "targetGroupArns", []string{front}, "healthCheckType", "ELB", "healthCheckGracePeriod", 1))
	s.guard("web", lab.OnePerNode, lab.HostPort(443))
	s.Mark()
	s.onVersion("2", "healthCheckGracePeriod", 600, "drain.pauseAfter", 1).Up().Fails("paused")
	s.Route(front, awssim.HostPort, "web").Mark()

	s.edit("drain.abort", true).Up().Fails(rolledBack)

	require.Empty(t, s.group(s.first).ASG.Suspended)
	require.Empty(t, s.Terminations())
	s.expectBack()
}
