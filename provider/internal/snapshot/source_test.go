package snapshot

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// followPods returns a snapshot once it has had its first list from an API server.
func followPods(t *testing.T, api http.HandlerFunc) *Live {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		api(w, r)
	}))
	t.Cleanup(server.Close)
	client, err := kubernetes.NewForConfig(&rest.Config{Host: server.URL})
	require.NoError(t, err)
	v := &Live{cluster: NewCluster(), subscribers: map[chan struct{}]bool{}}
	<-podSource().follow(t.Context(), client, v)
	return v
}

// The lab's etcd is too old for its API server to stream a list, so only this test takes that path.
func TestAListComesAsAStream(t *testing.T) {
	later := make(chan struct{})
	v := followPods(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "true", r.FormValue("sendInitialEvents"))
		send := func(event, metadata string) {
			_, _ = fmt.Fprintf(w, `{"type": %q, "object": {"apiVersion": "v1", "kind": "Pod", "metadata": {%s}}}`, event, metadata)
			_ = http.NewResponseController(w).Flush()
		}
		send("ADDED", `"namespace": "shop", "name": "first"`)
		send("ADDED", `"namespace": "shop", "name": "second"`)
		send("BOOKMARK", `"resourceVersion": "7", "annotations": {"k8s.io/initial-events-end": "true"}`)
		<-later
		send("DELETED", `"namespace": "shop", "name": "first"`)
		<-r.Context().Done()
	})
	assert.Equal(t, []string{"shop/first", "shop/second"}, slices.Sorted(maps.Keys(v.cluster.Pods)))
	changed, unsubscribe := v.Subscribe()
	defer unsubscribe()

	close(later)
	<-changed

	assert.Equal(t, []string{"shop/second"}, slices.Sorted(maps.Keys(v.cluster.Pods)))
}

// This is the path for an API server that cannot stream a list.
func TestAListComesInPagesAndTheWatchGoesOnFromIt(t *testing.T) {
	watchedFrom := make(chan string, 1)
	v := followPods(t, func(w http.ResponseWriter, r *http.Request) {
		page := corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, ListMeta: metav1.ListMeta{ResourceVersion: "7"}}
		switch {
		case r.FormValue("sendInitialEvents") != "":
			w.WriteHeader(http.StatusUnprocessableEntity)
			return
		case r.FormValue("watch") != "":
			watchedFrom <- r.FormValue("resourceVersion")
			<-r.Context().Done()
			return
		case r.FormValue("continue") == "":
			assert.Equal(t, "limit=500", r.URL.RawQuery, "with a resourceVersion of 0, the server would ignore the limit")
			page.Continue, page.Items = "next", []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "first"}}}
		default:
			page.Items = []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "second"}}}
		}
		assert.NoError(t, json.NewEncoder(w).Encode(page))
	})

	assert.Equal(t, []string{"shop/first", "shop/second"}, slices.Sorted(maps.Keys(v.cluster.Pods)))
	assert.Equal(t, "7", <-watchedFrom)
}
