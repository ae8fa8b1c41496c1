package sim

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func forBothKinds(t *testing.T, story func(*testing.T, *World, *Stack, *Component), expected ...Breach) {
	for name, selfManaged := range map[string]bool{"managed": false, "self-managed": true} {
		t.Run(name, func(t *testing.T) {
			Tell(t, func(t *testing.T, w *World) {
				stack, workers := w.Deployed(func(c *Component) { c.SelfManaged = selfManaged })
				story(t, w, stack, workers)
			}, expected...)
		})
	}
}

func TestARollMovesEachPodOnce(t *testing.T) {
	forBothKinds(t, func(t *testing.T, w *World, stack *Stack, workers *Component) {
		web := w.Run(&Workload{Name: "web", Replicas: 3})

		workers.Image = 2
		stack.Preview().Succeeds(t, "will roll onto a new group", "3 pods will move")
		stack.Up().Succeeds(t)

		require.Equal(t, Tally{Ready: 3, Fewest: 2, Moves: 3, OnImage: map[int]int{2: 3}}, w.Tally(web))
		stack.ExpectAtRest()
		require.Zero(t, stack.Up().Succeeds(t).Writes)
	})
}

func TestABudgetStallsTheRollAfterFifteenMinutes(t *testing.T) {
	forBothKinds(t, func(t *testing.T, w *World, stack *Stack, workers *Component) {
		db := w.Run(&Workload{Name: "db", Kind: StatefulSet, Replicas: 3, MinAvailable: 3})

		workers.Image = 2
		stalled := stack.Up().Fails(t, "nothing moved for 15m", "PodDisruptionBudget shop/db")
		require.Greater(t, stalled.Took, 15*time.Minute)
		require.Zero(t, w.Tally(db).Moves)

		w.Edit(db, func() { db.MinAvailable = 2 })
		stack.Up().Succeeds(t)
		stack.ExpectAtRest()
	})
}
