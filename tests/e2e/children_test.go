package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

// withChildren gives workers a Tag and a Schedule as children, and the Tag one of its own.
func (s *story) withChildren() *story {
	asg := lab.ASGOf("workers")
	s.stack.Set("team", lab.ASGTag(asg, "team", "shop").WithOption("parent", "${workers}")).
		Set("cost", lab.ASGTag(asg, "cost", "42").WithOption("parent", "${team}")).
		Set("night", lab.ASGSchedule(asg, "night").WithOption("parent", "${workers}"))
	return s
}

func (s *story) expectChildrenInAWS() {
	s.t.Helper()
	require.Subset(s.t, s.Group().ASGTags, map[string]string{"team": "shop", "cost": "42"})
	require.Contains(s.t, s.Group().ASG.Schedules, "night")
}

func TestAGroupsChildrenOutlastItsAdoptionAndItsRoll(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]lab.Options{"v7": {AWSv7: true}, "oldest CLI": {OldestCLI: true}} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, options).withChildren()
			s.deploy(s.NodeGroup()).withWorkloads()

			s.stack.Set("workers", s.RollingNodeGroup())
			s.expectNoWrites(func() {
				s.stack.Preview().Succeeds().Omits("delete")
				s.stack.Up().Succeeds()
			})
			s.expectChildrenInAWS()
			s.expectSettled()

			s.migrate().Up().Succeeds()
			s.expectRolledOnto(lab.AL2023)
			s.expectChildrenInAWS()
			requests, asg := s.API.Requests(), s.Group().ASG
			firstMove := requests[slices.IndexFunc(requests, kube.Request.IsEviction)].At
			require.Less(t, asg.Tags["team"].WrittenAt, firstMove)
			require.Less(t, asg.Schedules["night"].WrittenAt, firstMove)
		})
	}
}

func TestChildrenOutlastAnAdoptionThatFailedBeforeTheirTurn(t *testing.T) {
	s := begin(t, lab.Options{}).withChildren()
	s.deploy(s.NodeGroup())

	s.stack.Set("workers", s.RollingNodeGroup()).Set("bad", parent(s, "Not A Name").WithOption("dependsOn", []string{"${workers}"}))
	s.stack.EditOption("team", "dependsOn", []string{"${bad}"}).Up().Fails("Not A Name")
	require.Len(t, s.stack.Export().OfType(":Drain"), 1)

	s.expectNoWrites(func() { s.stack.Remove("bad").EditOption("team", "dependsOn", nil).Up().Succeeds() })
	s.expectChildrenInAWS()
	s.expectSettled()
}
