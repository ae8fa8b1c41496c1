package drain

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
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

// zoned has a group with an instance for each letter, which is its zone. A capital is one that never joined.
func zoned(zones string, size int) *world {
	w := newWorld(0, 0)
	w.roll.New, w.roll.Course, w.roll.Old[0].Zones = nil, Course{Shrinks: true, Size: size}, map[string]string{}
	w.launch(zones)
	return w
}

func (w *world) launch(zones string) {
	g := &w.roll.Old[0]
	for _, zone := range strings.Split(zones, "") {
		name := fmt.Sprint("old-", len(g.Instances))
		g.Instances, g.Desired, g.Zones["i-"+name] = append(g.Instances, "i-"+name), g.Desired+1, strings.ToLower(zone)
		if zone == strings.ToLower(zone) {
			w.addNode(name, "old")
		}
	}
}

func TestAShrinkEndsTheInstancesThatNeverJoined(t *testing.T) {
	w := zoned("abcAB", 3)
	w.add(web, "old-0", "old-1", "old-2")
	require.Equal(t, []string{"old-3", "old-4"}, w.surplus())

	w.roll.Stage = End

	assert.Equal(t, []Removal{{"", "old", "i-old-3"}, {"", "old", "i-old-4"}}, expect(t, w).Remove)
}

func TestAShrinkLeavesTheZonesEven(t *testing.T) {
	w := zoned("aabc", 3)
	w.add(app{name: "job", kind: "Job"}.with(runsOnce), "old-0", "old-1")

	assert.Equal(t, []string{"old-0"}, w.surplus())
}

func TestAShrinkGivesUpNoWorkingNodeForOneThatNeverJoined(t *testing.T) {
	w := zoned("aabC", 3)
	w.add(web, "old-0", "old-1")
	w.surplus()

	assert.Equal(t, "old would be left with 2 of 3 nodes Ready; i-old-3 is no Ready node, and has to stay to keep the zones even",
		expect(t, w).unhealthy())
}

func TestAShrinkEndsNoInstanceOfASelfManagedGroupThatItCannotSee(t *testing.T) {
	w := zoned("AB", 0)
	w.roll.Old[0].Kind, w.roll.Stage = cloud.SelfManaged, End
	w.surplus()

	plan := expect(t, w)

	assert.Empty(t, plan.Remove)
	assert.Contains(t, plan.unhealthy(), "their pods cannot be seen")
}

func TestTheSurplusIsChosenOnce(t *testing.T) {
	w := zoned("aabbcc", 4)
	chosen := w.surplus()
	expect(t, w)

	w.launch("a")
	w.roll.Stage = End
	require.Equal(t, chosen, w.surplus(), "a node that joins in the soak has had none")
	require.Len(t, expect(t, w).Remove, 2)

	w.launch("c")
	require.Equal(t, chosen, w.surplus())
	require.Contains(t, expect(t, w).Stop().Why, "would leave too few in b")

	w.roll.Stage = Close
	assert.Equal(t, append(chosen, "old-4"), w.surplus(), "the next run evens the zones, through a drain and a soak")
}

func TestAShrinkKnowsOfRestartsOnNodesOfNoGroup(t *testing.T) {
	w := zoned("ab", 1)
	w.addNode("karpenter-0", "")
	w.add(web, "old-0", "old-1", "old-1", "karpenter-0")
	w.editPod("web-3", func(p *corev1.Pod) {
		ended := &corev1.ContainerStateTerminated{ExitCode: 1, StartedAt: metav1.NewTime(w.now.Add(-time.Hour)), FinishedAt: metav1.NewTime(w.now)}
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{RestartCount: 1, LastTerminationState: corev1.ContainerState{Terminated: ended}}}
	})
	w.surplus()

	expect(t, w, "evict web-0")

	assert.Len(t, w.roll.Ledger.Restarting, 1)
}
