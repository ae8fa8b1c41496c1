package drainer

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// These run Drainer.Run on synctest's clock, so a default of 15 minutes passes at once and no delay races another.

const podStart = 20 * time.Second

// world is a cluster whose Deployment web has a pod on each of three old nodes. It is the Outside and the Log too.
type world struct {
	api     *apiServer
	drainer *Drainer
	roll    drain.Roll

	mu        sync.Mutex
	old       []string // instances
	newSize   int
	gates     []gate.Answer
	awsErr    error
	evictedAt []time.Time
	removed   []string
	// onEviction is called with the number of evictions so far.
	onEviction func(int)
}

func inWorld(t *testing.T, newNodes int, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{api: newAPIServer(), onEviction: func(int) {}}
		w.api.evict, w.roll.Owner, w.roll.StallTimeout = w.evict, "owner", 15*time.Minute
		w.api.apply(change{Type: "ADDED"}, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}, Spec: appsv1.DeploymentSpec{Replicas: new(int32(3))}})
		for i := range 3 {
			name := fmt.Sprint("old-", i)
			w.old = append(w.old, "i-"+name)
			w.api.apply(change{Type: "ADDED"}, newNode(name, "old"))
			w.api.apply(change{Type: "ADDED"}, newPod(fmt.Sprint("web-", i), name, corev1.ConditionTrue))
		}
		require.NoError(t, w.Grow(t.Context(), newNodes))
		client, err := kubernetes.NewForConfig(&rest.Config{
			Host: "http://127.0.0.1", Transport: w.api, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"},
		})
		require.NoError(t, err)
		w.drainer = New(t.Context(), client, Caller{Stack: "shop/prod", Origin: "a laptop", ID: "1"})
		test(t, w)
		time.Sleep(time.Minute) // for the pods that are starting
	})
}

func newNode(name, group string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{snapshot.GroupLabel: group}},
		Spec:       corev1.NodeSpec{ProviderID: "aws:///a/i-" + name},
		Status: corev1.NodeStatus{
			Allocatable: corev1.ResourceList{"pods": resource.MustParse("110")},
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

func newPod(name, node string, ready corev1.ConditionStatus) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name, UID: types.UID(name), CreationTimestamp: metav1.Now(),
			Labels:          map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: "5d4f"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: snapshot.KindReplicaSet, Name: "web-5d4f", Controller: new(true)}},
		},
		Spec:   corev1.PodSpec{NodeName: node},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
	}
}

// evict ends a pod, and starts its replacement on the first new node.
func (w *world) evict(name string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.evictedAt = append(w.evictedAt, time.Now())
	w.onEviction(len(w.evictedAt))
	w.api.apply(change{Type: "DELETED"}, newPod(name, "", corev1.ConditionFalse))
	w.api.apply(change{Type: "ADDED"}, newPod(name+"-next", "new-0", corev1.ConditionFalse))
	time.AfterFunc(podStart, func() { w.api.apply(change{Type: "MODIFIED"}, newPod(name+"-next", "new-0", corev1.ConditionTrue)) })
	return http.StatusCreated
}

func (w *world) run(ctx context.Context) error {
	w.roll.Groups, _ = w.Observe(ctx)
	w.roll.Gates = w.AskGates(ctx)
	return w.drainer.Run(ctx, w.roll, w, w)
}

func (w *world) Observe(context.Context) (drain.Groups, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return drain.Groups{
		Old: []snapshot.Group{{Name: "old", Desired: len(w.old), Instances: slices.Clone(w.old)}},
		New: &drain.Successor{Group: snapshot.Group{Name: "new", Desired: w.newSize}, Max: 3},
	}, w.awsErr
}

func (w *world) AskGates(context.Context) []gate.Answer {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.gates
}

func (w *world) Remove(_ context.Context, _ string, instances []string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.old, w.removed = slices.DeleteFunc(w.old, func(other string) bool { return slices.Contains(instances, other) }), append(w.removed, instances...)
	return nil
}

func (w *world) Grow(_ context.Context, size int) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for ; w.newSize < size; w.newSize++ {
		w.api.apply(change{Type: "ADDED"}, newNode(fmt.Sprint("new-", w.newSize), "new"))
	}
	return nil
}

func (*world) Deregister(context.Context, string, string) error { return nil }

func (*world) InfoStatus(string)                 {}
func (*world) Info(string)                       {}
func (*world) Warning(string)                    {}
func (*world) Progress(now func() report.Status) { now() }

func (w *world) goInWaves() {
	w.roll.Course = drain.CourseOnto(&lineage.Waves{Size: 3, Before: 3, Old: 3, Extra: 1, Max: 3})
}

func TestEachPodWaitsForTheLastOnesReplacement(t *testing.T) {
	inWorld(t, 3, func(t *testing.T, w *world) {
		w.roll.MaxUnavailable, w.roll.Settle = 3, time.Minute

		require.NoError(t, w.run(t.Context()))

		require.Len(t, w.evictedAt, 3)
		for i := range 2 {
			assert.InDelta(t, podStart+time.Minute, w.evictedAt[i+1].Sub(w.evictedAt[i]), float64(time.Second))
		}
	})
}

func TestARefusalIsAStallAfterStallTimeout(t *testing.T) {
	inWorld(t, 3, func(t *testing.T, w *world) {
		w.api.evict = func(string) int { return http.StatusForbidden }
		began := time.Now()

		require.ErrorContains(t, w.run(t.Context()), "nothing moved for 15m (0 of 3 nodes drained)")

		assert.InDelta(t, 15*time.Minute, time.Since(began), float64(time.Second))
	})
}

func TestAGateThatFailsStopsTheNextMove(t *testing.T) {
	inWorld(t, 3, func(t *testing.T, w *world) {
		w.gates = []gate.Answer{{Verdict: gate.Pass}}
		w.onEviction = func(int) { w.gates = []gate.Answer{{Gate: "the alarm", Verdict: gate.Fail}} }

		stop := new(report.Stop)
		require.ErrorAs(t, w.run(t.Context()), &stop)

		assert.True(t, stop.Harmful)
		assert.Len(t, w.evictedAt, 1)
	})
}

func TestAnInterruptEndsTheDrainAtOnce(t *testing.T) {
	inWorld(t, 3, func(t *testing.T, w *world) {
		ctx, interrupt := context.WithCancel(t.Context())
		w.onEviction = func(int) { interrupt() }

		require.ErrorContains(t, w.run(ctx), "roll interrupted")

		assert.Less(t, time.Since(w.evictedAt[0]), podStart)
		time.Sleep(time.Hour)
		assert.Len(t, w.evictedAt, 1)
	})
}

func TestWavesEndEachDrainedInstanceButTheLast(t *testing.T) {
	inWorld(t, 1, func(t *testing.T, w *world) {
		w.goInWaves()

		require.NoError(t, w.run(t.Context()))

		assert.Equal(t, []string{"i-old-0", "i-old-1"}, w.removed)
		assert.Equal(t, 3, w.newSize)
	})
}

func TestNothingEndsWithAPodThatTheWatchHasMissed(t *testing.T) {
	for name, newNodes := range map[string]int{"a group": 3, "a wave": 1} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, newNodes, func(t *testing.T, w *world) {
				if newNodes == 1 {
					w.goInWaves()
				}
				w.onEviction = func(int) {
					w.api.apply(change{Type: "ADDED", unwatched: true}, newPod("unseen", "old-0", corev1.ConditionTrue))
				}

				require.ErrorContains(t, w.run(t.Context()), "shop/unseen runs on old-0")

				assert.Empty(t, w.removed)
			})
		})
	}
}

func TestTheLeaseHoldsAFloorBeforeItsPodMoves(t *testing.T) {
	inWorld(t, 3, func(t *testing.T, w *world) {
		ctx, interrupt := context.WithCancel(t.Context())
		w.onEviction = func(int) {
			defer interrupt()
			ledger, err := w.drainer.Ledger(ctx, "owner")
			if assert.NoError(t, err) {
				assert.Equal(t, map[snapshot.Workload]int{{Kind: snapshot.KindDeployment, Namespace: "shop", Name: "web"}: 3}, ledger.Best)
			}
		}

		require.ErrorContains(t, w.run(ctx), "roll interrupted")
	})
}
