package drain

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

func says(plan Plan) string { return report.List("", plan.Blockers) }

func (w *world) pass(d time.Duration) { w.now = w.now.Add(d) }

func quorumMember(name string) app {
	return app{name: name, kind: "Member"}.with(func(p *corev1.Pod) { p.Labels["quorum"] = "yes" })
}

// countQuorum publishes a budget of maxUnavailable: 1, whose controller counts only the members that have a pod.
func (w *world) countQuorum(healthy, expected int) {
	b := budgetOf("quorum", map[string]string{"quorum": "yes"}, expected-1, healthy, expected)
	b.Spec.MaxUnavailable = new(intstr.FromInt(1))
	w.publish(b)
}

func quorumThatLostAMember(t *testing.T) *world {
	w := newWorld(3, 1)
	w.roll.MaxUnavailable = 3
	for i, name := range []string{"a", "b", "c"} {
		w.add(quorumMember(name), fmt.Sprint("old-", i))
	}
	w.countQuorum(3, 3)
	expect(t, w, "evict a-0")
	w.remove("a-0")
	w.countQuorum(2, 2)
	return w
}

func TestAMemberUnderANewNameMakesItsQuorumWhole(t *testing.T) {
	w := quorumThatLostAMember(t)
	expect(t, w)

	w.add(quorumMember("d"), "new-0")
	w.countQuorum(3, 3)

	assert.Equal(t, 1, expect(t, w, "evict b-0").Drained)
}

func TestNoWaitTakesASecondMemberFromAQuorum(t *testing.T) {
	for name, replaced := range map[string]bool{"its replacement is not Ready": true, "it has none": false} {
		t.Run(name, func(t *testing.T) {
			w := quorumThatLostAMember(t)
			if replaced {
				w.add(quorumMember("d"), "new-0")
				w.editPod("d-0", unready)
			}
			expect(t, w)
			w.pass(time.Hour)
			expect(t, w)

			w.memory = NewMemory()
			assert.Contains(t, says(expect(t, w)), "PodDisruptionBudget shop/quorum can spare no more: 2 of 3 pods are Ready")
		})
	}
}

func TestPodsThatNeverRestartAreReleasedOneAtATime(t *testing.T) {
	w := newWorld(1, 1)
	w.add(app{name: "store", kind: "Store"}.with(runsOnce), "old-0", "old-0", "old-0")
	assert.Contains(t, says(expect(t, w)), "a pod of Store shop/store may never end")
	assert.Equal(t, report.WillStop, w.preview().Outcome(false))

	w.roll.EvictHeldPods = []string{"shop/store"}
	expect(t, w, "evict store-0")
	w.remove("store-0")
	w.pass(time.Hour)
	expect(t, w)

	w.editPod(w.spawn(w.apps["store"]), on("new-0"))
	expect(t, w, "evict store-1")
}

func TestAHeldPodThatEndsByItselfNeedsNoReplacement(t *testing.T) {
	w := newWorld(1, 1)
	w.add(app{name: "task", kind: "Task"}.with(runsOnce), "old-0", "new-0")
	expect(t, w)

	w.remove("task-0")

	assert.True(t, expect(t, w).Done)
}

func TestPodsOfAnOwnerThatFinishesAreReleasedTogether(t *testing.T) {
	w := newWorld(1, 1)
	w.roll.EvictHeldPods = []string{"shop/train"}
	w.add(app{name: "train", kind: "PyTorchJob"}.with(runsOnce), "old-0", "old-0")

	expect(t, w, "evict train-0", "evict train-1")
}

func TestPodsThatADeploymentControlsDirectlyAreNotItsReplicas(t *testing.T) {
	w := newWorld(1, 1)
	w.add(web, "old-0", "old-0")
	w.add(app{name: "worker", kind: "Worker"}.with(func(p *corev1.Pod) {
		p.OwnerReferences[0].Kind, p.OwnerReferences[0].Name = snapshot.KindDeployment, "web"
	}), "new-0", "new-0")

	expect(t, w, "evict web-0")
}

// addLeaders has each of two leaders own a StatefulSet of one worker.
func (w *world) addLeaders(leadersOn string, workersOn ...string) {
	w.add(db.named("leader"), leadersOn, leadersOn)
	for i, node := range workersOn {
		name, leader := fmt.Sprint("workers", i), w.pods[fmt.Sprint("leader-", i)]
		w.add(db.named(name), node)
		w.publish(&appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: leader.Name, UID: leader.UID, Controller: new(true)}},
		}})
	}
}

func TestWorkersMoveWithinTheFloorOfTheirLeaders(t *testing.T) {
	w := newWorld(1, 1)
	w.addLeaders("new-0", "old-0", "old-0")
	expect(t, w, "evict workers0-0")

	w.replace("workers0-0", ready)
	w.editPod("leader-0", unready)
	assert.Contains(t, says(expect(t, w)), "it belongs with leader-1, and StatefulSet shop/leader can spare no more")

	w.editPod("leader-0", ready)
	expect(t, w, "evict workers1-0")
}

func TestATurnWaitsForAWorkloadWhosePodSomebodyElseDeleted(t *testing.T) {
	w := newWorld(3, 1)
	w.add(db, "old-0")
	w.add(db.named("other"), "old-1")
	w.add(web, "old-2", "old-2")
	expect(t, w, "evict db-0")

	w.replace("db-0", ready)
	w.remove("web-0")
	assert.Contains(t, says(expect(t, w)), "Deployment shop/web: 1 of 2 pods are Ready")

	w.editPod(w.spawn(w.apps["web"]), on("new-0"))
	expect(t, w, "evict other-0")
}

func TestNoRollSucceedsWhileAWorkloadThatLeftByItselfIsShort(t *testing.T) {
	w := newWorld(2, 1)
	w.add(db, "old-0")
	w.add(web, "old-1")
	expect(t, w, "evict db-0")
	w.replace("db-0", ready)
	w.remove("web-0")
	expect(t, w)
	w.pass(time.Hour)

	w.editPod(w.spawn(w.apps["web"]), func(p *corev1.Pod) { on("new-0")(p); unready(p) })

	assert.False(t, expect(t, w).Done)
	assert.Len(t, Unready(w.cluster, w.memory, w.roll, w.now), 1, "that is harm")
}

func TestAPodThatBrokeOnANewNodeBeforeTheDrainCountsAsDown(t *testing.T) {
	w := newWorld(1, 1)
	w.add(web, "old-0", "old-0", "new-0")
	w.editPod("web-2", unready)

	require.Contains(t, says(expect(t, w)), "2 of 3 pods are Ready")
}

func TestAQuorumKeepsItsLastMemberWhileRescuedOnesAreMadeAgain(t *testing.T) {
	w := newWorld(1, 3)
	w.roll.MaxUnavailable = 3
	for i, name := range []string{"a", "b", "c"} {
		w.add(quorumMember(name), fmt.Sprint("new-", i))
	}
	w.editPod("a-0", unready)
	w.editPod("b-0", unready)
	w.countQuorum(1, 3)
	// The members that the roll moved had other owners.
	w.goingBack().roll.Ledger.Best = map[snapshot.Workload]int{{Kind: snapshot.KindBudget, Namespace: "shop", Name: "quorum"}: 3}
	w.roll.RescuesOnly = true // so that no turn records the quorum
	_, moves := w.run()
	require.Subset(t, moves, []string{"evict a-0", "evict b-0"})

	w.remove("a-0")
	w.remove("b-0")
	w.countQuorum(1, 1)
	w.roll.RescuesOnly = false

	assert.Contains(t, says(expect(t, w)), "PodDisruptionBudget shop/quorum can spare no more: 1 of 3 pods are Ready")
}
