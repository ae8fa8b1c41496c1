package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestEveryKindOfRollIsResumedWhereverItIsKilled(t *testing.T) {
	for name, edit := range map[string]func(*Stack, *Component){
		"a whole group": func(_ *Stack, c *Component) { c.Image = 2 },
		"an upgrade":    func(s *Stack, c *Component) { c.Image, s.Version = 2, 1 },
		"waves":         func(_ *Stack, c *Component) { c.Image, c.Drain["maxExtraNodes"] = 2, 1 },
		"no spare node": func(_ *Stack, c *Component) { c.Image, c.Drain["maxExtraNodes"] = 2, 0 },
		"a shrink":      func(_ *Stack, c *Component) { c.Size = 1 },
		"a removal":     func(s *Stack, c *Component) { s.Remove(c); s.Add(&Component{Name: "next", Size: 1}) },
	} {
		for write, killed := 1, true; killed && !t.Failed(); write++ {
			t.Run(fmt.Sprint(name, " at write ", write), func(t *testing.T) {
				Tell(t, func(t *testing.T, w *World) {
					stack, workers := w.Deployed(func(c *Component) { c.Size, c.Drain["soak"] = 2, "1m" })
					web := w.Run(&Workload{Name: "web", Replicas: 2})
					edit(stack, workers)
					run := stack.Start("up")
					killed = run.AtWrite(write, 0, func() { run.Kill() }).Wait().Err != nil

					stack.Up().Succeeds(t)

					require.Equal(t, 2, w.Tally(web).Ready)
					time.Sleep(recovery)
					stack.ExpectAtRest()
				})
			})
		}
	}
}

func TestARollbackIsResumedWhereverItIsKilled(t *testing.T) {
	for name, extra := range map[string]int{"a whole group": 9, "waves": 1} {
		for write, killed := 1, true; killed && !t.Failed(); write++ {
			t.Run(fmt.Sprint(name, " at write ", write), func(t *testing.T) {
				withWeb(t, func(t *testing.T, w *World, stack *Stack, workers *Component, web *Workload) {
					workers.Drain["maxExtraNodes"], workers.Drain["pauseAfter"] = extra, 2
					stack.Up().Fails(t, "paused")
					workers.Drain["abort"] = true
					run := stack.Start("up")
					killed = run.AtWrite(write, 0, func() { run.Kill() }).Wait().Err == errKilled //nolint:errorlint // it is never wrapped

					stack.Up().Fails(t, "rolled back by drain.abort")
					require.Equal(t, map[int]int{1: 3}, w.Tally(web).OnImage)
					require.Equal(t, 3, w.Sizes(workers)[0])

					workers.Drain = Settings{}
					t.Setenv("EKSROLL_RETRY", "1")
					stack.Up().Succeeds(t)
					stack.ExpectAtRest()
				})
			})
		}
	}
}

func TestWavesEndEachDrainedInstanceButTheLast(t *testing.T) {
	withWeb(t, func(t *testing.T, w *World, stack *Stack, workers *Component, _ *Workload) {
		workers.Drain["maxExtraNodes"], workers.Drain["soak"] = 1, "5m"

		run := stack.Start("up").AwaitOutput("soaking")

		require.Equal(t, []int{1, 3}, w.Sizes(workers))
		run.Wait().Succeeds(t)
	})
}

func TestARollKeepsTheFloorsThatAnotherStackHasRecorded(t *testing.T) {
	Tell(t, func(t *testing.T, w *World) {
		noSpare := Settings{"maxExtraNodes": 0, "rollback": false}
		stack, workers := w.Deployed(func(c *Component) { c.Size, c.Drain = 2, noSpare })
		other := w.NewStack("batch")
		batch := other.Add(&Component{Name: "batch", Size: 2, Drain: noSpare})
		other.Up().Succeeds(t)
		web := w.Run(&Workload{Name: "web", Replicas: 4, MilliCPU: 3000, Ails: Crashes, BadImages: []int{2}})
		workers.Image, batch.Image = 2, 2

		stack.Up().Fails(t, "shop/web")
		other.Up().Fails(t, "shop/web")

		require.Equal(t, 3, w.Tally(web).Fewest)
	})
}

func TestAGroupThatGrewInVainShrinksToItsWorkingNodes(t *testing.T) {
	forBothKinds(t, func(t *testing.T, w *World, stack *Stack, workers *Component) {
		web := w.Run(&Workload{Name: "web", Replicas: 3})
		w.NeverJoin(true)
		workers.Size = 5
		stack.Up()

		workers.Size = 3
		stack.Up().Succeeds(t)

		require.Zero(t, w.Tally(web).Moves)
		stack.ExpectAtRest()
	})
}
