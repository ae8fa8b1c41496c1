package drain

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

func TestARollbackKeepsTheFloorsOfTheRoll(t *testing.T) {
	w := newWorld(1, 1)
	w.add(app{name: "web", kind: snapshot.KindDeployment}, "old-0", "old-0", "old-0")
	w.run()
	w.replace("web-0", ready)
	w.run()
	w.replace("web-1", unready)
	w.editNode("old-0", func(n *corev1.Node) { n.Spec.Unschedulable = false; delete(n.Annotations, snapshot.LeavingAnnotation) })
	w.editNode("old-0", func(n *corev1.Node) {
		n.Annotations[snapshot.TurnAnnotation] = `{"over": true, "targets": {"Deployment/shop/web": 3}}`
	})
	w.roll.Back, w.roll.Old, w.roll.New.Name, w.memory = true, named("new"), "old", NewMemory()

	_, moves := w.run()

	assert.Equal(t, []string{"evict web-1"}, moves, "web-0 waits until the broken pod is mended")
}

// goingBack swaps the groups of a world whose pods are all on the new nodes, and whose roll has moved them there.
func (w *world) goingBack() *world {
	old := countFunc(slices.Collect(maps.Keys(w.nodes)), func(name string) bool { return strings.HasPrefix(name, "old") })
	w.roll.Back, w.roll.Old, w.roll.New = true, named("new"), &Successor{Group: snapshot.Group{Name: "old", Desired: old}, Max: old}
	for _, a := range w.apps {
		w.roll.Ledger.raise(map[snapshot.Workload]int{{Kind: a.kind, Namespace: "shop", Name: a.name}: a.replicas})
	}
	return w
}

func TestEveryPodThatDoesNotServeGoesBackAtOnce(t *testing.T) {
	w := newWorld(3, 3)
	w.add(web, "new-0", "new-1", "new-2")
	w.add(web.named("api"), "new-1", "new-1")
	w.add(db, "new-2")
	for _, pod := range []string{"web-0", "web-1", "web-2", "db-0"} {
		w.editPod(pod, unready)
	}
	w.goingBack().roll.Settle = time.Hour

	_, moves := w.run()

	assert.Subset(t, moves, []string{"evict db-0", "evict web-0", "evict web-1", "evict web-2"})
	assert.NotSubset(t, moves, []string{"evict api-0", "evict api-1"}, "pods that serve keep their floor")
	for _, node := range []string{"new-0", "new-1", "new-2"} {
		assert.True(t, w.nodes[node].Spec.Unschedulable, node)
	}
}

func TestPodsComeBackFromNewNodesThatAreAllUnreachable(t *testing.T) {
	w := newWorld(3, 3)
	w.add(web, "new-0", "new-1", "new-2")
	for _, node := range []string{"new-0", "new-1", "new-2", "old-2"} {
		w.editNode(node, readiness(corev1.ConditionUnknown))
	}

	expect(t, w.goingBack(), "evict web-0", "evict web-1", "evict web-2")
}

func TestTargetsThatFailDoNotHoldTheWayBack(t *testing.T) {
	w := newWorld(1, 1)
	w.add(web, "new-0")
	w.goingBack().roll.New.Balancers = []cloud.Balancer{{Name: "front", Total: 1}}

	expect(t, w, "evict web-0")
}

func TestARollbackIsNotOverWhileAWorkloadIsDownAnywhere(t *testing.T) {
	w := newWorld(1, 1)
	w.addNode("other-0", "other")
	w.add(web, "new-0")
	w.editPod("web-0", unready)
	expect(t, w.goingBack(), "evict web-0")

	w.replace("web-0", on("other-0"), unready)
	assert.False(t, expect(t, w).Done)
	w.editPod("web-0", ready)
	assert.True(t, expect(t, w).Done)
}

// All four replicas are down, each fills a node, and one old node is left.
func TestARollbackInWavesRescuesWithinThePeak(t *testing.T) {
	w := newWorld(1, 4)
	w.add(web.with(cpu("3")), "new-0", "new-1", "new-2", "new-3")
	for _, pod := range []string{"web-0", "web-1", "web-2", "web-3"} {
		w.editPod(pod, unready)
	}
	w.goingBack().roll.Course = CourseOnto(&lineage.Waves{Size: 4, Before: 4, Old: 4, Extra: 1, Max: 4})
	w.roll = w.roll.Rollback()
	attempt := &w.roll.Old[0]
	attempt.Instances, attempt.Desired, w.roll.New.Max = []string{"i-new-0", "i-new-1", "i-new-2", "i-new-3"}, 4, 4

	for i := range 4 {
		pod, node := fmt.Sprint("web-", i), fmt.Sprint("new-", i)
		expect(t, w, "evict "+pod)
		w.replace(pod, on(fmt.Sprint("old-", i)))
		if i == 3 {
			break
		}
		require.Equal(t, []Removal{{node, "new", "i-" + node}}, expect(t, w).Remove)
		w.terminate(node)
		require.Equal(t, i+2, expect(t, w).Grow)
		w.addNode(fmt.Sprint("old-", i+1), "old")
		w.roll.New.Desired++
	}

	assert.True(t, expect(t, w).Done)
}

func TestAnInstanceInStandbyIsNamedForWhatItIs(t *testing.T) {
	w := newWorld(1, 0)
	w.add(web, "old-0")
	w.roll.New.Standby = 1

	assert.Contains(t, expect(t, w).unhealthy(), "take its 1 instance out of Standby")
}

func TestAStoppedSurgeCountsTheOldPodThatServes(t *testing.T) {
	w := newWorld(1, 1)
	w.surgeAll()
	w.add(web, "old-0")
	expect(t, w, "surge web-0")
	w.editPod(w.spawn(w.apps["web"]), func(p *corev1.Pod) { p.Spec.NodeName = "new-0" })

	assert.Contains(t, report.Summarize(expect(t, w).Blockers)[0], "1 of 1 pods are Ready, counting 1 old pod that a surge keeps")
}
