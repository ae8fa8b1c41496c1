package drain

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

func TestATeardownLeavesWhatCannotMoveAndGoesOn(t *testing.T) {
	w := newWorld(2, 1)
	w.roll.Goal, w.roll.New = Teardown, nil
	w.add(web.named("pinned").with(pinned), "old-0")
	w.add(web.named("stuck").budget(1), "old-0")
	w.add(web.budget(1), "old-1", "old-1")

	require.True(t, w.stall(expect(t, w, "probe stuck-0")))
	expect(t, w, "evict web-0")
	w.replace("web-0")
	clock := NewStallClock(w.roll, w.now)
	giveUpAt, _ := clock.Observe(expect(t, w), w.memory, w.now)
	require.Equal(t, w.now.Add(teardownStall), giveUpAt, "a budget that waits for a replacement is worth waiting for")
	w.editPod("web-0", ready)
	expect(t, w, "evict web-1")
	w.replace("web-1", ready)

	plan := expect(t, w)
	require.True(t, plan.Done)
	require.Len(t, plan.Left, 2)
}

func TestATeardownWaitsForNodesThatAreStarting(t *testing.T) {
	for _, kept := range [][]string{nil, {"new"}} {
		w := newWorld(1, 1)
		w.roll.Goal, w.roll.New, w.roll.Kept = Teardown, nil, kept
		w.add(web, "old-0")
		w.add(web.named("huge").with(cpu("9")), "old-0")
		w.editNode("new-0", tainted("a/agent-not-ready"))

		plan := expect(t, w)
		require.Equal(t, []string{"shop/web-0 on old-0: it has nowhere to go but new-0, which still has the taint a/agent-not-ready"}, report.Summarize(plan.Blockers))
		require.Equal(t, kept == nil, NewMemory().SetAside(w.roll, plan, w.now), "a destroy ends, and an update stops")

		w.editNode("new-0", func(n *corev1.Node) { n.Spec.Taints = nil })
		expect(t, w, "evict web-0")
	}
}
