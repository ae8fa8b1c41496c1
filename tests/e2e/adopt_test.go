package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

func TestAdoptsByChangingOnlyTheClass(t *testing.T) {
	t.Parallel()
	for name, naming := range map[string][]any{
		"static name": {"nodeGroupName", "workers"},
		"auto-named":  {"tags.team", "shop"},
		"by prefix":   {"nodeGroupNamePrefix", "workers-"},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, lab.Options{AWSv7: name == "auto-named"})
			plain := with(s.NodeGroup(), naming...)
			s.deploy(plain).withWorkloads()
			s.EKS.Scale(s.first, 4)

			s.expectNoWrites(func() {
				s.stack.Set("workers", with(plain.As(lab.RollingType), "nodeGroupName", nil, "nodeGroupNamePrefix", "workers-"))
				s.stack.Preview().Succeeds().Omits("warning:", "replace")
				s.stack.Up().Succeeds().Omits("warning:")
				s.expectSettled()
				s.stack.Up("--refresh").Succeeds()
			})

			s.migrate().Up().Succeeds()
			s.expectRolledOnto(lab.AL2023)
			require.Regexp(t, `^workers-[0-9a-f]{8}-`, s.Group().Name)
			require.Len(t, s.Group().Nodes, 4)
		})
	}
}

func TestAdoptionDoesNotTakeAStaleSizeForAnEdit(t *testing.T) {
	s := begin(t, lab.Options{})
	s.deploy(s.NodeGroup())
	s.EKS.Scale(s.first, 2)
	s.stack.Refresh().Succeeds()
	s.EKS.Scale(s.first, 5)

	s.stack.Set("workers", s.RollingNodeGroup()).Up().Succeeds()
	s.stack.Up().Succeeds()

	require.Equal(t, 5, s.Group().Scaling.Desired)
}

func TestWhatCanBeAdopted(t *testing.T) {
	s := begin(t, lab.Options{})
	s.deploy(s.NodeGroup())
	s.stack.Set("workers", s.RollingNodeGroup())

	s.stack.Preview("--replace", "**:NodeGroup::workers").Fails("would create a new group instead of adopting " + s.first)

	s.EKS.SetStatus(s.first, "DEGRADED", awssim.Issue{Code: "IamNodeRoleNotFound"})
	s.stack.Up().Fails("the group to adopt", "DEGRADED")
	s.EKS.SetStatus(s.first, "DEGRADED", awssim.NoSpotCapacity)
	s.expectNoWrites(func() { s.stack.Up().Succeeds() })
}

func TestAGroupThatWasOnlyReadIsNotAdopted(t *testing.T) {
	s := begin(t, lab.Options{})
	s.deploy(s.NodeGroup())
	reader := s.Stack()
	read := lab.Map{"type": lab.PlainType, "name": "workers", "get": lab.Map{"id": lab.ClusterName + ":" + s.first}}
	reader.Project["resources"] = lab.Map{"theirs": read}
	reader.Up().Succeeds()

	s.expectNoWrites(func() {
		reader.Project["resources"] = lab.Map{"theirs": read, "workers": s.RollingNodeGroup().With("nodeRoleArn", "${theirs.nodeRoleArn}")}
		reader.Up().Fails("the program still declares")

		reader.Project["resources"] = lab.Map{"workers": s.RollingNodeGroup()}
		reader.Preview().Fails("would create a new group instead of adopting "+s.first, "NodeGroup.get")
	})
}

// A ConfigMap stands in for any parent, such as an eks.ManagedNodeGroup.
func parent(s *story, name string) lab.Resource {
	s.stack.Set("k8s", lab.Resource{Type: "pulumi:providers:kubernetes", Properties: lab.Map{"kubeconfig": s.KubeconfigAs("")}})
	return lab.Resource{
		Type:       "kubernetes:core/v1:ConfigMap",
		Properties: lab.Map{"metadata": lab.Map{"name": name, "namespace": "default"}},
		Options:    lab.Map{"provider": "${k8s}"},
	}
}

func TestAdoptFromAnotherNameAndParent(t *testing.T) {
	s := begin(t, lab.Options{})
	s.stack.Set("wrapper", parent(s, "wrapper")).Set("inner", s.NodeGroup().WithOption("parent", "${wrapper}")).Up().Succeeds()
	s.first = s.Group().Name
	s.withWorkloads()
	inner := s.stack.Export().OfType(":NodeGroup")[0].URN

	s.stack.Remove("wrapper").Remove("inner").Set("workers", s.RollingNodeGroup().With("adoptFrom", inner)).Up().Succeeds()
	require.Len(t, s.AWS.Writes(), 1, "only the plain group's creation")

	s.migrate().Up().Succeeds()
	s.expectRolledOnto(lab.AL2023)
}

func TestRenamingAndReparentingTouchNoNode(t *testing.T) {
	s := rolling(t).withWorkloads()
	s.EKS.AddUnmanagedNode() // a teardown would have somewhere to move pods
	workers := s.stack.Resources["workers"]
	s.stack.Set("team", parent(s, "team")).Up().Succeeds()

	s.expectNoWrites(func() {
		s.stack.Remove("workers").Set("team-pool", workers.WithOption("aliases", []lab.Map{{"name": "workers"}})).Up().Succeeds()
		workers = workers.WithOption("parent", "${team}")
		s.stack.Set("team-pool", workers.WithOption("aliases", []lab.Map{{"noParent": true}})).Up().Succeeds()
	})

	// Renaming the parent renames the component, which is not told. An edit beside it waits a run.
	team := s.stack.Resources["team"].WithOption("aliases", []lab.Map{{"name": "team"}})
	s.stack.Remove("team").Remove("team-pool").Set("squad", team)
	s.stack.Set("squad-pool", workers.WithOption("parent", "${squad}").With("amiType", lab.AL2023))
	s.expectNoWrites(func() { s.stack.Up().Succeeds("The next `pulumi up` applies the change to amiType.") })

	s.stack.Up().Succeeds()
	s.expectRolledOnto(lab.AL2023)
}

// These are the steps of docs/adopting.md.
func TestTheWayBackToThePlainResource(t *testing.T) {
	t.Parallel()
	for _, forgetful := range []bool{false, true} {
		t.Run(map[bool]string{false: "as documented", true: "without drain.skip"}[forgetful], func(t *testing.T) {
			s := rolling(t).withWorkloads()
			s.EKS.AddUnmanagedNode()

			s.edit("drain.skip", !forgetful).Up().Succeeds()
			plain := s.NodeGroup().WithOption("aliases", []string{groupURN}).WithOption("ignoreChanges", []string{"nodeGroupName", "nodeGroupNamePrefix"})
			s.stack.Set("workers", plain).Up().Succeeds()

			require.Equal(t, s.first, s.Group().Name)
			require.Empty(t, s.stack.Export().OfType(":Drain"))
			s.expectUntouched()
			s.stack.Up().Succeeds() // takes off the tag that state had not heard of
			s.expectSettled()
		})
	}
}
