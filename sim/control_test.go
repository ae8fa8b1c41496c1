package sim

// What people, gates and other runs do to a roll that is under way.

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// withWeb tells a story of three nodes and three pods, whose next `up` is a roll.
func withWeb(t *testing.T, story func(*testing.T, *World, *Stack, *Component, *Workload)) {
	t.Helper()
	Tell(t, func(t *testing.T, w *World) {
		stack, workers := w.Deployed()
		web := w.Run(&Workload{Name: "web", Replicas: 3})
		workers.Image = 2
		story(t, w, stack, workers, web)
	})
}

// awaitMove returns as soon as a pod of a workload has moved.
func awaitMove(t *testing.T, w *World, wl *Workload) {
	t.Helper()
	for began := time.Now(); w.Tally(wl).Moves == 0; time.Sleep(100 * time.Millisecond) {
		require.Less(t, time.Since(began), time.Hour, "no pod has moved")
	}
}

func refusing(wanted func(Request) bool, err *apierrors.StatusError) func(Request) *apierrors.StatusError {
	return func(r Request) *apierrors.StatusError {
		if wanted(r) {
			return err
		}
		return nil
	}
}

func forbidden() *apierrors.StatusError {
	return apierrors.NewForbidden(schema.GroupResource{}, "", errKilled)
}

func writesLease(r Request) bool { return r.Resource == "leases" && r.Method != http.MethodGet }

func TestEachPodWaitsForTheLastOnesReplacementToSettle(t *testing.T) {
	withWeb(t, func(t *testing.T, w *World, stack *Stack, workers *Component, web *Workload) {
		workers.Pace, workers.Drain["settle"] = 3, "5m"
		run := stack.Start("up")
		awaitMove(t, w, web)

		time.Sleep(5 * time.Minute)
		require.Equal(t, 1, w.Tally(web).Moves)
		time.Sleep(2 * time.Minute)
		require.Equal(t, 2, w.Tally(web).Moves)
		run.Wait().Succeeds(t)
	})
}

func TestARefusedEvictionIsAStall(t *testing.T) {
	withWeb(t, func(t *testing.T, w *World, stack *Stack, _ *Component, _ *Workload) {
		w.Refuse(refusing(func(r Request) bool { return r.Subresource == "eviction" }, forbidden()))

		stack.Up().Fails(t, "nothing moved for 15m (0 of 3 nodes drained)", "[eviction-refused]")
	})
}

func TestAGateThatFailsStopsTheNextMove(t *testing.T) {
	withWeb(t, func(t *testing.T, w *World, stack *Stack, workers *Component, web *Workload) {
		workers.Drain["gates"], workers.Drain["rollback"] = []any{map[string]any{"alarm": AlarmName}}, false
		run := stack.Start("up")
		awaitMove(t, w, web)

		w.Alarm(true)

		run.Wait().Fails(t, "a gate fails")
		require.Equal(t, 1, w.Tally(web).Moves)
	})
}

func TestAnInterruptEndsTheDrainAtOnce(t *testing.T) {
	withWeb(t, func(t *testing.T, w *World, stack *Stack, _ *Component, web *Workload) {
		run := stack.Start("up")
		awaitMove(t, w, web)
		pressed := time.Now()

		run.Interrupt().Wait().Fails(t, "roll interrupted")

		require.Less(t, time.Since(pressed), 5*time.Second)
		time.Sleep(time.Hour)
		require.Equal(t, 1, w.Tally(web).Moves)
	})
}

func TestAStalledRollMovesNothingWhenItIsResumedOutsideTheWindow(t *testing.T) {
	Tell(t, func(t *testing.T, w *World) {
		stack, workers := w.Deployed()
		db := w.Run(&Workload{Name: "db", Kind: StatefulSet, Replicas: 3, MinAvailable: 3})
		workers.Image = 2
		stack.Up().Fails(t, "PodDisruptionBudget shop/db")
		w.Edit(db, func() { db.MinAvailable = 2 })
		opens := time.Now().Add(10 * time.Hour).Truncate(time.Minute)
		workers.Window = &Window{From: opens, To: opens.Add(2 * time.Hour)}

		stack.Preview().Succeeds(t, "pauses again, because drain.windows is closed")
		stack.Up().Fails(t, "roll paused: drain.windows is closed")
		require.Zero(t, w.Tally(db).Moves)

		time.Sleep(time.Until(opens))
		stack.Up().Succeeds(t)
	})
}

func TestAHoldIsNoStall(t *testing.T) {
	for _, request := range []string{"hold", "pause"} {
		withWeb(t, func(t *testing.T, w *World, stack *Stack, workers *Component, web *Workload) {
			run := stack.Start("up")
			awaitMove(t, w, web)

			w.Ask(workers, request)
			time.Sleep(40 * time.Minute)
			require.Equal(t, 1, w.Tally(web).Moves)

			w.Withdraw()
			run.Wait().Succeeds(t, "on hold")
			stack.ExpectAtRest()
		})
	}
}

func TestAHoldEndsAsAPauseAtTheTimeoutAndOutlastsItsNode(t *testing.T) {
	withWeb(t, func(t *testing.T, w *World, stack *Stack, workers *Component, web *Workload) {
		workers.Drain["timeout"] = "20m"
		run := stack.Start("up").AwaitOutput("cordoning")
		w.Ask(workers, "hold")
		run.Wait().Fails(t, "paused: it is on hold, and drain.timeout has passed", "eksroll.io/request-")
		moves := w.Tally(web).Moves

		w.do(func() {
			asking := filter(w.nodes, func(n *node) bool { return n.Annotations[requestAnnotation] != "" })
			w.reclaim(asking[0].instance)
		})
		time.Sleep(20 * time.Minute)

		stack.Up().Fails(t, "so the hold moves to node", "paused: it is on hold")
		require.Equal(t, moves, w.Tally(web).Moves)
		w.Withdraw()
		stack.Up().Succeeds(t)
		stack.ExpectAtRest()
	})
}

func TestAnAbortCountsBeforeAHold(t *testing.T) {
	withWeb(t, func(t *testing.T, w *World, stack *Stack, workers *Component, web *Workload) {
		run := stack.Start("up")
		awaitMove(t, w, web)
		w.Ask(workers, "hold")
		time.Sleep(5 * time.Minute)

		w.Ask(workers, "abort")

		run.Wait().Fails(t, "aborted on request", "rolled back")
		require.Equal(t, map[int]int{1: 3}, w.Tally(web).OnImage)
	})
}

// secondStack has a group of its own in the cluster.
func secondStack(t *testing.T, w *World) (*Stack, *Component) {
	stack := w.NewStack("batch")
	batch := stack.Add(&Component{Name: "batch"})
	stack.Up().Succeeds(t)
	return stack, batch
}

func TestAHoldDoesNotKeepAnotherStackFromRollingBack(t *testing.T) {
	withWeb(t, func(t *testing.T, w *World, stack *Stack, workers *Component, web *Workload) {
		other, batch := secondStack(t, w)
		jobs := w.Run(&Workload{Name: "jobs", Replicas: 3, Selects: map[string]string{PoolLabel: "batch"}})
		batch.Image, batch.Drain["pauseAfter"] = 2, 1
		other.Up().Fails(t, "paused")
		held := stack.Start("up")
		awaitMove(t, w, web)
		w.Ask(workers, "hold")

		batch.Drain["abort"], batch.Drain["timeout"] = true, "20m"
		other.Up().Fails(t, "rolled back by drain.abort")

		require.Equal(t, map[int]int{1: 3}, w.Tally(jobs).OnImage)
		w.Withdraw()
		held.Wait().Succeeds(t)
	})
}

func TestOneRunAtATimeDrains(t *testing.T) {
	for _, dies := range []bool{false, true} {
		withWeb(t, func(t *testing.T, w *World, stack *Stack, _ *Component, web *Workload) {
			other, batch := secondStack(t, w)
			batch.Image, batch.Drain["soak"] = 2, "30m"
			first := other.Start("up").AwaitOutput("soaking")
			second := stack.Start("up").AwaitOutput("another run is draining nodes in this cluster")
			time.Sleep(20 * time.Minute)
			require.Zero(t, w.Tally(web).Moves)

			if dies {
				first.Kill()
				time.Sleep(30 * time.Second)
				require.NotZero(t, w.Tally(web).Moves)
			}

			second.Wait().Succeeds(t)
		})
	}
}

func TestARunThatCannotRenewTheLockMovesNoMore(t *testing.T) {
	withWeb(t, func(t *testing.T, w *World, stack *Stack, workers *Component, web *Workload) {
		workers.Pace = 3
		run := stack.Start("up")
		awaitMove(t, w, web)

		w.Refuse(refusing(writesLease, forbidden()))

		run.Wait().Fails(t, "the cluster's lock cannot be taken")
		require.Equal(t, 1, w.Tally(web).Moves)
	})
}

func TestExpiredCredentialsStopAtOnce(t *testing.T) {
	for name, expire := range map[string]func(*World){
		"AWS":         (*World).ExpireAWS,
		"the cluster": func(w *World) { w.Refuse(refusing(writesLease, apierrors.NewUnauthorized("expired"))) },
	} {
		t.Run(name, func(t *testing.T) {
			withWeb(t, func(t *testing.T, w *World, stack *Stack, _ *Component, web *Workload) {
				run := stack.Start("up")
				awaitMove(t, w, web)
				expired := time.Now()

				expire(w)

				run.Wait().Fails(t, "[credentials-expired]")
				require.Less(t, time.Since(expired), 15*time.Second)
			})
		})
	}
}

func TestDebugLogsADecisionWhenItChanges(t *testing.T) {
	withWeb(t, func(t *testing.T, _ *World, stack *Stack, _ *Component, _ *Workload) {
		t.Setenv("EKSROLL_DEBUG", "1")

		result := stack.Up().Succeeds(t, "is evicted [budgetRule]", "has its turn [admitted]")

		require.Equal(t, 3, strings.Count(result.Output, "has its turn"))
	})
}
