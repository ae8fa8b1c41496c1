package lab_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

func TestTagsAndSchedulesFollowTheirGroup(t *testing.T) {
	t.Parallel()
	for name, v7 := range map[string]bool{"v6": false, "v7": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lab.NewWith(t, lab.Options{AWSv7: v7})
			stack := l.Stack().Set("workers", l.NodeGroup()).
				Set("team", lab.ASGTag(lab.ASGOf("workers"), "team", "shop")).
				Set("night", lab.ASGSchedule(lab.ASGOf("workers"), "night"))
			stack.Up().Succeeds()
			stack.Preview("--refresh", "--expect-no-changes").Succeeds()

			edited := time.Now()
			stack.Edit("workers", "amiType", lab.AL2023).Up().Succeeds()
			asg := l.Group().ASG
			require.Equal(t, "shop", asg.Tags["team"].Value)
			require.Equal(t, "0 20 * * *", asg.Schedules["night"].Settings["Recurrence"])
			require.True(t, asg.Tags["team"].WrittenAt.After(edited) && asg.Schedules["night"].WrittenAt.After(edited))

			stack.Remove("team").Remove("night").Up().Succeeds()
			require.NotContains(t, l.Group().ASGTags, "team")
			require.Empty(t, l.Group().ASG.Schedules)
		})
	}
}
