package drain

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

func tolerating(effect corev1.TaintEffect) podEdit {
	return func(p *corev1.Pod) {
		p.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists, Effect: effect}}
	}
}

var limpet = web.named("limpet").with(tolerating(""), priority(snapshot.CriticalPriority))

func TestPodsThatTolerateTheCordonMoveBeforeAnyNodeIsEmptied(t *testing.T) {
	w := newWorld(3, 1)
	w.add(web, "old-0")
	w.add(limpet, "old-1", "old-2")
	assert.Contains(t, report.List("", w.preview().Harms), "shop/limpet-0 and 1 more: it tolerates the cordon")

	expect(t, w, "evict limpet-0")
	w.replace("limpet-0")
	expect(t, w)
	w.editPod("limpet-0", ready)
	expect(t, w, "evict limpet-1")
	w.remove("limpet-1")
	expect(t, w)
	w.editPod(w.spawn(w.apps["limpet"]), on("new-0"))
	expect(t, w, "evict web-0")
}

func TestTheOldNodesSteerAwayAPodThatToleratesOnlyTheCordon(t *testing.T) {
	w := newWorld(2, 1)
	w.add(web.with(tolerating(corev1.TaintEffectNoSchedule)), "old-1")

	expect(t, w, "evict web-0")

	for _, name := range []string{"old-0", "old-1"} {
		assert.True(t, snapshot.HasTaint(w.nodes[name], snapshot.WaitingTaint), name)
	}
}

func TestASurgeEndsOnlyWithAReplacementOnANodeThatStays(t *testing.T) {
	w := newWorld(2, 1)
	w.surgeAll()
	w.add(limpet, "old-0")
	expect(t, w, "surge limpet-0")

	w.editPod(w.spawn(w.apps["limpet"]), on("old-1"))
	expect(t, w, "evict limpet-1")
	w.replace("limpet-1", ready)

	expect(t, w, "evict limpet-0")
}

func TestAPodThatKeepsComingBackStopsTheRoll(t *testing.T) {
	w := newWorld(2, 1)
	w.add(limpet, "old-0")
	for range 1 + maxReturns {
		expect(t, w, "evict limpet-0")
		w.replace("limpet-0", on("old-1"))
	}

	plan := expect(t, w)
	require.False(t, plan.Done)
	require.True(t, slices.ContainsFunc(plan.Blockers, func(b report.Blocker) bool { return b.Cause == report.Returning }), says(plan))
	giveUpAt, _ := NewStallClock(w.roll, w.now).Observe(plan, w.memory, w.now)
	assert.Equal(t, w.now, giveUpAt)

	w.roll.Force = true
	require.True(t, w.stall(plan))
	assert.Len(t, expect(t, w).Left, 1)
}
