package snapshot

import (
	"maps"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAFreshListShowsWhatTheWatchMissed(t *testing.T) {
	pod := func(name string) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Spec: corev1.PodSpec{NodeName: "old-0"},
			Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		}
	}
	v := &Live{cluster: NewCluster()}
	f := newFeed(v)
	require.NoError(t, f.Replace([]any{pod("web-0"), pod("web-1")}, ""))
	<-f.synced
	require.NoError(t, f.Add(pod("web-2")))

	require.NoError(t, f.Replace([]any{pod("web-1"), pod("web-3")}, ""))

	assert.Equal(t, []string{"shop/web-1", "shop/web-3"}, slices.Sorted(maps.Keys(v.cluster.Pods)))
	assert.Equal(t, 2, v.cluster.byName["old-0"].Movable)
	assert.Zero(t, v.cluster.Pods["shop/web-1"].ReadySince, "it was Ready before we looked")
	assert.NotZero(t, v.cluster.Pods["shop/web-3"].ReadySince, "it must settle from now")
}

func TestAControllerWakesTheLoopOnlyForWhatMatters(t *testing.T) {
	changed := make(chan struct{}, 1)
	f := newFeed(&Live{cluster: NewCluster(), subscribers: map[chan struct{}]bool{changed: true}})
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	require.NoError(t, f.Replace([]any{deployment}, ""))
	<-changed

	deployment.Status.ReadyReplicas++
	require.NoError(t, f.Update(deployment))
	assert.Empty(t, changed)

	deployment.Spec.Replicas = new(int32(5))
	require.NoError(t, f.Update(deployment))
	assert.Len(t, changed, 1)
}

// A workload that counts as watched, and has no controller in the snapshot, is taken to be deleted.
func TestAWorkloadIsWatchedOnlyIfItsControllerIs(t *testing.T) {
	for _, c := range []struct {
		apiVersion, kind, name, hash string
		want                         string
		watched                      bool
	}{
		{"apps/v1", "ReplicaSet", "web-5d4f", "5d4f", "Deployment shop/web", true},
		{"apps/v1", "ReplicaSet", "web-5d4f", "", "ReplicaSet shop/web-5d4f", true},
		{"apps/v1", "ReplicaSet", "copied", "5d4f", "ReplicaSet.apps shop/copied", false},
		{"apps/v1", "StatefulSet", "db", "", "StatefulSet shop/db", true},
		{"apps.kruise.io/v1beta1", "StatefulSet", "db", "", "StatefulSet.apps.kruise.io shop/db", false},
		{"v1", "ReplicationController", "old", "", "ReplicationController shop/old", false},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", OwnerReferences: []metav1.OwnerReference{{APIVersion: c.apiVersion, Kind: c.kind, Name: c.name, Controller: new(true)}},
		}}
		if c.hash != "" {
			pod.Labels = map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: c.hash}
		}
		assert.Equal(t, c.want, workloadOf(pod).String())
		assert.Equal(t, c.watched, workloadOf(pod).Watched(), c.want)
	}
}

func TestOnlyASilentClusterIsGivenUpOn(t *testing.T) {
	for gap, answers := range map[time.Duration]bool{5 * time.Second: true, 9 * time.Second: false} {
		synctest.Test(t, func(t *testing.T) {
			live := &Live{cluster: NewCluster()}
			f := newFeed(live)
			live.synced = append(live.synced, f.synced)
			go func() {
				for range 10 {
					time.Sleep(gap)
					_, _ = f.Transformer()(&corev1.Node{})
				}
				_ = f.Replace(nil, "")
			}()

			assert.Equal(t, answers, live.AwaitSync(t.Context(), 7*time.Second) == nil)
			<-f.synced
		})
	}
}

func TestListedPodsShareOnlyWhatIsEqual(t *testing.T) {
	list := newFeed(&Live{}).Transformer()
	listed := func(app string) *Pod {
		p, err := list(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}}})
		require.NoError(t, err)
		return p.(*Pod)
	}

	first, sibling, stranger := listed("web"), listed("web"), listed("db")

	assert.Equal(t, reflect.ValueOf(first.Labels).Pointer(), reflect.ValueOf(sibling.Labels).Pointer())
	assert.Equal(t, map[string]string{"app": "db"}, stranger.Labels)
}
