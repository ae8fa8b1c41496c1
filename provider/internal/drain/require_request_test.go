package drain

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

func asksForHold(n *corev1.Node) { n.Annotations[snapshot.RequestAnnotation] = snapshot.HoldRequest }

func TestAHoldOutlastsItsNode(t *testing.T) {
	w := newWorld(2, 1)
	w.add(web, "old-0")
	w.editNode("old-1", asksForHold)
	expect(t, w)
	w.removeNode(w.nodes["old-1"])
	w.sync()

	plan := Decide(w.cluster, NewMemory(), w.roll, w.now)

	require.True(t, plan.OnHold())
	require.Len(t, plan.Marks, 1)
	assert.Equal(t, []any{"new-0", true}, []any{plan.Marks[0].Node, plan.Marks[0].Hold})
	assert.Contains(t, plan.Barriers.Gravest().Remedy, "kubectl annotate node new-0")

	w.editNode("new-0", asksForHold)
	expect(t, w)
	w.editNode("new-0", func(n *corev1.Node) { delete(n.Annotations, snapshot.RequestAnnotation) })
	expect(t, w, "evict web-0")
}

func TestAHoldLetsASurgeFinish(t *testing.T) {
	w := newWorld(1, 1)
	w.surgeAll()
	w.add(web, "old-0", "old-0")
	expect(t, w, "surge web-0")
	w.editNode("old-0", asksForHold)
	w.roll.Lock.Yielded = true
	replacement := w.spawn(w.apps["web"])
	expect(t, w)

	w.editPod(replacement, on("new-0"))
	expect(t, w, "evict web-0")

	w.remove("web-0")
	expect(t, w)
}
