package drain

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

func TestSurgeStartsAsManyAsMaxSurgeAllows(t *testing.T) {
	w := newWorld(1, 1)
	w.surgeAll()
	w.add(app{name: "web", kind: snapshot.KindDeployment, maxSurge: 2}.budget(4), "old-0", "old-0", "old-0", "old-0")
	expect(t, w, "surge web-0", "surge web-1")

	w.editPod(w.spawn(w.apps["web"]), func(p *corev1.Pod) { p.Spec.NodeName = "new-0"; ready(p) })

	expect(t, w, "evict web-0", "surge web-2")
}

func TestSurgeStartsNoMoreThanTheNewNodesHaveRoomFor(t *testing.T) {
	w := newWorld(3, 1)
	w.surgeAll()
	w.roll.MaxUnavailable = 3
	w.add(app{name: "web", kind: snapshot.KindDeployment, maxSurge: 3}.with(cpu("2")), "old-0", "old-1", "old-2")

	expect(t, w, "surge web-0", "surge web-1")
}

func TestOnlyAnAntiAffinityToItsOwnPodsKeepsAWorkloadFromSurging(t *testing.T) {
	for avoided, move := range map[string]string{"web": "evict web-0", "batch": "surge web-0"} {
		w := newTopology(1, 1)
		w.surgeAll()
		w.add(web.with(avoids(avoided, byZone)), "old-0")

		expect(t, w, move)
	}
}

func (w *world) publishQuota(hard, used string, scopes ...corev1.ResourceQuotaScope) {
	w.publish(&corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "all"}, Spec: corev1.ResourceQuotaSpec{Scopes: scopes},
		Status: corev1.ResourceQuotaStatus{
			Hard: corev1.ResourceList{"requests.cpu": resource.MustParse(hard)}, Used: corev1.ResourceList{"requests.cpu": resource.MustParse(used)},
		},
	})
}

func surgingWorld() *world {
	w := newWorld(1, 1)
	w.surgeAll()
	w.add(app{name: "web", kind: snapshot.KindDeployment, maxSurge: 2}.with(cpu("1")), "old-0", "old-0")
	return w
}

func TestASurgeKeepsWithinItsQuota(t *testing.T) {
	for hard, moves := range map[string][]string{"4": {"surge web-0", "surge web-1"}, "3": {"surge web-0"}, "2": {"evict web-0"}, "1": nil} {
		w := surgingWorld()
		w.publishQuota(hard, "2")

		expect(t, w, moves...)
	}
	w := surgingWorld()
	w.publishQuota("0", "0", corev1.ResourceQuotaScopePriorityClass)
	expect(t, w, "surge web-0", "surge web-1")
}

func TestASurgedPodGivesWayOnlyToAQuotaThatItFills(t *testing.T) {
	for used, moves := range map[string][]string{"1": nil, "2": {"evict web-0"}, "3": nil} {
		w := surgingWorld()
		expect(t, w, "surge web-0", "surge web-1")
		w.publishQuota("2", used)
		w.publish(&appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}, Spec: appsv1.DeploymentSpec{Replicas: new(int32(2))},
			Status: appsv1.DeploymentStatus{Conditions: []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Message: "forbidden"}}},
		})

		require.Contains(t, strings.Join(report.Summarize(expect(t, w, moves...).Blockers), "\n"), "no replacement can be made: forbidden", used)
	}
}

// The quota controller takes a pod off the status some time after its end, and under load that can be long.
func TestAQuotaThatStillCountsAnEndedPodMakesNoGap(t *testing.T) {
	w := surgingWorld()
	w.publishQuota("3", "2")
	expect(t, w, "surge web-0")
	w.editPod(w.spawn(w.apps["web"]), func(p *corev1.Pod) { p.Spec.NodeName = "new-0"; ready(p) })
	w.publishQuota("3", "3")
	expect(t, w, "evict web-0")
	w.remove("web-0")

	w.now = w.now.Add(10 * time.Minute)
	expect(t, w)

	w.publishQuota("3", "2")
	expect(t, w, "surge web-1")
}

func TestASurgeWaitsForTheQuotaOfAnotherWorkloadsEndingPod(t *testing.T) {
	w := surgingWorld()
	w.add(web.named("batch").with(cpu("1")), "new-0")
	w.editPod("batch-0", func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{Time: w.now} })
	w.publishQuota("3", "3")

	expect(t, w)
}

func TestForceGetsPastASurgeThatIsRefused(t *testing.T) {
	w := newWorld(1, 1)
	w.surgeAll()
	w.roll.Force, w.outage = true, errors.New("a policy says no")
	w.add(web, "old-0")
	require.True(t, w.stall(expect(t, w, "probe web-0")))

	w.outage = nil

	expect(t, w, "delete web-0")
}

func TestASurgedPodCountsAgainstMaxSurgeUntilItsEvictionIsAccepted(t *testing.T) {
	w := newWorld(1, 1)
	w.surgeAll()
	w.add(web, "old-0", "old-0")
	expect(t, w, "surge web-0")
	w.editPod(w.spawn(w.apps["web"]), on("new-0"))
	w.outage = errors.New("the API server is busy")

	expect(t, w, "probe web-0")
}

func TestWhatSurgesByDefault(t *testing.T) {
	for name, c := range map[string]struct {
		app   app
		pods  int
		first string
	}{
		"a single replica":              {web, 1, "surge web-0"},
		"one under a budget":            {web.budget(1), 1, "surge web-0"},
		"a budget that can spare none":  {web.budget(3), 3, "surge web-0"},
		"not where a pod can be spared": {web.budget(2), 3, "evict web-0"},
		"not a StatefulSet":             {db, 1, "evict db-0"},
	} {
		w := newWorld(1, 1)
		w.roll.NoSurge = false
		w.add(c.app, slices.Repeat([]string{"old-0"}, c.pods)...)

		_, moves := w.run()

		assert.Equal(t, []string{c.first}, moves, name)
	}
}

func TestTheLastPodSurgesWhereAStepIsAllOfThem(t *testing.T) {
	w := newWorld(1, 1)
	w.roll.NoSurge = false
	w.add(web.inSteps(2), "old-0", "old-0")

	expect(t, w, "evict web-0")
}

func TestASurgeThatOnlyALeaderCanEndSaysHowToMove(t *testing.T) {
	w := newWorld(1, 1)
	w.roll.NoSurge = false
	w.add(web, "old-0")
	expect(t, w, "surge web-0")
	w.editPod(w.spawn(w.apps["web"]), func(p *corev1.Pod) { on("new-0")(p); unready(p) })

	assert.Contains(t, report.List("", expect(t, w).Blockers), "give the Deployment `strategy: Recreate`, and it moves with a gap")
}

func TestPreviewNamesEveryWorkloadWithAGap(t *testing.T) {
	w := newWorld(1, 1)
	w.roll.NoSurge = false
	w.add(web, "old-0")
	for i := range 15 {
		w.add(db.named(fmt.Sprint("db", i)), "old-0")
	}

	warning := w.preview().PreviewWarnings(false, false)[0]

	assert.Equal(t, 15, strings.Count(warning, "\n  StatefulSet shop/db"))
	assert.NotContains(t, warning, "shop/web")
}
