package roll

import (
	"errors"
	"flag"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

// Seeded, so that CI is repeatable. Pass -rapid.seed=0 -rapid.checks=10000 to explore.
func init() {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "1000")
}

// Each sequence of runs is played once for every write of one of them, with the run killed after that write.
func TestPromisesHoldWhereverARunIsCutOff(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		with := setup{adopted: rapid.Bool().Draw(t, "adopted"), inWaves: rapid.Bool().Draw(t, "waves")}
		steps := rapid.SliceOfN(rapid.Custom(randomStep), 1, 5).Draw(t, "steps")
		victim := rapid.IntRange(0, len(steps)-1).Draw(t, "victim")
		// The other runs are cut off too, each at one place.
		limits := rapid.SliceOfN(rapid.IntRange(-15, 20), len(steps), len(steps)).Draw(t, "limits")
		for limits[victim] = 0; play(t, with, steps, limits, victim); {
			limits[victim]++
		}
	})
}

func randomStep(t *rapid.T) step {
	oneIn := func(n int, label string) bool { return rapid.IntRange(1, n).Draw(t, label) == n }
	return step{
		edit: !oneIn(3, "no edit"), upgrade: oneIn(5, "upgrade"), createFails: oneIn(6, "CREATE_FAILED"), sick: oneIn(5, "sick"),
		stuck: oneIn(5, "stuck"), heal: oneIn(3, "heal"), latePod: oneIn(3, "late pod"), leaveDrainOut: oneIn(6, "--target"),
		degraded: oneIn(6, "DEGRADED"), otherSettings: oneIn(3, "other settings"),
		harmful: oneIn(3, "a gate fails"), rollback: oneIn(2, "rollback"), abort: oneIn(6, "abort"), soak: oneIn(3, "soak"), retry: oneIn(2, "retry"),
	}
}

// play reports whether the victim was cut off.
func play(t *rapid.T, with setup, steps []step, limits []int, victim int) (cutOff bool) {
	e := newEngine(t, with)
	for i, s := range steps {
		e.prepare(s)
		e.writesLeft = limits[i]
		before := e.podsByGroup()
		// It may fail in any way that keeps the promises.
		if stop := new(report.Stop); errors.As(e.up(s), &stop) && stop.RolledBack {
			home := e.groups[slices.IndexFunc(e.groups, func(g *group) bool { return g.pods > 0 })]
			require.True(t, home != e.group && home.pods == e.pods, "a rollback has left pods behind")
			require.False(t, home.cordoned || home.marked || len(home.TaintKeys) > 0, "%+v", home)
			require.True(t, home.Desired > 0 && !home.unbounded, "a rollback has left %s without its size", home.Name)
		}
		cutOff = cutOff || i == victim && e.cutOff()
		for _, g := range e.groups {
			require.False(t, (g.sick || !g.Active()) && g.pods > before[g.Name], "promise 2: pods were moved to %s", g.Name)
			require.False(t, g.Desired == 0 && g.pods > 0, "promise 1: the instances of %s ended with pods on them", g.Name)
		}
	}

	// Promise 4: one `up`, with a retry if it was rolled back, ends it, with every pod on one group that bears no mark.
	e.prepare(step{heal: true})
	e.writesLeft = -1
	require.NoError(t, e.up(step{retry: true}))
	require.Empty(t, e.oldGroups)
	require.Equal(t, e.pods, e.group.pods)
	require.True(t, e.group.Desired == size && !e.group.unbounded, "%+v", e.group)
	require.False(t, e.group.cordoned || e.group.marked || len(e.group.TaintKeys) > 0 || lineage.WasTornDown(e.group.Group), "%+v", e.group)
	for _, g := range e.groups {
		if g != e.group {
			require.Contains(t, e.warnings, report.Abandoned(g.Group))
		}
	}
	return cutOff
}

func (w *world) podsByGroup() map[string]int {
	pods := map[string]int{}
	for _, g := range w.groups {
		pods[g.Name] = g.pods
	}
	return pods
}
