package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

func TestIgnoreChangesAndReplaceOnChanges(t *testing.T) {
	s := rolling(t, "labels.team", "shop").withWorkloads()

	s.stack.EditOption("workers", "ignoreChanges", []string{"amiType", "labels", "rotation"})
	s.expectNoWrites(func() { s.migrate("labels.team", "search", "rotation", "may").Up().Succeeds().Omits("warning:") })

	s.stack.EditOption("workers", "ignoreChanges", nil).EditOption("workers", "replaceOnChanges", []string{"labels"})
	s.edit("amiType", lab.AL2, "rotation", nil).Preview().Succeeds("will roll onto a new group: labels changed.")
	s.stack.Up().Succeeds()
	s.expectRolledOnto(lab.AL2)
}

func TestProtect(t *testing.T) {
	s := begin(t, lab.Options{})
	s.deploy(s.RollingNodeGroup().WithOption("protect", true)).withWorkloads()
	s.EKS.AddUnmanagedNode()

	s.stack.Destroy().Fails("protect")
	s.migrate().Up().Fails("protect")
	s.expectUntouched()

	s.stack.EditOption("workers", "protect", false).Up().Succeeds()
	s.expectRolledOnto(lab.AL2023)
}

func TestRetainOnDelete(t *testing.T) {
	s := begin(t, lab.Options{})
	s.deploy(s.RollingNodeGroup().WithOption("retainOnDelete", true)).withWorkloads()

	s.migrate().Up().Succeeds(s.first + " is drained but still running")
	require.Zero(t, s.podsOn(s.first, "web"))
	s.expectUnharmed()
	s.expectSettled()

	s.EKS.AddUnmanagedNode()
	s.expectNoWrites(func() { s.stack.Destroy().Succeeds() })
	require.Len(t, s.GroupNames(), 2)
}

func TestDeletedWithDependsOnAndCustomTimeouts(t *testing.T) {
	s := begin(t, lab.Options{})
	s.stack.Set("cluster", parent(s, "cluster")).Set("policy", parent(s, "policy"))
	s.deploy(s.RollingNodeGroup().
		WithOption("deletedWith", "${cluster}").
		WithOption("dependsOn", []string{"${policy}"}).
		WithOption("customTimeouts", lab.Map{"create": "7m"})).withWorkloads()
	s.EKS.AddUnmanagedNode()

	require.Contains(t, s.stack.Export().OfType(":NodeGroup")[0].Dependencies, lab.URN("policy", "kubernetes:core/v1:ConfigMap"))
	require.EqualValues(t, 7*60, s.Provider.Operations()[0].Timeout.Seconds())

	before := len(s.AWS.Writes())
	s.stack.Destroy().Succeeds()
	require.Len(t, s.AWS.Writes(), before)
	s.expectUntouched()
}

func TestAReplacementStartsAtTheLiveSize(t *testing.T) {
	leaveToSoak(t)
	s := rolling(t, "scalingConfig.maxSize", 12).withWorkloads()
	s.EKS.Scale(s.first, 9)
	size := func() awssim.Scaling { return s.Group().Scaling }

	s.migrate("updateConfig.maxUnavailablePercentage", 34).Preview().Succeeds("Nodes: 9 now, 9 in the new group, 18 at the peak", "Pace: 3 nodes at a time")
	s.stack.Up().Succeeds()
	s.expectRolledOnto(lab.AL2023)
	s.stack.Up("--refresh").Succeeds()
	require.Equal(t, 9, size().Desired)

	// The provider sends the desired size along with any bound.
	s.EKS.Scale(s.Group().Name, 10)
	s.edit("scalingConfig.maxSize", 11).Up().Succeeds()
	require.Equal(t, 10, size().Desired)

	s.edit("scalingConfig.maxSize", 6, "rotation", "1").Up().Succeeds()
	require.Equal(t, 6, size().Desired, "clamped to the new bounds")

	s.edit("scalingConfig.desiredSize", 5).Up().Succeeds()
	s.edit("scalingConfig.desiredSize", 4, "rotation", "2").Up().Succeeds()
	require.Equal(t, 4, size().Desired, "a lower number wins")

	s.stack.EditOption("workers", "ignoreChanges", []string{"scalingConfig.desiredSize"})
	s.edit("scalingConfig.desiredSize", 3, "rotation", "3").Up().Succeeds()
	require.Equal(t, 4, size().Desired, "unless it is ignored")

	s.EKS.Scale(s.Group().Name, 6)
	s.edit("scalingConfig.maxSize", 8).Up().Succeeds()
	require.Equal(t, 6, size().Desired, "and ignoring it does not bring back the size in state")
	s.expectUnharmed()
}

func TestTheLiveSizeIsTheAutoScalingGroups(t *testing.T) {
	s := rolling(t)
	s.EKS.ScaleUnnoticed(s.first, 5)

	s.edit("scalingConfig.maxSize", 11).Up().Succeeds().Omits("warning:")
	require.Len(t, s.Group().Nodes, 5)

	s.migrate().Up().Succeeds()
	require.Len(t, s.Group().Nodes, 5)

	s.AWS.Deny("autoscaling:DescribeAutoScalingGroups")
	s.expectSettled()
	s.edit("scalingConfig.maxSize", 12).Up().Succeeds("can lag behind an autoscaler", "autoscaling:DescribeAutoScalingGroups")
	require.Len(t, s.Group().Nodes, 5)

	s.edit("scalingConfig.desiredSize", 13).Preview().Fails("scalingConfig.desiredSize: must be from minSize to maxSize")
	s.edit("scalingConfig.desiredSize", 3, "scalingConfig.minSize", 4).Preview().Succeeds("scalingConfig.desiredSize: it is outside")
}

// The plain resource, in a stack of its own, is the oracle.
func TestSecretTagsLeakNoMoreThanOnThePlainResource(t *testing.T) {
	s := begin(t, lab.Options{})
	leaks := func(group lab.Resource) (inState, inOutput bool) {
		stack := s.Stack()
		stack.Exports = lab.Map{"tags": "${workers.tags}", "all": "${workers.tagsAll}"}
		output := stack.Set("workers", group).Up("--diff").Succeeds().Output
		output += stack.Edit("workers", "amiType", lab.AL2023).Preview("--diff").Succeeds().Output
		output += stack.Up("--diff").Succeeds().Output
		return strings.Contains(stack.Export().JSON, "hunter2"), strings.Contains(output, "hunter2")
	}
	for _, tags := range []lab.Map{{"token": lab.Map{"fn::secret": "hunter2"}}, {"fn::secret": lab.Map{"token": "hunter2"}}} {
		// The lab's provider does not keep tagsAll secret by itself.
		group := with(s.NodeGroup(), "tags", tags, "scalingConfig.desiredSize", 0).WithOption("additionalSecretOutputs", []string{"tagsAll"})
		plainInState, plainInOutput := leaks(group)
		require.False(t, plainInState || plainInOutput, "the oracle leaks, and so would excuse anything")

		inState, inOutput := leaks(group.As(lab.RollingType))
		require.False(t, inState, "%v", tags)
		require.False(t, inOutput, "%v", tags)
	}
}

// follower is a Deployment that selects on the group's name.
func follower(s *story) lab.Resource {
	return parent(s, "follower").As("kubernetes:apps/v1:Deployment").With("spec", lab.Map{
		"replicas": 3,
		"selector": lab.Map{"matchLabels": lab.Map{"app": "follower"}},
		"template": lab.Map{
			"metadata": lab.Map{"labels": lab.Map{"app": "follower"}},
			"spec": lab.Map{
				"nodeSelector": lab.Map{awssim.GroupLabel: "${workers.nodeGroupName}"},
				"containers":   []lab.Map{{"name": "app", "image": "app"}},
			},
		},
	})
}

func TestWorkloadsFollowTheGroupsName(t *testing.T) {
	s := begin(t, lab.Options{})
	s.stack.Set("follower", follower(s))
	s.deploy(s.RollingNodeGroup()).withWorkloads()
	heal := breakAL2023(s, awssim.NeverJoin)

	s.migrate().Preview().Succeeds("selects the old group by name")
	s.stack.Up().Fails("CREATE_FAILED") // a failed attempt on the way must not change the order of things
	heal()
	s.stack.Up().Succeeds()

	s.expectRolledOnto(lab.AL2023)
	s.ExpectFloor("follower", 3)
}
