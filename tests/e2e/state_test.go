package e2e

// State stays true: no edit is lost, and a refresh takes nothing away.

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

func TestABoundThatIsPutBackReachesAWS(t *testing.T) {
	forBothKinds(t, func(t *testing.T, s kindStory) {
		least := strings.Replace(s.most, "max", "min", 1)
		s.deploy(s.workers(least, 1, s.most, 10))
		s.EKS.Scale(s.first, 4)

		s.edit(s.most, 3).Up().Succeeds()
		s.edit(s.most, 10).Up().Succeeds()
		require.Equal(t, awssim.Scaling{Min: 1, Desired: 3, Max: 10}, s.Group().Scaling)
		s.expectSettled()

		s.migrate(least, 3, "drain.maxExtraNodes", 1).Up().Succeeds() // the new group is born with a minimum of 1
		s.edit(least, 1).Up().Succeeds()
		require.Equal(t, awssim.Scaling{Min: 1, Desired: 3, Max: 10}, s.Group().Scaling)
		s.expectSettled()
	})
}

func TestARefreshKeepsTheRecordOfAShrinkThatWasAborted(t *testing.T) {
	forBothKinds(t, func(t *testing.T, s kindStory) {
		s.deploy(s.workers())
		s.edit(s.desired, 1, "drain.pauseAfter", 1).Up().Fails("paused")
		s.edit("drain.abort", true).Up().Fails("rolled back")

		s.edit("drain", nil).Up("--refresh").Fails("EKSROLL_RETRY=1")

		require.Len(t, s.Nodes(), 3)
		require.Contains(t, s.Group().Tags, "eksroll.io/recorded")
	})
}

// An update in place reads the group back, so it too tells state of the tags that were written behind Pulumi.
func TestTagsOfOursInStateAreNoChange(t *testing.T) {
	s := rolling(t, "tags", lab.Map{"team": "shop"})

	s.edit("tags.team", "search").Up().Succeeds().Omits("cannot ignore")

	require.Equal(t, "search", s.Group().Tags["team"])
	require.Contains(t, s.Group().Tags, "eksroll.io/recorded")
	s.expectSettled()
}
