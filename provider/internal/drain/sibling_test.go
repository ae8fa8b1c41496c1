package drain

import (
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

var postgres = app{name: "pg", kind: "Cluster", hasPrimary: true}

// beginTurn has a node's turn under way, as an earlier run may have left it.
func (w *world) beginTurn(node string) {
	w.applyMark(Mark{Node: node, Cordon: snapshot.CordonedByRoll, Turn: &snapshot.Turn{Began: w.now}})
}

func (w *world) preview() report.Status {
	w.sync()
	return Preview(w.cluster, w.roll, &NodeTemplate{}, w.now)
}

func TestAPrimarysNodeGoesLast(t *testing.T) {
	w := newWorld(3, 1)
	w.roll.PauseAfter = new(1)
	w.add(postgres.budget(2), "old-0", "old-1", "old-2")
	preview := w.preview()
	require.Empty(t, preview.Blockers)
	require.Equal(t, []string{"shop/pg-0: PodDisruptionBudget shop/pg-primary allows no disruption (needs 1 healthy, has 1), " +
		"so its siblings move first, and the roll stops unless that frees it"}, report.Summarize(preview.Harms))

	expect(t, w, "evict pg-1")
	w.replace("pg-1", ready)

	require.True(t, expect(t, w).paused())
}

func TestABlockedNodeYieldsToOneOtherAtATime(t *testing.T) {
	w := newWorld(3, 1)
	w.roll.PauseAfter = new(1)
	w.add(postgres.budget(1), "old-0", "old-1", "old-2") // its budget would let both replicas go
	w.add(web, "old-1")
	w.beginTurn("old-0")

	expect(t, w, "probe pg-0", "evict pg-1")
	w.replace("pg-1")
	w.memory = NewMemory()
	expect(t, w)
	w.editPod("pg-1", ready)
	expect(t, w, "probe pg-0")
	w.now = w.now.Add(switchoverDelay)
	expect(t, w, "probe pg-0", "evict pg-2")
	w.editPod("pg-1", role("primary"))
	w.editPod("pg-0", role("replica"))
	expect(t, w) // pg-2 has the turn
	w.replace("pg-2", ready)
	expect(t, w, "evict pg-0")
	w.replace("pg-0", ready)

	plan := expect(t, w)
	require.True(t, plan.paused())
	require.Equal(t, 1, plan.Drained)
}

func TestANodeThatAwaitsAReplacementDoesNotYield(t *testing.T) {
	w := newWorld(2, 1)
	w.add(postgres, "old-0", "old-1")
	w.add(web, "old-0")
	w.beginTurn("old-0")
	expect(t, w, "probe pg-0", "evict web-0")

	w.replace("web-0")
	expect(t, w)
	w.editPod("web-0", ready)
	expect(t, w, "evict pg-1")
}

func TestAFormerPrimaryWithNoBudgetGoesAtOnce(t *testing.T) {
	w := newWorld(1, 1)
	w.add(postgres, "old-0", "new-0")
	expect(t, w, "probe pg-0")

	w.handOver(w.apps["pg"])

	expect(t, w, "evict pg-0")
}

func TestABudgetThatNothingCanCureHoldsNoSlot(t *testing.T) {
	w := newWorld(3, 1)
	w.add(web.budget(3), "old-0", "old-1", "old-2")
	w.add(db, "old-1", "old-2")

	require.Zero(t, expect(t, w, "probe web-0", "evict db-0").Drained)
}

func TestSiblingsMayBeOtherWorkloadsOfTheOperator(t *testing.T) {
	w := newWorld(2, 1)
	w.add(db.named("primary").budget(1), "old-0")
	w.add(db.named("replica"), "old-1")
	w.add(db.named("stranger"), "old-1")
	for _, name := range []string{"primary", "replica"} {
		w.publish(&appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name, OwnerReferences: []metav1.OwnerReference{{UID: "the database", Controller: new(true)}},
		}})
	}
	w.beginTurn("old-0")

	expect(t, w, "probe primary-0", "evict replica-0")
}

func TestAnUnreadyPodOfAnotherWorkloadUnderTheBudgetIsASibling(t *testing.T) {
	w := newWorld(2, 1)
	w.add(web.named("stable").budget(1).with(role("front")), "old-0")
	w.add(web.named("canary").with(role("front")), "old-1")
	w.editPod("canary-0", unready)
	w.publish(budgetOf("stable", map[string]string{"role": "front"}, 1, 1, 2))
	w.beginTurn("old-0")

	expect(t, w, "probe stable-0", "evict canary-0")
}

func TestTwoGroupsThatHoldEachOthersReplicasBothYield(t *testing.T) {
	w := newWorld(2, 1)
	w.addNode("elder-0", "elder")
	w.addNode("elder-1", "elder")
	w.add(postgres.named("a"), "old-0", "elder-1")
	w.add(postgres.named("b"), "elder-0", "old-1")
	w.beginTurn("old-0")
	w.beginTurn("elder-0")
	w.editNode("elder-1", func(n *corev1.Node) {
		n.Spec.Unschedulable, n.Annotations = true, map[string]string{snapshot.LeavingAnnotation: snapshot.CordonedByRoll}
	})
	expect(t, w, "probe a-0")

	w.roll.Old = named("elder")
	expect(t, w, "probe b-0", "evict a-1")
	w.replace("a-1", ready)
	w.roll.Old = named("old")
	expect(t, w, "evict b-1")
}

func TestASwitchoverIsGivenTimeAndCountsAsTheStep(t *testing.T) {
	w := newWorld(3, 1)
	w.add(postgres.budget(0), "old-0", "old-1", "old-2")
	expect(t, w, "evict pg-1")
	w.replace("pg-1", ready)
	expect(t, w)

	w.editPod("pg-1", role("primary"))
	w.editPod("pg-0", func(p *corev1.Pod) { role("replica")(p); unready(p) })
	w.now = w.now.Add(switchoverDelay)

	_, moves := w.run()
	require.NotContains(t, moves, "evict pg-2")
}

func TestAPrimaryThatIsGoneCountsAsTheStep(t *testing.T) {
	w := newWorld(3, 1)
	w.add(postgres.budget(0), "old-0", "old-1", "old-2")
	expect(t, w, "evict pg-1")
	w.replace("pg-1", ready)
	expect(t, w)

	w.remove("pg-0")
	w.now = w.now.Add(switchoverDelay)

	_, moves := w.run()
	require.NotContains(t, moves, "evict pg-2")
}
