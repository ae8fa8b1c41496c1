package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// delay is what a Network Load Balancer may take over one change, and drain.loadBalancerDelay's default.
const delay = 5 * time.Minute

type shape struct {
	Balancer
	replicas int
}

func shapes() map[string]shape {
	return map[string]shape{
		"any node":             {Balancer{Route: AnyNode, InTree: true}, 2},
		"a bound NodePort":     {Balancer{Route: AnyNode, Bound: true}, 2},
		"their own nodes":      {Balancer{Route: OwnNode, Zonal: true}, 3},
		"its own node":         {Balancer{Route: OwnNode}, 1},
		"their addresses":      {Balancer{Route: PodIP, Zonal: true}, 3},
		"a bound ClusterIP":    {Balancer{Route: PodIP, Bound: true}, 1},
		"a readiness gate":     {Balancer{Route: PodIP, Gated: true}, 2},
		"the group's own port": {Balancer{Route: HostPort}, 2},
	}
}

func (s shape) deploy(w *World) *Workload {
	s.Network = true
	return w.Expose(&Workload{Name: "front", Replicas: s.replicas}, &s.Balancer)
}

func forEachShape(t *testing.T, story func(*testing.T, shape)) {
	for name, s := range shapes() {
		t.Run(name, func(t *testing.T) { story(t, s) })
	}
}

// The judge follows every request, also in the hour at rest.
func TestNoRequestIsLostWheneverARollStops(t *testing.T) {
	stops := []func(*World, *Component, *Run){
		func(_ *World, _ *Component, r *Run) { r.Interrupt() },
		func(_ *World, _ *Component, r *Run) { r.Kill() },
		func(w *World, c *Component, _ *Run) { w.Ask(c, "abort") },
	}
	forEachShape(t, func(t *testing.T, s shape) {
		for i := range 6 {
			Tell(t, func(t *testing.T, w *World) {
				stack, workers := w.Deployed()
				s.deploy(w)

				workers.Image = 2
				run := stack.Start("up")
				run.AtWrite(0, time.Duration(3+2*i)*time.Minute, func() { stops[i%len(stops)](w, workers, run) }).Wait()
				time.Sleep(time.Hour)

				w.Withdraw()
				t.Setenv("EKSROLL_RETRY", "1")
				stack.Up().Succeeds(t)
				stack.ExpectAtRest()
			})
		}
	})
}

func TestCtrlCFinishesASurgeThatCannotBeUndone(t *testing.T) {
	Tell(t, func(t *testing.T, w *World) {
		stack, workers := w.Deployed()
		front := shapes()["its own node"].deploy(w)

		workers.Image = 2
		run := stack.Start("up").AwaitOutput("have yet to stop sending")
		run.Interrupt().Wait().Fails(t, "first finishes the move of shop/front", "roll interrupted").Omits(t, "runs beside its replacement")

		require.Equal(t, map[int]int{2: 1}, w.Tally(front).OnImage)
	})
}

func TestNoRequestIsLostWhenAShrinkIsRolledBack(t *testing.T) {
	forEachShape(t, func(t *testing.T, s shape) {
		Tell(t, func(t *testing.T, w *World) {
			stack, workers := w.Deployed(func(c *Component) { c.Drain["soak"] = "1h" })
			front := s.deploy(w)
			other := stack.Add(&Component{Name: "other"})
			stack.Up().Succeeds(t)
			if s.Route == HostPort {
				w.do(func() { w.attachGroup(w.groupsOf(other)[0], front.balancer.arn) })
			}

			workers.Size = 0
			result := stack.Start("up").AtWrite(0, 40*time.Minute, func() { w.Ask(workers, "abort") }).Wait()

			result.Fails(t, "rolled back").Omits(t, "nothing moved")
			// A pod goes back, unless it is reached through a node that is not eksroll's to take out.
			if moves := w.Tally(front).Moves; s.Route == OwnNode || s.Route == HostPort {
				require.Equal(t, s.replicas, moves)
			} else {
				require.GreaterOrEqual(t, moves, 2*s.replicas)
			}

			require.Equal(t, [][]int{{3}, {3}}, [][]int{w.Sizes(workers), w.Sizes(other)})
		})
	})
}

// cost is what a load balancer adds to a roll of twelve nodes, one at a time.
func cost(t *testing.T, deploy func(w *World, exposed bool)) (added time.Duration) {
	for _, exposed := range []bool{false, true} {
		Tell(t, func(t *testing.T, w *World) {
			stack, workers := w.Deployed(func(c *Component) { c.Size, c.Max, c.Pace = 12, 12, 1 })
			w.together(func() { deploy(w, exposed) })
			workers.Image = 2
			run := stack.Start("up")
			run.Wait().Succeeds(t)
			added = run.lastWord.Sub(run.firstCordon) - added // AWS's times to create and delete vary by minutes
		})
	}
	return added
}

func TestARollCostsAtMostFourDelays(t *testing.T) {
	forEachShape(t, func(t *testing.T, s shape) {
		for _, asked := range []bool{true, false} {
			if !asked && s.Route == HostPort {
				continue // a roll cannot do without asking about a group's own
			}
			added := cost(t, func(w *World, exposed bool) {
				if !asked {
					w.Deny("DescribeLoadBalancers", "DescribeTargetHealth")
				}
				// Eight single replicas, or one workload with a pod on every node.
				workloads, replicas := 1, 12
				if s.replicas == 1 {
					workloads, replicas = 8, 1
				}
				for i := range workloads {
					wl, b := &Workload{Name: fmt.Sprint("front-", i), Replicas: replicas, Step: replicas / 4}, s.Balancer
					if b.Network = true; exposed {
						w.Expose(wl, &b)
					} else {
						w.Run(wl)
					}
				}
			})
			t.Logf("it adds %s; AWS is asked: %t", added.Round(time.Second), asked)
			require.LessOrEqual(t, added, 4*delay, "AWS is asked: %t", asked)
		}
	})
}

func TestARollWaitsOnlyAsLongAsAWSTakes(t *testing.T) {
	require.Less(t, cost(t, func(w *World, exposed bool) {
		if wl := (&Workload{Name: "front", Replicas: 1}); exposed {
			w.Expose(wl, &Balancer{Route: PodIP, Bound: true})
		} else {
			w.Run(wl)
		}
	}), 2*time.Minute)
}

func TestPreviewNamesTheLoadBalancersThatItCouldNotAskAbout(t *testing.T) {
	Tell(t, func(t *testing.T, w *World) {
		stack, workers := w.Deployed()
		w.Expose(&Workload{Name: "front", Replicas: 2}, &Balancer{Route: OwnNode, InTree: true})

		workers.Image = 2
		stack.Preview().Succeeds(t, "AWS is asked about the targets of").Omits(t, "could not ask")
		w.Deny("DescribeLoadBalancers")
		stack.Preview().Succeeds(t, "could not ask about these load balancers", "Service shop/front", "DescribeLoadBalancers")
	})
}

func TestALoneIngressControllerKeepsNoSlotWhileItWaits(t *testing.T) {
	Tell(t, func(t *testing.T, w *World) {
		stack, workers := w.Deployed(func(c *Component) { c.Pace = 1 })
		front := shapes()["its own node"].deploy(w)
		web := w.Run(&Workload{Name: "web", Replicas: 6, Step: 2})

		workers.Image = 2
		run := stack.Start("up")
		time.Sleep(8 * time.Minute)
		require.Equal(t, []map[int]int{{1: 1, 2: 1}, {2: 6}}, []map[int]int{w.Tally(front).OnImage, w.Tally(web).OnImage})
		run.Wait().Succeeds(t)
	})
}

func TestTwoLocalWorkloadsDoNotWaitForEachOther(t *testing.T) {
	for write := 4; write < 16; write += 2 {
		Tell(t, func(t *testing.T, w *World) {
			stack, workers := w.Deployed()
			w.Expose(&Workload{Name: "single", Replicas: 1}, &Balancer{Route: OwnNode})
			w.Expose(&Workload{Name: "triple", Replicas: 3}, &Balancer{Route: OwnNode})

			workers.Image = 2
			run := stack.Start("up")
			run.AtWrite(write, 0, func() { run.Interrupt() }).Wait()
			time.Sleep(time.Hour)

			stack.Up().Succeeds(t)
			stack.ExpectAtRest()
		})
	}
}

func TestATargetThatKeepsCrashingStallsTheRoll(t *testing.T) {
	Tell(t, func(t *testing.T, w *World) {
		stack, workers := w.Deployed()
		w.Deny("DescribeLoadBalancers", "DescribeTargetHealth")
		w.Expose(&Workload{Name: "front", Replicas: 2, Ails: Flaps, BadImages: []int{2}}, &Balancer{Route: PodIP, InTree: true})

		workers.Image = 2
		require.Less(t, stack.Up().Fails(t, "shop/front").Took, time.Hour)
	})
}

func TestADiscardedAttemptLeavesTheLoadBalancersFirst(t *testing.T) {
	Tell(t, func(t *testing.T, w *World) {
		stack, workers := w.Deployed()
		shapes()["a bound NodePort"].deploy(w)

		workers.Image = 2
		run := stack.Start("up")
		run.AtWrite(0, 30*time.Second, func() { run.Kill() }).Wait()
		time.Sleep(time.Hour)

		stack.Up().Succeeds(t, "Deleting the earlier attempt")
	})
}
