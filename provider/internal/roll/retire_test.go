package roll

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

func TestALostSuccessorIsADestroyOnlyIfThatHasMarkedTheOldGroup(t *testing.T) {
	for _, destroying := range []bool{false, true} {
		w := &world{writesLeft: -1}
		old := w.create(map[string]string{lineage.SuccessorTag: "arn:aws:eks:r:1:nodegroup/c/gone/id", lineage.PluginTag: "the next version"})
		if destroying {
			old.Tags[lineage.TeardownTag] = "true"
		}
		coordinator := &Coordinator{Open: func(context.Context, cloud.Identity, cloud.Kind) (World, error) { return w, nil }}
		retirement := &Retirement{Generation: Generation{ARN: old.ARN}}
		retirement.Settings.StallTimeout = time.Millisecond

		err := coordinator.Retire(t.Context(), retirement, w)

		require.Equal(t, destroying, err == nil, "%v", err)
	}
}

func TestAnAbandonedGroupStaysSoWhenItsDrainIsDeleted(t *testing.T) {
	w := &world{writesLeft: -1}
	old := w.create(map[string]string{lineage.OwnerTag: owner, lineage.StageTag: string(lineage.Abandoned)})
	successor := w.create(map[string]string{lineage.OwnerTag: owner})
	coordinator := &Coordinator{Open: func(context.Context, cloud.Identity, cloud.Kind) (World, error) { return w, nil }}
	current := &Generation{ARN: successor.ARN, Owner: owner}
	current.Settings.StallTimeout = time.Hour

	// Otherwise the second would take the old group for one to relieve, and mark the successor after its release.
	for _, arn := range []string{old.ARN, "arn:aws:eks:r:1:nodegroup/c/discarded/id"} {
		require.NoError(t, coordinator.Retire(t.Context(), &Retirement{Generation: Generation{ARN: arn, Owner: owner}, Current: current}, w))
	}

	require.Equal(t, lineage.Abandoned, lineage.StageOf(old.Group))
	require.False(t, successor.marked)
}
