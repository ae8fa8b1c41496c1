package drain

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

func tearingDown(oldNodes int) *world {
	w := newWorld(oldNodes, 1)
	w.roll.Teardown, w.roll.New = &Teardown{}, nil
	return w
}

func TestATeardownFollowsTheRollsRulesWhileANodeStays(t *testing.T) {
	for name, arrange := range map[string]func(*world){
		"a pod that fits nowhere": func(w *world) { w.add(web.with(pinned), "old-0") },
		"a running Job":           func(w *world) { w.add(app{name: "job", kind: "Job"}.with(runsOnce), "old-0") },
		"a budget":                func(w *world) { w.add(db.budget(1), "old-0") },
		"a gate":                  func(w *world) { w.add(web, "old-0"); w.roll.Gates = []gate.Answer{{Verdict: gate.Fail}} },
	} {
		w := tearingDown(1)
		arrange(w)

		plan, moves := w.run()
		assert.NotContains(t, strings.Join(moves, " "), "evict", name)
		assert.False(t, plan.Done || w.stall(plan) || plan.Barriers.Has(report.NoNodeStays), name)

		w.editNode("new-0", func(n *corev1.Node) { n.Spec.Unschedulable = true })
		assert.Equal(t, report.NoNodeStays, expect(t, w).Stop().Barrier.Cause, "%s: a destroy has come to the other group", name)
	}
}

func TestATeardownWaitsForNodesThatAreStarting(t *testing.T) {
	w := tearingDown(1)
	w.add(web, "old-0")
	w.editNode("new-0", tainted("a/agent-not-ready"))

	plan := expect(t, w)
	require.Equal(t, []string{"shop/web-0 on old-0: it has nowhere to go but new-0, which still has the taint a/agent-not-ready"}, report.Summarize(plan.Blockers))

	w.editNode("new-0", func(n *corev1.Node) { n.Spec.Taints = nil })
	expect(t, w, "evict web-0")
}
