package sim

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestADestroyMovesNoPodBetweenTheStacksGroups(t *testing.T) {
	for name, order := range map[string]func(*Stack, *Component, *Component){
		"in a chain":         func(_ *Stack, first, later *Component) { later.DependsOn = first },
		"under --parallel 1": func(s *Stack, _, _ *Component) { s.Serial = true },
	} {
		t.Run(name, func(t *testing.T) {
			Tell(t, func(t *testing.T, w *World) {
				stack, workers := w.Deployed(func(c *Component) { c.Drain["soak"] = "1h" })
				order(stack, workers, stack.Add(&Component{Name: "later"}))
				stack.Up().Succeeds(t)
				for _, pool := range []string{"workers", "later"} {
					w.Run(&Workload{Name: pool, Replicas: 1, Selects: map[string]string{PoolLabel: pool}})
				}

				require.Less(t, stack.Destroy().Succeeds(t).Took, 15*time.Minute)
			})
		})
	}
}

func TestATeardownBesideOtherNodesSaysFirstWhatToDoInADestroy(t *testing.T) {
	Tell(t, func(t *testing.T, w *World) {
		stack, _ := w.Deployed()
		w.AddKarpenterNodes(1)
		w.Run(&Workload{Name: "pinned", Replicas: 1, Selects: map[string]string{PoolLabel: "workers"}})

		stack.Destroy().Fails(t, "The group is still running. If this is a destroy")
	})
}

func TestAGroupWhosePodsCannotBeSeenGoesOnlyWithTheClustersLastInstances(t *testing.T) {
	Tell(t, func(t *testing.T, w *World) {
		stack, workers := w.Deployed()
		stack.Add(&Component{Name: "other"})
		stack.Up().Succeeds(t)
		w.Run(&Workload{Name: "web", Replicas: 3})
		w.CutAPI(10 * time.Hour)

		stack.Remove(workers)
		stack.Up().Fails(t, "its pods cannot be seen", "3 other instances")
		w.Deny("DescribeInstances")
		stack.Destroy().Fails(t, "AWS does not say whether other nodes could take them", "ec2:DescribeInstances")
		w.Deny()

		stack.Destroy().Succeeds(t, "Deleting the group without a drain")
	})
}

func TestARemovalDrainsASuccessorWhoseDrainIsNotInState(t *testing.T) {
	for name, cut := range map[string]func(*Run){
		"interrupted in its creation":    func(r *Run) { r.AtWrite(1, 10*time.Second, func() { r.Interrupt() }) },
		"killed in its creation":         func(r *Run) { r.AtWrite(1, 10*time.Second, func() { r.Kill() }) },
		"killed in its Drain's creation": func(r *Run) { r.AtWrite(5, 0, func() { r.Kill() }) },
	} {
		t.Run(name, func(t *testing.T) {
			withWeb(t, func(t *testing.T, w *World, stack *Stack, workers *Component, _ *Workload) {
				run := stack.Start("up")
				cut(run)
				run.Wait().Fails(t)
				time.Sleep(10 * time.Minute)
				late := w.Run(&Workload{Name: "late", Replicas: 6}) // on the successor too

				stack.Remove(workers)
				stack.Add(&Component{Name: "next", Image: 3})
				stack.Up().Succeeds(t)

				require.Equal(t, map[int]int{3: 6}, w.Tally(late).OnImage)
				stack.ExpectAtRest()
			})
		})
	}
}

func TestAnOlderPluginLeavesASuccessorAloneThatItWasNotToldOf(t *testing.T) {
	for _, paused := range []bool{false, true} {
		withWeb(t, func(t *testing.T, _ *World, stack *Stack, workers *Component, _ *Workload) {
			if paused {
				workers.Drain["pauseAfter"] = 1
				stack.Up().Fails(t, "paused")
			}
			stack.Version, workers.Drain = 1, Settings{"skip": true}

			stack.Up().Succeeds(t).Omits(t, "no other node is Ready")
		})
	}
}

func TestADestroyEndsARollThatSpansAnUpgrade(t *testing.T) {
	withWeb(t, func(t *testing.T, w *World, stack *Stack, workers *Component, _ *Workload) {
		stack.Version, workers.Drain["pauseAfter"] = 1, 1
		stack.Up().Fails(t, "paused")

		stack.Destroy().Succeeds(t)

		require.Empty(t, w.Sizes(workers))
	})
}

func TestARemovalInTheRunOfAnUpgradeIsNoDestroy(t *testing.T) {
	Tell(t, func(t *testing.T, w *World) {
		stack, workers := w.Deployed()
		web := w.Run(&Workload{Name: "web", Replicas: 3})
		stack.Add(&Component{Name: "next", Image: 2})
		stack.Up().Succeeds(t)

		stack.Version++
		stack.Remove(workers)
		stack.Up().Succeeds(t)

		require.Equal(t, Tally{Ready: 3, Fewest: 2, Moves: 3, OnImage: map[int]int{2: 3}}, w.Tally(web))
	})
}
