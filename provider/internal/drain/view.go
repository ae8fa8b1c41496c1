package drain

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
)

// Permissions lists what a drain with these options does in the cluster.
func Permissions(o Options) []kube.Permission {
	needed := []kube.Permission{{Verb: "patch", Resource: "nodes"}, {Verb: "create", Resource: "pods/eviction"}}
	for _, watched := range [][2]string{
		{"", "nodes"}, {"", "pods"}, {"", "persistentvolumeclaims"}, {"", "persistentvolumes"},
		{"apps", "deployments"}, {"apps", "replicasets"}, {"apps", "statefulsets"},
		{"policy", "poddisruptionbudgets"}, {"storage.k8s.io", "volumeattachments"},
	} {
		for _, verb := range []string{"list", "watch"} {
			needed = append(needed, kube.Permission{Verb: verb, Group: watched[0], Resource: watched[1]})
		}
	}
	if o.Surge {
		needed = append(needed, kube.Permission{Verb: "patch", Resource: "pods"})
	}
	if o.Force {
		needed = append(needed, kube.Permission{Verb: "delete", Resource: "pods"})
	}
	return needed
}

// view is one cluster's snapshot and memory. Every drain of that cluster in this
// process shares it, so they see each other's evictions before the watches do.
type view struct {
	stop   context.CancelFunc
	synced []cache.DoneChecker

	mu       sync.Mutex
	cluster  *Cluster
	memory   *Memory
	watchers map[chan struct{}]bool
}

var views = struct {
	sync.Mutex
	byCluster map[string]*view
}{byCluster: map[string]*view{}}

// watch joins the cluster's view, and returns once that is complete. changed
// receives after any change. The caller must call leave unless there is an error.
func watch(ctx context.Context, client *kube.Client) (v *view, changed chan struct{}, leave func(), err error) {
	changed = make(chan struct{}, 1)
	if v, err = join(client, changed); err != nil {
		return nil, nil, nil, err
	}
	leave = func() {
		views.Lock()
		defer views.Unlock()
		v.update(func() {
			if delete(v.watchers, changed); len(v.watchers) == 0 {
				v.stop()
				delete(views.byCluster, client.ID)
			}
		})
	}
	if !cache.WaitFor(ctx, "", v.synced...) {
		leave()
		return nil, nil, nil, fmt.Errorf("reading the cluster's nodes and pods: %w", context.Cause(ctx))
	}
	return v, changed, leave, nil
}

func join(client *kube.Client, changed chan struct{}) (*view, error) {
	views.Lock()
	defer views.Unlock()
	v := views.byCluster[client.ID]
	if v == nil {
		v = &view{cluster: NewCluster(), memory: NewMemory(), watchers: map[chan struct{}]bool{}}
		if err := v.start(client); err != nil {
			return nil, err
		}
		views.byCluster[client.ID] = v
	}
	v.update(func() { v.watchers[changed] = true })
	return v, nil
}

func (v *view) start(client *kube.Client) error {
	factory := informers.NewSharedInformerFactoryWithOptions(client.Interface, 0,
		informers.WithTransform(func(object any) (any, error) { return digest(object), nil }))
	handler := cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(object any, initial bool) {
			changed := time.Now()
			if initial {
				changed = time.Time{}
			}
			v.update(func() { v.cluster.Put(object, changed) })
		},
		UpdateFunc: func(old, object any) {
			// Most changes to a controller are to a status that we do not keep.
			if c, ok := object.(*controller); !ok || !c.sameAs(old) {
				v.update(func() { v.cluster.Put(object, time.Now()) })
			}
		},
		DeleteFunc: func(object any) {
			if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = missed.Obj
			}
			v.update(func() { v.cluster.Remove(object) })
		},
	}
	core, apps := factory.Core().V1(), factory.Apps().V1()
	for _, informer := range []cache.SharedIndexInformer{
		core.Nodes().Informer(), core.Pods().Informer(),
		core.PersistentVolumeClaims().Informer(), core.PersistentVolumes().Informer(),
		apps.Deployments().Informer(), apps.ReplicaSets().Informer(), apps.StatefulSets().Informer(),
		factory.Policy().V1().PodDisruptionBudgets().Informer(), factory.Storage().V1().VolumeAttachments().Informer(),
	} {
		registration, err := informer.AddEventHandler(handler)
		if err != nil {
			return err
		}
		v.synced = append(v.synced, registration.HasSyncedChecker())
	}
	// The view outlives the drain that started it, if another has joined.
	ctx, stop := context.WithCancel(context.Background())
	v.stop = stop
	factory.Start(ctx.Done())
	return nil
}

// update changes the view, and wakes every drain that shares it.
func (v *view) update(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
	for changed := range v.watchers {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}

// Inspect reads a cluster once, for a caller that only looks.
func Inspect(ctx context.Context, client *kube.Client, look func(*Cluster)) error {
	v, _, leave, err := watch(ctx, client)
	if err != nil {
		return err
	}
	defer leave()
	v.mu.Lock()
	defer v.mu.Unlock()
	look(v.cluster)
	return nil
}
