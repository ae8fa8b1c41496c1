package drain

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// shrinking has six nodes, two in each of three zones, that are to be three. The even ones run more.
func shrinking() *world {
	w := newWorld(6, 0)
	for i := range 6 {
		name := fmt.Sprint("old-", i)
		w.editNode(name, func(n *corev1.Node) { n.Labels[corev1.LabelTopologyZone] = fmt.Sprint(i / 2) })
		w.roll.Old[0].Instances = append(w.roll.Old[0].Instances, "i-"+name)
	}
	w.add(web, "old-0", "old-0", "old-1", "old-2", "old-4")
	w.roll.New, w.roll.Old[0].Desired, w.roll.Course = nil, 6, Course{Shrinks: true, Size: 3}
	return w
}

func (w *world) surplus() (nodes []string) {
	w.sync()
	w.roll.Surplus = w.roll.ChooseSurplus(w.cluster, w.now)
	for _, instance := range slices.Sorted(slices.Values(w.roll.Surplus)) {
		nodes = append(nodes, strings.TrimPrefix(instance, "i-"))
	}
	return nodes
}

func TestTheSurplusIsTheEmptiestNodeOfEachZone(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*world)
		surplus []string
	}{
		"by their pods":            {func(*world) {}, []string{"old-1", "old-3", "old-5"}},
		"unless one keeps its pod": {func(w *world) { w.add(app{name: "bare", kind: snapshot.KindPod}, "old-3") }, []string{"old-1", "old-2", "old-5"}},
		"or one is broken":         {func(w *world) { w.editNode("old-0", readiness(corev1.ConditionFalse)) }, []string{"old-0", "old-3", "old-5"}},
		"or an earlier run chose": {
			func(w *world) { w.applyMark(Mark{Node: "old-4", Cordon: snapshot.CordonedByRoll}) }, []string{"old-1", "old-3", "old-4"},
		},
	} {
		w := shrinking()
		c.arrange(w)
		assert.Equal(t, c.surplus, w.surplus(), name)
	}
}

func TestAShrinkEndsItsNodesOnlyOnceAllIsWhole(t *testing.T) {
	w := shrinking()
	w.surplus()
	expect(t, w, "evict web-2")
	assert.False(t, w.nodes["old-0"].Spec.Unschedulable)
	w.replace("web-2", on("old-2"))
	plan := expect(t, w)
	require.True(t, plan.Done)
	require.Empty(t, plan.Remove, "the soak and the way back need them")

	w.roll.Stage = End
	w.editPod("web-2", unready)
	require.Empty(t, expect(t, w).Remove)

	w.editPod("web-2", ready)
	require.Len(t, expect(t, w).Remove, 3)
	for _, node := range w.surplus() {
		w.terminate(node)
	}
	assert.True(t, expect(t, w).Done)
}

func TestARollbackWithNoSuccessorMovesOnlyThePodsThatLeft(t *testing.T) {
	w := newWorld(1, 1)
	w.add(web, "old-0", "new-0")
	w.add(db, "new-0")
	w.editPod("db-0", unready)
	w.roll.Teardown, w.roll.New = &Teardown{}, nil
	expect(t, w, "evict web-0")
	w.replace("web-0", unready)
	w.editNode("old-0", func(n *corev1.Node) { n.Spec.Unschedulable = false; delete(n.Annotations, snapshot.LeavingAnnotation) })
	w.roll, w.memory = w.roll.Rollback(), NewMemory()
	w.roll.Groups = Groups{New: &Successor{Group: snapshot.Group{Name: "old", Desired: 1}}}

	expect(t, w, "evict web-0")
	w.replace("web-0", unready)
	expect(t, w, "evict web-0")
	w.replace("web-0", on("old-0"))

	assert.True(t, expect(t, w).Done)
}
