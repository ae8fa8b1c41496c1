package e2e

// What is not known stops the roll.

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

const describeInstances = "autoscaling:DescribeAutoScalingGroups"

func TestOldNodesThatLackTheirGroupsLabel(t *testing.T) {
	s := begin(t, lab.Options{})
	s.EKS.Break(awssim.LateLabel, awssim.AMI(lab.AL2))
	s.deploy(s.RollingNodeGroup()).withWorkloads()
	s.migrate().Preview().Succeeds("6 pods will move")

	allow := s.AWS.Deny(describeInstances)
	s.interruptWhenBlocked("may be one of the 3 nodes of "+s.first, describeInstances)
	s.expectFirstStanding()

	allow()
	s.stack.Up().Succeeds()
	s.expectRolledOnto(lab.AL2023)
}

func TestAGroupOfTheSameNameInAnotherCluster(t *testing.T) {
	t.Parallel()
	for name, denied := range map[string]string{"by its instances": "nothing", "by its endpoint": describeInstances} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, lab.Options{})
			other := s.AddCluster("other")
			s.Stack().Set("workers", other.NodeGroup().With("nodeGroupName", "workers")).Up().Succeeds()
			kubeconfig, err := os.ReadFile(other.Kubeconfig)
			require.NoError(t, err)
			s.deploy(s.NodeGroup().With("nodeGroupName", "workers")).withWorkloads()
			s.AWS.Deny(denied)

			s.stack.Set("workers", s.RollingNodeGroup().With("kubeconfig", string(kubeconfig))).Up().Succeeds("the kubeconfig leads to")
			s.migrate().Up().Fails("the roll has not begun", "the kubeconfig leads to")
			for range 3 {
				s.EKS.AddUnmanagedNode()
			}
			s.stack.Destroy().Succeeds("is the last managed group with the role")

			s.expectUnharmed()
			other.ExpectNoLeftovers()
		})
	}
}

func TestTheRulesThatChecksNeedAreRequiredAndTheOptionalIAMActionsAreNot(t *testing.T) {
	s := begin(t, lab.Options{})
	s.stack.Config = lab.Map{"aws:profile": s.AWS.AddUser("deployer").Name}
	s.Grant("deployer",
		rbacv1.PolicyRule{APIGroups: []string{"", "policy", "storage.k8s.io"}, Resources: []string{"*"}, Verbs: []string{"*"}},
		rbacv1.PolicyRule{APIGroups: []string{"apps"}, Resources: []string{"deployments", "replicasets", "statefulsets"}, Verbs: []string{"list", "watch"}})
	s.AWS.Deny(describeInstances)
	s.AWS.Deny("autoscaling:DeleteTags")
	s.deploy(s.RollingNodeGroup()).withWorkloads()
	s.DaemonSet("agent")
	heal := s.NeverReadyOn("agent", lab.AL2023)
	s.migrate().Up().Fails("the roll has not begun", "list daemonsets.apps", "list mutatingwebhookconfigurations")
	workers := s.stack.Resources["workers"]
	s.stack.Remove("workers").Up().Fails("list daemonsets.apps")
	s.expectUntouched()
	s.Grant("deployer", lab.Everything)
	s.stack.Set("workers", workers)
	s.interruptWhenBlocked("no Ready pod of DaemonSet default/agent")
	heal()

	result := s.stack.Up().Succeeds()

	s.expectRolledOnto(lab.AL2023)
	for _, permission := range []string{"known only by their label", "may still grow the old group"} {
		require.Equal(t, 1, diagnostics(result, permission), "%s:\n%s", permission, result.Output)
	}
}
