package sim

import (
	"math/rand"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

// Tell plays a scripted story. Any promise that it breaks fails the test, unless it is one of those expected.
// Stories share the process's environment and its random numbers, so none may be parallel.
func Tell(t *testing.T, story func(*testing.T, *World), expected ...Breach) {
	t.Helper()
	w := play(t, 0, story)
	if t.Failed() {
		t.Log("\n" + retell(w.timeline, 5*detailsTold))
	}
	for _, fault := range w.judge.faults {
		require.Contains(t, expected, fault.Breach, "\n"+fault.Story)
	}
	require.Len(t, w.judge.faults, len(expected))
}

// play runs a story in a world of its own, and returns that once it has ended.
func play(t *testing.T, seed uint64, story func(*testing.T, *World)) (w *World) {
	cryptotest.SetGlobalRandom(t, seed)
	rand.Seed(int64(seed)) //nolint:staticcheck // client-go's jitter comes from the global source
	synctest.Test(t, func(t *testing.T) {
		w = newWorld(t.Context(), seed)
		defer w.close()
		story(t, w)
	})
	return w
}

// Succeeds ends the test unless the command succeeded, and printed each of some texts.
func (r Result) Succeeds(t testing.TB, texts ...string) Result {
	t.Helper()
	require.NoError(t, r.Err)
	return r.says(t, texts)
}

// Fails ends the test unless the command failed, and printed each of some texts.
func (r Result) Fails(t testing.TB, texts ...string) Result {
	t.Helper()
	require.Error(t, r.Err)
	return r.says(t, texts)
}

func (r Result) says(t testing.TB, texts []string) Result {
	t.Helper()
	for _, text := range texts {
		require.True(t, strings.Contains(r.Output, text), "it did not say %q, and ended with:\n%s", text, r.Output[max(0, len(r.Output)-3000):])
	}
	return r
}

// Omits ends the test if the command printed any of some texts.
func (r Result) Omits(t testing.TB, texts ...string) Result {
	t.Helper()
	for _, text := range texts {
		require.NotContains(t, r.Output, text)
	}
	return r
}

// names reports whether one line has all of some texts.
func (r Result) names(texts ...string) bool {
	return slices.ContainsFunc(strings.Split(r.Output, "\n"), func(line string) bool {
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(line, text) })
	})
}

// A Tally is where a workload stands, and what has befallen it.
type Tally struct {
	Ready, Fewest, Moves int
	// OnImage counts its pods by the image of their node.
	OnImage map[int]int
}

// Tally looks at a workload.
func (w *World) Tally(wl *Workload) (tally Tally) {
	w.read(func() {
		tally = Tally{Ready: count(wl.pods, (*pod).ready), Fewest: wl.fewest, Moves: wl.moves, OnImage: map[int]int{}}
		for _, p := range filter(wl.pods, func(p *pod) bool { return p.active() && p.node != nil }) {
			tally.OnImage[p.node.image]++
		}
	})
	return tally
}

// Sizes gives the desired size of each of a component's groups, oldest first.
func (w *World) Sizes(c *Component) (sizes []int) {
	w.read(func() {
		for _, g := range w.groupsOf(c) {
			sizes = append(sizes, g.desired)
		}
	})
	return sizes
}

// ExpectAtRest has the judge check that a stack is what its program says, with no trace of a roll.
func (s *Stack) ExpectAtRest() { s.world.do(func() { s.world.judge.atRest(s) }) }
