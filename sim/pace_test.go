package sim

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

// withFleet has so many nodes under default settings, and Deployments of three that give each node three pods.
func withFleet(t *testing.T, nodes int, each Workload, story func(scene)) {
	t.Helper()
	act(t, func(s scene) {
		s.together(func() {
			for i := range nodes {
				wl := each
				wl.Name, wl.Replicas = fmt.Sprint("app-", i), 3
				s.Run(&wl)
			}
		})
		story(s)
	}, func(c *Component) { c.Size, c.Max, c.Pace, c.Drain = nodes, nodes, 0, Settings{} })
}

// watchTurns returns how many nodes had their turn at the most, for each count of nodes that were done.
func (s scene) watchTurns(run *Run) (most map[int]int) {
	most = map[int]int{}
	for ; !run.over(); time.Sleep(time.Second) {
		turn := func(n *node) string { return n.Annotations["eksroll.io/turn"] }
		s.read(func() {
			done := count(s.nodes, func(n *node) bool { return strings.Contains(turn(n), `"over"`) })
			most[done] = max(most[done], count(s.nodes, func(n *node) bool { return turn(n) != "" })-done)
		})
	}
	return most
}

func TestThePaceRampsFromOneNodeToAQuarter(t *testing.T) {
	withFleet(t, 20, Workload{}, func(s scene) {
		s.migrate().Preview().Succeeds(t, "Pace: 1 node first, and one more for each that is done, up to 5 at a time")
		run := s.stack.Start("up")

		top := 0
		for done, inTurn := range s.watchTurns(run) {
			require.LessOrEqual(t, inTurn, 1+done)
			top = max(top, inTurn)
		}

		require.Equal(t, 5, top)
		run.Wait().Succeeds(t, "m left")
	})
}

func TestABadImageStopsARampAtItsFirstNode(t *testing.T) {
	withFleet(t, 12, Workload{Ails: Crashes, BadImages: []int{2}}, func(s scene) {
		run := s.migrate("rollback", false).Start("up")

		require.Equal(t, map[int]int{0: 1}, s.watchTurns(run))
		run.Wait().Fails(t, "a pod keeps crashing", "(0 of 12 nodes drained)")
	})
}

func TestANodeThatOnlyWaitsKeepsNoOtherFromDraining(t *testing.T) {
	for name, blocker := range map[string]Workload{
		"a budget of zero": {Kind: StatefulSet, MinAvailable: 3},
		"a Job":            {Kind: Job, RunsFor: 24 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			act(t, func(s scene) {
				blocker.Name, blocker.Replicas, blocker.OnePerNode = "blocker", 3, true
				s.Run(&blocker)
				web := s.runWeb()

				s.expectStall(s.migrate().Up(), "shop/blocker")

				s.expectWhole(2, web)
			})
		})
	}
}

func TestANodeThatIsKnownToBeBlockedGoesLast(t *testing.T) {
	act(t, func(s scene) {
		s.runWeb()
		host := map[string]string{corev1.LabelHostname: s.nodesOf(s.first)[0].Name}
		db := s.Run(&Workload{Name: "db", Kind: StatefulSet, Replicas: 1, MinAvailable: 1, Selects: host})
		s.Edit(db, func() { db.Selects, db.pods[0].Spec.NodeSelector = nil, nil; s.put(db.pods[0].Pod) })

		s.migrate("pauseAfter", 2).Up().Fails(t, "paused by drain.pauseAfter (2 of 3 nodes drained)")
	})
}

func TestTheOrderAndThePeakAreToldOnce(t *testing.T) {
	act(t, func(s scene) {
		second := s.stack.Add(&Component{Name: "second", DependsOn: s.workers})
		third := s.stack.Add(&Component{Name: "third", DependsOn: second})
		s.stack.Up().Succeeds(t)
		tomorrow := time.Now().Add(10 * time.Hour).Truncate(time.Minute)

		for _, window := range []*Window{nil, {From: tomorrow, To: tomorrow.Add(time.Hour)}} {
			for _, c := range []*Component{s.workers, second, third} {
				c.Image, c.Window = 2, window
			}
			preview := s.stack.Preview().Succeeds(t, "Order: workers, second, then third. The cluster has 9 nodes now, and 12 at the peak")
			require.Equal(t, 1, strings.Count(preview.Output, "Order:"))
		}
	})
}

func TestAGapIsGivenItsCause(t *testing.T) {
	act(t, func(s scene) {
		s.together(func() {
			s.Run(&Workload{Name: "a", Replicas: 1, Recreate: true})
			s.Run(&Workload{Name: "b", Replicas: 1, Volume: true})
			s.Run(&Workload{Name: "c", Replicas: 1, Kind: StatefulSet})
		})

		s.migrate().Preview().Succeeds(t, "shop/a: it is a single replica that cannot run twice, because its strategy is Recreate",
			"shop/b: it is a single replica that cannot run twice, because its volume can be on only one node",
			"shop/c: it is a single replica that cannot run twice, because only a Deployment can start an extra pod")
	})
}

var forecasts = flag.Uint64("forecasts", 60, "how many rolls to hold against their previews")

// rollUnhindered rolls one group with a seed's cluster and settings, as soon as its pods run and with nothing in the way.
// Jobs and hooks are left out, as the forecast says.
func rollUnhindered(t *testing.T, plot Plot, ended func(least, most, took int)) {
	used := filter(features(), func(f feature) bool {
		leftOut := slices.Contains([]string{"two-groups", "chain", "second-stack", "jobs", "hooks"}, f.name)
		return plot.has(f.name) && !f.stops && f.edit == nil && f.befall == nil && !leftOut
	})
	plot.Features = nil
	for _, f := range used {
		plot.Features = append(plot.Features, f.name)
	}
	play(t, plot.Seed, func(t *testing.T, w *World) {
		s := &story{World: w, Plot: plot, t: t, features: used}
		s.setUp()
		for _, wl := range filter(slices.Concat(s.deployed, s.addOns), s.mayLackRoom) {
			s.Delete(wl)
		}
		s.workers.Image = 2
		reportOf := scene{World: w, t: t}.reportsToCI()
		run := s.stack.Start("up")
		require.NoError(t, run.Wait().Err, "%v\n%s", plot, retell(w.timeline, 5*detailsTold))
		f := reportOf("workers").Forecast
		ended(f.LeastSeconds, f.MostSeconds, int(run.lastWord.Sub(run.firstCordon).Seconds()))
	})
}

func TestNineRollsInTenEndWithinTheirForecast(t *testing.T) {
	var within uint64
	for i := range *forecasts {
		rollUnhindered(t, PlotOf(*firstSeed+i), func(least, most, took int) {
			require.LessOrEqual(t, most, 2*least)
			if least <= took && took <= most {
				within++
			} else {
				t.Logf("seed %d took %d s, against %d to %d", *firstSeed+i, took, least, most)
			}
		})
	}
	t.Logf("%d of %d", within, *forecasts)
	require.GreaterOrEqual(t, 10*within, 9**forecasts)
}

func TestWhatWaitsDoesNotKeepTheSlotThatWouldFreeIt(t *testing.T) {
	for name, plot := range map[string]Plot{
		"a surge, whose share of the load balancer another node would take": {161, strings.Fields("pace no-rollback surge lb-local lb-host-port nlb refresh")},
		"a primary, whose replicas' nodes wait for a load balancer":         {1332, strings.Fields("no-rollback single primary lb-local nlb")},
	} {
		t.Run(name, func(t *testing.T) {
			rollUnhindered(t, plot, func(_, _, took int) { require.Less(t, took, 30*60) })
		})
	}
}
