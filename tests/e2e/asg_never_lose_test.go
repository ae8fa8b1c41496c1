package e2e

// The ways in which Pulumi would delete an old Auto Scaling group behind the drain's back.

import (
	"testing"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

func TestASGThatCannotLaunchIsTriedAfresh(t *testing.T) {
	s := selfManaged(t).withWorkloads()
	heal := s.EKS.Break(awssim.NoCapacity, awssim.OnTemplateVersion("2"))

	s.onVersion("2").Up("--continue-on-error").Fails("capacity satisfied")
	s.expectUntouched()
	failed := s.newest().Name
	s.stack.Refresh().Succeeds() // which makes Pulumi forget the failure
	s.stack.Up().Fails("Deleting the earlier attempt " + failed)
	s.expectUntouched()

	heal()
	s.stack.Up().Succeeds()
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

func TestASGIsNotAdoptedIntoAnotherCluster(t *testing.T) {
	s := begin(t, lab.Options{})
	s.deploy(s.AutoScalingGroup().With("name", "workers")).withWorkloads()

	s.stack.Set("workers", s.RollingAutoScalingGroup().With("clusterName", s.AddCluster("other").Name)).Up().Fails("clusterName:", "none of the 3 instances of workers")

	s.expectUntouched()
}
