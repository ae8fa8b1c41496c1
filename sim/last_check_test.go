package sim

// The watches fall behind here, which the product cannot tell from a quiet cluster.

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func freezeWatches(w *World) { w.read(func() { w.watchLag = span{10 * time.Hour, 10 * time.Hour} }) }

// runOnDrainedNode starts a pod that tolerates the cordon.
func runOnDrainedNode(w *World) {
	var name string
	w.read(func() { name = filter(w.nodes, func(n *node) bool { return n.Spec.Unschedulable })[0].Name })
	w.Run(&Workload{Name: "unseen", Replicas: 1, ToleratesAll: true, Selects: map[string]string{corev1.LabelHostname: name}})
}

func TestNothingEndsWithAPodThatTheWatchHasMissed(t *testing.T) {
	for name, edit := range map[string]func(*Stack, *Component){
		"a roll":    func(*Stack, *Component) {},
		"a shrink":  func(_ *Stack, c *Component) { c.Image, c.Size = 1, 2 },
		"a removal": func(s *Stack, c *Component) { s.Remove(c); s.Add(&Component{Name: "next"}) },
	} {
		t.Run(name, func(t *testing.T) {
			Tell(t, func(t *testing.T, w *World) {
				stack, workers := w.Deployed(func(c *Component) { c.Drain["soak"] = "20m" })
				w.Run(&Workload{Name: "web", Replicas: 3})
				workers.Image = 2
				edit(stack, workers)
				run := stack.Start("up").AwaitOutput("soaking")

				freezeWatches(w)
				runOnDrainedNode(w)

				run.Wait().Fails(t, "the last check: shop/unseen")
			})
		})
	}
}

func TestAWaveEndsNoInstanceWithAPodThatTheWatchHasMissed(t *testing.T) {
	withWeb(t, func(t *testing.T, w *World, stack *Stack, workers *Component, _ *Workload) {
		workers.Drain["maxExtraNodes"], workers.Drain["stallTimeout"] = 1, "20m"
		w.Deny("TerminateInstanceInAutoScalingGroup")
		run := stack.Start("up").AwaitOutput("has yet to be terminated")

		freezeWatches(w)
		runOnDrainedNode(w)
		w.Deny()

		run.Wait().Fails(t, "shop/unseen")
		require.Equal(t, []int{3, 1}, w.Sizes(workers))
	})
}

func TestNoUpdateSucceedsOnAPodThatOnlyTheWatchShowsAsReady(t *testing.T) {
	withWeb(t, func(t *testing.T, w *World, stack *Stack, workers *Component, _ *Workload) {
		w.Run(&Workload{Name: "api", Replicas: 3, MinAvailable: 1, Ails: FailsLate, BadImages: []int{2}})
		workers.Pace, workers.Drain["soak"], workers.Drain["rollback"] = 3, "30m", false
		run := stack.Start("up").AwaitOutput("soaking")

		freezeWatches(w)

		run.Wait().Fails(t, "is not Ready, although the watch has not shown that")
	})
}

func TestTheBoundsAfterAShrinkDoNotUndoAnAutoscalersGrowth(t *testing.T) {
	for write := range 30 {
		Tell(t, func(t *testing.T, w *World) {
			stack, workers := w.Deployed()
			w.Run(&Workload{Name: "web", Replicas: 3})

			workers.Size = 1
			stack.Start("up").AtWrite(write, 5*time.Second, func() { w.Surge(workers) }).Wait()
			time.Sleep(time.Hour)

			w.read(func() { require.Equal(t, workers.Max, w.groupsOf(workers)[0].max) })
		})
	}
}

func TestAnEditOfTheBoundsDoesNotUndoAnAutoscalersGrowth(t *testing.T) {
	for second := range 20 {
		Tell(t, func(t *testing.T, w *World) {
			stack, workers := w.Deployed()
			w.Run(&Workload{Name: "web", Replicas: 3})

			workers.Max++
			run := stack.Start("up")
			time.Sleep(time.Duration(second) * time.Second)
			w.Surge(workers)
			run.Wait().Succeeds(t)
			time.Sleep(time.Hour)

			w.read(func() { require.Equal(t, workers.Max, w.groupsOf(workers)[0].max) })
		})
	}
}

func TestTheRunAfterAKillLiftsTheHoldOnAGroupsSize(t *testing.T) {
	for _, putsBack := range []int{0, 1} {
		Tell(t, func(t *testing.T, w *World) {
			stack, workers := w.Deployed()
			isHeld := func() (held bool) {
				w.read(func() { held = w.groupsOf(workers)[0].max == workers.Size })
				return held
			}

			workers.Max++
			run := stack.Start("up")
			require.Eventually(t, isHeld, time.Minute, time.Millisecond)
			run.Kill()
			run.Wait()
			time.Sleep(time.Hour)
			workers.Max -= putsBack
			stack.Start("up").Wait().Succeeds(t)

			w.read(func() { require.Equal(t, workers.Max, w.groupsOf(workers)[0].max) })
		})
	}
}
