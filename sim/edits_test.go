package sim

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASizeThatWavesHavePassedIsAppliedAfterTheRoll(t *testing.T) {
	forBothKinds(t, func(t *testing.T, w *World, stack *Stack, workers *Component) {
		w.Run(&Workload{Name: "web", Replicas: 2})
		workers.Image, workers.Drain = 2, Settings{"maxExtraNodes": 2, "pauseAfter": 1}
		stack.Up().Fails(t, "paused")

		workers.Min, workers.Size, workers.Drain = 1, 1, Settings{"maxExtraNodes": 2}
		stack.Up().Succeeds(t, "keeps its sizes for now")
		stack.Up().Succeeds(t)

		require.Equal(t, []int{1}, w.Sizes(workers))
		stack.ExpectAtRest()
	})
}
