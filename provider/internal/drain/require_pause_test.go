package drain

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/window"
)

// closeWindow has drain.windows open ten hours from now.
func (w *world) closeWindow() { w.roll.Windows = window.Schedule{{Start: 10 * 60, End: 11 * 60}} }

func TestAResumedTurnMovesNothingOutsideTheWindow(t *testing.T) {
	for name, arrange := range map[string]func(*world){
		"a roll":     func(*world) {},
		"a soak":     func(w *world) { w.roll.Stage, w.roll.Soak, w.roll.SoakNoted = Soak, time.Hour, w.now },
		"a teardown": func(w *world) { w.roll.Teardown, w.roll.New = &Teardown{}, nil },
	} {
		w := newWorld(1, 1)
		w.add(db.budget(1), "old-0")
		expect(t, w, "probe db-0")
		w.apps["db"].minAvailable, w.memory = new(0), NewMemory()
		w.publishBudget(w.apps["db"])
		w.closeWindow()
		arrange(w)

		assert.True(t, expect(t, w).paused(), name)
		closed, _ := Preview(w.cluster, w.roll, nil, w.now).Barriers.Find(func(b report.Barrier) bool { return b.Cause == windowClosed })
		assert.Contains(t, closed.Wording.Next, "drain.windows is closed", name)
	}
}

func TestAWindowThatClosesLetsAMoveEndAndNoneBegin(t *testing.T) {
	w := newWorld(1, 1)
	w.surgeAll()
	w.add(web, "old-0", "old-0")
	expect(t, w, "surge web-0")
	w.closeWindow()
	replacement := w.spawn(w.apps["web"])
	require.False(t, expect(t, w).paused())

	w.editPod(replacement, on("new-0"))
	require.False(t, expect(t, w, "evict web-0").paused())

	w.remove("web-0")
	assert.True(t, expect(t, w).paused())
}
