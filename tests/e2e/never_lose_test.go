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
	s := rolling(t).withWorkloads()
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
	s.stack.Up().Succeeds()
	s.expectRolledOnto(lab.AL2023)
	s.ExpectFloor("early", 1)
}

func TestContinueOnErrorKeepsTheOldGroup(t *testing.T) {
	t.Parallel()
	t.Run("CREATE_FAILED", func(t *testing.T) {
		s := rolling(t).withWorkloads()
		breakAL2023(s, awssim.NeverJoin)

		for range 2 {
			s.migrate().Up("--continue-on-error").Fails("CREATE_FAILED")
			s.expectUntouched()
		}
	})
	t.Run("NotReady", func(t *testing.T) {
		s := rolling(t).withWorkloads()
		breakAL2023(s, awssim.StayNotReady)

		for range 2 {
			s.failWhenBlocked(s.migrate().StartUp("--continue-on-error"), "has 0 of 3 nodes ready")
			s.expectUntouched()
		}
	})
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
	s.edit("clusterName", "other").Preview().Succeeds("pods cannot follow to another cluster")
	s.stack.Up().Fails("no other node is Ready and schedulable")
	s.expectFirstStanding()
	for range 3 {
		s.EKS.AddUnmanagedNode()
	}
	s.stack.Up().Succeeds()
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
