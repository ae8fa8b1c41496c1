package drain

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// source is one kind of object that the snapshot holds.
type source struct {
	group, resource string
	example         runtime.Object
	selector        string
}

var sources = []source{
	{resource: "nodes", example: &corev1.Node{}},
	{resource: "pods", example: &corev1.Pod{}},
	{resource: "services", example: &corev1.Service{}},
	{resource: "persistentvolumeclaims", example: &corev1.PersistentVolumeClaim{}},
	{resource: "persistentvolumes", example: &corev1.PersistentVolume{}},
	{group: appsv1.GroupName, resource: "deployments", example: &appsv1.Deployment{}},
	// A Deployment speaks for its ReplicaSets, which change several times for each pod that moves.
	{group: appsv1.GroupName, resource: "replicasets", example: &appsv1.ReplicaSet{}, selector: "!" + appsv1.DefaultDeploymentUniqueLabelKey},
	{group: appsv1.GroupName, resource: "statefulsets", example: &appsv1.StatefulSet{}},
	{group: policyv1.GroupName, resource: "poddisruptionbudgets", example: &policyv1.PodDisruptionBudget{}},
	{group: storagev1.GroupName, resource: "volumeattachments", example: &storagev1.VolumeAttachment{}},
}

// follow feeds a view until the context ends. The channel closes after the first full list.
func (s source) follow(ctx context.Context, client kubernetes.Interface, v *view) <-chan struct{} {
	api := map[string]rest.Interface{
		corev1.GroupName: client.CoreV1().RESTClient(), appsv1.GroupName: client.AppsV1().RESTClient(),
		policyv1.GroupName: client.PolicyV1().RESTClient(), storagev1.GroupName: client.StorageV1().RESTClient(),
	}[s.group]
	objects := cache.NewFilteredListWatchFromClient(api, s.resource, metav1.NamespaceAll, func(o *metav1.ListOptions) { o.LabelSelector = s.selector })
	f := newFeed(v)
	go cache.NewNamedReflector(s.resource, objects, s.example, f, 0).RunWithContext(ctx)
	return f.synced
}

// feed is a reflector's store that writes through to a view. The snapshot is all
// the cache we need, so an informer would only add a queue and a second index.
type feed struct {
	view *view
	// held is nil until the first list.
	held   map[string]metav1.Object
	synced chan struct{}
}

var _ cache.TransformingStore = (*feed)(nil)

func newFeed(v *view) *feed { return &feed{view: v, synced: make(chan struct{})} }

func (f *feed) Add(object any) error { return f.Update(object) }

func (f *feed) Update(object any) error {
	o := digest(object)
	// Most changes to a controller are to a status that we do not keep.
	if c, ok := o.(*controller); !ok || !c.sameAs(f.held[key(o)]) {
		f.held[key(o)] = o
		f.view.update(func() { f.view.cluster.Put(o, time.Now()) })
	}
	return nil
}

func (f *feed) Delete(object any) error {
	name := key(object.(metav1.Object))
	if o := f.held[name]; o != nil {
		delete(f.held, name)
		f.view.update(func() { f.view.cluster.Remove(o) })
	}
	return nil
}

// Replace takes the first list, and the one after a watch has fallen too far behind.
func (f *feed) Replace(objects []any, _ string) error {
	before, changed := f.held, time.Now()
	if before == nil {
		changed = time.Time{}
		defer close(f.synced)
	}
	f.held = make(map[string]metav1.Object, len(objects))
	f.view.update(func() {
		for _, object := range objects {
			o := digest(object)
			f.held[key(o)] = o
			delete(before, key(o))
			f.view.cluster.Put(o, changed)
		}
		for _, gone := range before {
			f.view.cluster.Remove(gone)
		}
	})
	return nil
}

func (*feed) Resync() error { return nil }

// Transformer keeps a streamed list small while the reflector gathers it.
func (*feed) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return digest(object), nil }
}
