package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// What a roll that has stopped costs the team, and the way back from it.

func (s scene) stallOnBudget() *Workload {
	db := s.Run(&Workload{Name: "db", Kind: StatefulSet, Replicas: 3, MinAvailable: 3})
	s.expectStall(s.migrate().Up(), "keep-old --stack 'prod' 'urn:", "--exclude-dependents", "other deletions").Omits(s.t, "or revert the change")
	return db
}

func TestOnlyTheFirstRunWaitsAStallOut(t *testing.T) {
	act(t, func(s scene) {
		db := s.stallOnBudget()

		again := s.stack.Up().Fails(t, "still stalled as it was", "PodDisruptionBudget shop/db")
		require.Less(t, again.Took, time.Minute)

		s.expectStall(s.retry())
		s.expectStall(s.set("settle", "1s").Up())
		s.Edit(db, func() { db.Replicas, db.MinAvailable = 4, 4 })
		s.expectStall(s.stack.Up())
	})
}

// hotfix adds a resource that depends on the group. The function reports whether its last edit was applied, and makes another.
func (s scene) hotfix() (applied func() bool) {
	fix := s.stack.Add(&Component{Name: "hotfix"})
	s.stack.Up().Succeeds(s.t)
	fix.DependsOn = s.workers
	return func() bool {
		var most int
		s.read(func() { most = s.groupsOf(fix)[0].max })
		defer func() { fix.Max++ }()
		return most == fix.Max
	}
}

func TestARunThatBeginsUnderAHoldOrAnAbortAppliesTheRestOfTheProgram(t *testing.T) {
	for name, c := range map[string]struct {
		ask  func(scene)
		says string
	}{
		"hold":          {func(s scene) { s.Ask(s.workers, "hold") }, "paused: it is on hold"},
		"abort request": {func(s scene) { s.Ask(s.workers, "abort") }, "aborted on request"},
		"drain.abort":   {func(s scene) { s.set("abort", true) }, "rolled back by drain.abort"},
	} {
		t.Run(name, func(t *testing.T) {
			act(t, func(s scene) {
				applied := s.hotfix()
				s.Run(&Workload{Name: "web", Replicas: 3, OnePerNode: true, Selects: map[string]string{PoolLabel: "workers"}})
				s.migrate("pauseAfter", 1).Up().Fails(t, "paused")
				require.True(t, applied())

				c.ask(s)
				result := s.set("pauseAfter", nil).Up().Fails(t, c.says)

				require.True(t, applied())
				require.Less(t, result.Took, 10*time.Minute)
			})
		})
	}
}

func TestAnAbortRescuesBeforeTheRestOfTheProgram(t *testing.T) {
	act(t, func(s scene) {
		db := s.Run(&Workload{Name: "db", Kind: StatefulSet, Replicas: 1, Ails: FailsProbe, BadImages: []int{2}})
		s.expectStall(s.migrate().Up())
		s.stack.Add(&Component{Name: "broken", DependsOn: s.workers, Drain: Settings{"soak": "soon"}})

		s.set("abort", true).Up().Fails(t, "drain.soak: must be")

		time.Sleep(3 * time.Minute)
		s.expectWhole(1, db)
	})
}

func TestKeepOldIsOneUpdateFromAnyStop(t *testing.T) {
	stops := map[string]func(scene){
		"a pause": func(s scene) { s.migrate("pauseAfter", 2).Up().Fails(s.t, "paused") },
		"a rollback": func(s scene) {
			s.migrate("pauseAfter", 2).Up().Fails(s.t, "paused")
			s.set("abort", true).Up().Fails(s.t, rolledBack)
		},
		"a gate, and an abort request": func(s scene) {
			run := s.migrate("gates", alarmGate(), "soak", "1h").Start("up").AwaitOutput("soaking")
			s.Alarm(true)
			run.Wait().Fails(s.t, "a gate fails")
			s.Ask(s.workers, "abort")
		},
		"a kill": func(s scene) { s.migrate().Start("up").AwaitOutput("(1 of 3)").Kill().Wait() },
	}
	for name, stop := range stops {
		for _, extra := range []any{nil, 1} {
			for _, selfManaged := range []bool{false, true} {
				t.Run(fmt.Sprint(name, " ", extra, selfManaged), func(t *testing.T) {
					act(t, func(s scene) {
						web := s.runWeb()
						s.set("maxExtraNodes", extra)
						stop(s)

						require.True(t, s.stack.KeepOld(s.workers))
						s.revert().Preview().Succeeds(t, "moves the pods back to "+s.first.name)
						s.stack.Up().Succeeds(t).Omits(t, "Pulumi will not delete it", "soaking")

						require.Same(t, s.first, s.newest())
						s.expectWhole(1, web)
						s.Withdraw()
						s.stack.ExpectAtRest()
						require.Zero(t, s.stack.Up().Succeeds(t).Writes)
					}, func(c *Component) { c.SelfManaged = selfManaged })
				})
			}
		}
	}
}

func TestAnInterruptedKeepOldStillKnowsThatPulumiDeletesTheNewGroup(t *testing.T) {
	act(t, func(s scene) {
		s.runWeb()
		s.migrate("pauseAfter", 1).Up().Fails(t, "paused")
		s.stack.KeepOld(s.workers)
		attempt := s.newest()
		s.read(func() { delete(attempt.ownTags(), "eksroll.io/recorded") }) // as after the filter alone
		broken := s.stack.Add(&Component{Name: "broken", DependsOn: s.workers, Drain: Settings{"soak": "soon"}})
		s.revert().Up().Fails(t, "drain.soak: must be")

		s.stack.Remove(broken)
		s.stack.Up().Succeeds(t).Omits(t, "Pulumi will not delete it")

		require.Same(t, s.first, s.newest())
	})
}

func TestTheLeaseStaysUntilTheRollIsOver(t *testing.T) {
	act(t, func(s scene) {
		s.Run(&Workload{Name: "web", Replicas: 3, Ails: Crashes, BadImages: []int{2}})
		leases := func() (found []object) {
			s.read(func() { found = s.table("leases").selected(func(object) bool { return true }) })
			return found
		}

		s.migrate("rollback", nil).Up().Fails(t, rolledBack)

		require.Len(t, leases(), 1)
		require.Equal(t, "rolled-back", leases()[0].GetAnnotations()["eksroll.io/phase"])
		require.Contains(t, leases()[0].GetAnnotations()["eksroll.io/blockers"], "shop/web")
		s.revert().Up().Succeeds(t)
		require.Empty(t, leases())
	})
}

func TestTheLogHasALineForEachChangeAndOneAMinuteOtherwise(t *testing.T) {
	act(t, func(s scene) {
		db := s.Run(&Workload{Name: "db", Kind: StatefulSet, Replicas: 3, MinAvailable: 3})
		stalled := s.migrate("soak", "5m").Up().Fails(t).Output
		require.InDelta(t, 15, strings.Count(stalled, "m)\n"), 1)
		require.Less(t, strings.Count(stalled, "nodes drained,"), 20)

		s.Edit(db, func() { db.MinAvailable = 2 })
		output := s.stack.Up().Succeeds(t, "3 of 3 nodes drained, 0 pods to move", "the soak has passed").Output

		require.Equal(t, 5, strings.Count(output, "soaking"))
	})
}
