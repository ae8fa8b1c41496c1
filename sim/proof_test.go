package sim

// How the new nodes are proven, and how soon harm ends.

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestABadImageLeavesADatabaseDownForMinutesByDefault(t *testing.T) {
	Tell(t, func(t *testing.T, w *World) {
		stack, workers := w.Deployed()
		db := w.Run(&Workload{Name: "db", Kind: StatefulSet, Replicas: 1, Ails: Crashes, BadImages: []int{2}})
		workers.Image = 2
		run := stack.Start("up")
		awaitMove(t, w, db)
		moved := time.Now()

		run.Wait().Fails(t, "a pod keeps crashing", rolledBack)

		require.Less(t, time.Since(moved), 3*time.Minute)
		require.Equal(t, map[int]int{1: 1}, w.Tally(db).OnImage)
		require.Equal(t, 1, w.Tally(db).Ready)
	})
}

func TestAPodThatCrashesWhileItsDatabaseMovesIsNoHarm(t *testing.T) {
	act(t, func(s scene) {
		db := s.Run(&Workload{Name: "db", Kind: StatefulSet, Replicas: 1, Shutdown: 4 * time.Minute})
		api := s.Run(&Workload{Name: "api", Replicas: 3, Ails: Crashes, BadImages: []int{2}})

		run := s.migrate("rollback", true).Start("up")
		s.until("the database is back", func() bool { return db.moves > 0 && count(db.pods, (*pod).ready) == 1 })
		s.breakOnImage2(api, false)

		run.Wait().Succeeds(t)
	}, allAtOnce)
}

func TestANodeConditionStopsTheRollUnlessTheOldNodesHaveItToo(t *testing.T) {
	act(t, func(s scene) {
		web := s.runWeb()
		s.Sicken(2)

		s.expectStall(s.migrate().Up(), "has the condition NetworkingReady=False")
		s.expectUntouched()

		s.Sicken(1, 2)
		s.stack.Up().Succeeds(t)
		s.expectRolled(web)
	})
}

// docs/proving-nodes.md: a smoke test and a pre-pull are DaemonSets that turn Ready when they are done.
func TestADaemonSetProvesEachGroupOfAChain(t *testing.T) {
	for name, ailment := range map[string]Ailment{"a smoke test that fails": Crashes, "an image that is never pulled": Creating} {
		t.Run(name, func(t *testing.T) {
			act(t, func(s scene) {
				later := s.stack.Add(&Component{Name: "later", DependsOn: s.workers})
				s.stack.Up().Succeeds(t)
				s.Run(&Workload{Name: "proof", Kind: DaemonSet, Ails: ailment, BadImages: []int{3}})
				first := s.Run(&Workload{Name: "first", Replicas: 2, Selects: map[string]string{PoolLabel: "workers"}})
				second := s.Run(&Workload{Name: "second", Replicas: 2, Selects: map[string]string{PoolLabel: "later"}})

				s.workers.Image, later.Image = 3, 3
				s.expectStall(s.stack.Up(), "no Ready pod of DaemonSet shop/proof")
				require.Zero(t, s.moves())

				s.workers.Image = 2
				s.expectStall(s.stack.Up(), "no Ready pod of DaemonSet shop/proof")
				s.expectWhole(2, first)
				require.Zero(t, s.Tally(second).Moves)
			})
		})
	}
}
