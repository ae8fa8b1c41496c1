package sim

// Pods that fail on the new nodes, and the way back.

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestPodsThatNeverGetReadyStopTheRollAfterOneStep(t *testing.T) {
	act(t, func(s scene) {
		api := s.Run(&Workload{Name: "api", Replicas: 3, OnePerNode: true})
		s.breakOnImage2(api, true)

		s.expectStall(s.migrate().Up(), "Deployment shop/api: 2 of 3 pods are Ready", "(0 of 3 nodes drained)")
		// A run that knows nothing of the last one must not take a second step.
		s.workers.Pace = 3
		s.expectStall(s.stack.Up(), "Deployment shop/api")
		require.Equal(t, 2, s.Tally(api).OnImage[1])

		s.workers.Pace = 1
		s.revert().Up().Succeeds(t)
		s.expectRolled(api)
	})
}

func TestACanaryThatFailsDuringThePause(t *testing.T) {
	act(t, func(s scene) {
		api := s.Run(&Workload{Name: "api", Replicas: 3, OnePerNode: true})
		s.migrate("pauseAfter", 1).Up().Fails(t, "paused")
		s.breakOnImage2(api, true)

		s.expectStall(s.set("pauseAfter", nil).Up(), "Deployment shop/api: 2 of 3")
		require.Equal(t, 1, s.moves())

		s.revert().Up().Succeeds(t)
		s.expectRolled(api)
	})
}

func TestACanaryThatDiesInThePauseIsNoSuccess(t *testing.T) {
	act(t, func(s scene) {
		canary := s.Run(&Workload{Name: "canary", Replicas: 1})
		s.migrate("pauseAfter", 1).Up().Fails(t, "paused")
		s.breakOnImage2(canary, true)

		s.expectStall(s.set("pauseAfter", nil).Up(), "Deployment shop/canary: 0 of 1 pods are Ready")
		s.expectFirstStanding()

		s.set("rollback", true).Up().Fails(t, rolledBack)
		s.expectBack(canary)
	})
}

func TestAFloorOutlastsAReclaimedNode(t *testing.T) {
	act(t, func(s scene) {
		api := s.Run(&Workload{Name: "api", Replicas: 3, OnePerNode: true})
		s.breakOnImage2(api, true)
		s.expectStall(s.migrate().Up(), "2 of 3 pods are Ready")
		inTurn := filter(s.nodesOf(s.first), func(n *node) bool { return n.Annotations["eksroll.io/turn"] != "" })
		require.Len(t, inTurn, 1)
		s.do(func() {
			s.first.desired--
			s.terminate(inTurn[0].instance, "EC2 reclaims it", false)
		})
		time.Sleep(10 * time.Minute)

		s.expectStall(s.stack.Up(), "2 of 3 pods are Ready")

		require.Equal(t, 1, s.moves())
	})
}

func TestARevertRecoversOneReplicaUnderABudgetOfOne(t *testing.T) {
	act(t, func(s scene) {
		solo := s.Run(&Workload{Name: "solo", Replicas: 1, Recreate: true, MaxUnavailable: 1})
		s.breakOnImage2(solo, true)
		s.expectStall(s.migrate().Up(), "Deployment shop/solo: 0 of 1 pods are Ready")

		s.revert().Up().Succeeds(t)

		s.expectRolled(solo)
	})
}

func TestPodsThatNeverBecomeReadyGoBack(t *testing.T) {
	goBack := func(s scene) (web, api *Workload) {
		web, api = s.runWeb(), s.runAPI()
		s.breakOnImage2(web, true)
		s.expectStall(s.migrate("rollback", true).Up(), "shop/web", rolledBack)
		s.expectBack(web, api)
		require.Equal(s.t, 2, s.Tally(web).Moves)
		return web, api
	}
	t.Run("and a revert ends with one group", func(t *testing.T) {
		act(t, func(s scene) {
			web, api := goBack(s)

			s.revert().Up().Succeeds(t)

			s.expectRolled(web, api)
		})
	})
	t.Run("and only a retry tries again", func(t *testing.T) {
		act(t, func(s scene) {
			web, api := goBack(s)
			tried := s.newest()
			s.breakOnImage2(web, false)
			s.stack.Preview().Succeeds(t, "EKSROLL_RETRY=1")
			s.stack.Up().Fails(t, rolledBack, "EKSROLL_RETRY=1")
			s.expectBack(web, api)
			require.Equal(t, 2, s.Tally(web).Moves)

			s.retry().Succeeds(t)

			require.Same(t, tried, s.newest())
			s.expectRolled(web, api)
		})
	})
}

func TestASurgedPodOutlivesABadImage(t *testing.T) {
	act(t, func(s scene) {
		cache := s.Run(&Workload{Name: "cache", Replicas: 1, MinAvailable: 1})
		s.breakOnImage2(cache, true)

		s.expectStall(s.migrate("surge", true, "rollback", true).Up(), "shop/cache", rolledBack)

		s.until("one pod is left, in its ReplicaSet", func() bool { return len(cache.pods) == 1 && cache.pods[0].inReplicaSet() })
		require.Equal(t, 1, s.Tally(cache).Fewest)
		s.expectBack(cache)
	})
}

func TestABlockedRollIsNotRolledBack(t *testing.T) {
	act(t, func(s scene) {
		web := s.runWeb()
		s.migrate("rollback", true, "pauseAfter", 1).Up().Fails(t, "paused").Omits(t, rolledBack)
		s.Edit(web, func() { web.MinAvailable = 3 })

		s.expectStall(s.set("pauseAfter", nil).Up(), "PodDisruptionBudget shop/web").Omits(t, rolledBack)

		require.Equal(t, 1, s.Tally(web).OnImage[2], "nothing is wrong with the pod that has moved")
	})
}

func TestASoakIsNoStall(t *testing.T) {
	act(t, func(s scene) {
		web := s.runWeb()

		soaked := s.migrate("soak", "1h", "gates", alarmGate(), "rollback", true).Up().Succeeds(t, "soaking")

		require.Greater(t, soaked.Took, time.Hour)
		s.expectRolled(web)
	})
}

func TestAWorkloadThatBreaksDuringTheSoakKeepsTheOldGroup(t *testing.T) {
	act(t, func(s scene) {
		web := s.runWeb()

		run := s.migrate("soak", "1h", "force", true).Start("up").AwaitOutput("soaking")
		s.breakOnImage2(web, true)
		run.Wait().Fails(t, "roll stopped", "shop/web", "Both groups are still running")
		s.expectFirstStanding()

		// A soak whose time is up does not make it well.
		s.set("soak", "1s").Up().Fails(t, "shop/web")
		s.expectFirstStanding()

		s.breakOnImage2(web, false)
		s.stack.Up().Succeeds(t)
		s.expectRolled(web)
	})
}

// A budget that is short of healthy pods lets none go, so the way back has to get past it.
func TestAWorkloadThatBreaksDuringTheSoakGoesBack(t *testing.T) {
	act(t, func(s scene) {
		web, api := s.runWeb(), s.runAPI()

		run := s.migrate("soak", "1h", "rollback", true).Start("up").AwaitOutput("soaking")
		s.breakOnImage2(web, true)
		run.Wait().Fails(t, "shop/web", rolledBack)

		s.expectBack(web, api)
		require.Equal(t, 2, s.Tally(api).Fewest)
	})
}

func TestNothingGoesBackToNodesThatCannotTakeIt(t *testing.T) {
	for name, lose := range map[string]func(scene){
		"unhealthy": func(s scene) { s.partition(s.nodesOf(s.first)...) },
		"scaled to zero": func(s scene) {
			s.scale(s.first, 0)
			s.until("the old instances are gone", func() bool { return len(s.first.instances) == 0 })
		},
		"deleted": func(s scene) {
			s.do(func() {
				s.first.lastMove = time.Time{} // the judge holds the stack to its soak, and this is no stack's doing
				s.deleteGroup(s.first)
			})
			s.until("the old group is gone", func() bool { return len(s.groups) == 1 })
		},
	} {
		t.Run(name, func(t *testing.T) {
			act(t, func(s scene) {
				web, api := s.runWeb(), s.runAPI()
				run := s.migrate("gates", alarmGate(), "soak", "1h", "rollback", true, "force", true).Start("up").AwaitOutput("soaking")
				moves := s.moves()

				lose(s)
				s.Alarm(true)
				stop := run.Wait().Fails(t, "ALARM", "rollback cannot begin").Omits(t, rolledBack)

				require.Equal(t, moves, s.moves())
				require.Zero(t, s.countNodes(s.newest(), isCordoned), "the pods have nowhere else")
				if name == "deleted" { // with nothing left to compare it with, a revert is a roll like any other
					require.Regexp(t, `revert the change.*drain\.gates`, stop.Output)
					s.set("gates", nil)
				}
				s.set("soak", nil)
				s.revert().Up().Succeeds(t)
				s.expectRolled(web, api)
			})
		})
	}
}

func TestARemovalOntoBadNodesIsRolledBack(t *testing.T) {
	act(t, func(s scene) {
		web, api, report := s.runWeb(), s.runAPI(), s.reportsToCI()
		s.breakOnImage2(web, true)
		s.stack.Remove(s.workers)
		s.stack.Add(&Component{Name: "a", Image: 2, Size: 1})
		s.stack.Add(&Component{Name: "b", Image: 2, Size: 1})

		s.expectStall(s.stack.Up(), "shop/web", "rolled back: the group's nodes take pods again")

		s.expectFirstStanding()
		require.Equal(t, []int{3, 3}, []int{s.Tally(web).Ready, s.Tally(api).Ready})
		require.Equal(t, "rolled-back", report("workers").Outcome)
	}, func(c *Component) { c.Drain["rollback"] = true })
}

func TestABadImageCostsOneNodeWhereNoneIsSpare(t *testing.T) {
	for kind, selfManaged := range map[string]bool{"managed": false, "self-managed": true} {
		for name, fault := range map[string]func(s scene, web *Workload, on bool){
			"nodes never join": func(s scene, _ *Workload, on bool) { s.NeverJoin(on) },
			"pods crash":       func(s scene, web *Workload, _ bool) { s.breakOnImage2(web, true) },
			"no capacity":      func(s scene, _ *Workload, on bool) { s.NoCapacity(on) },
		} {
			t.Run(kind+", "+name, func(t *testing.T) {
				act(t, func(s scene) {
					web := s.Run(&Workload{Name: "web", Replicas: 4, MilliCPU: 3000, MaxUnavailable: 1})
					before := s.nodesOf(s.first)

					fault(s, web, true)
					run := s.migrate("rollback", true, "maxExtraNodes", 0).Start("up").AwaitOutput("rolling back")
					s.until("the new group has given its instance up", func() bool { return s.groups[1].desired == 0 })
					fault(s, web, false) // only the new image has it
					run.Wait().Fails(t, rolledBack)

					s.expectWhole(1, web)
					require.Equal(t, 3, s.Tally(web).Fewest)
					require.Equal(t, 1, count(before, func(n *node) bool { return n.instance.ending() }))
				}, func(c *Component) { c.Size, c.SelfManaged = 4, selfManaged })
			})
		}
	}
}
