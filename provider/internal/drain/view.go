package drain

import (
	"context"
	"fmt"
	"sync"

	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
)

// Permissions lists what a drain with these options does in the cluster.
func Permissions(o Options) []kube.Permission {
	needed := []kube.Permission{{Verb: "patch", Resource: "nodes"}, {Verb: "create", Resource: "pods/eviction"}}
	for _, s := range sources {
		for _, verb := range []string{"list", "watch"} {
			needed = append(needed, kube.Permission{Verb: verb, Group: s.group, Resource: s.resource})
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
	synced []<-chan struct{}
	// noDaemonSets is true when they may not be listed. It is set before the view is complete.
	noDaemonSets bool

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
	v = join(client, changed)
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
	for _, synced := range v.synced {
		select {
		case <-synced:
		case <-ctx.Done():
			leave()
			return nil, nil, nil, fmt.Errorf("reading the cluster's nodes and pods: %w", context.Cause(ctx))
		}
	}
	return v, changed, leave, nil
}

func join(client *kube.Client, changed chan struct{}) *view {
	views.Lock()
	defer views.Unlock()
	v := views.byCluster[client.ID]
	if v == nil {
		// The view outlives the drain that started it, if another has joined.
		ctx, stop := context.WithCancel(context.Background())
		v = &view{stop: stop, cluster: NewCluster(), memory: NewMemory(), watchers: map[chan struct{}]bool{}}
		for _, s := range sources {
			v.synced = append(v.synced, s.follow(ctx, client, v))
		}
		v.synced = append(v.synced, v.followDaemonSets(ctx, client))
		views.byCluster[client.ID] = v
	}
	v.update(func() { v.watchers[changed] = true })
	return v
}

func (v *view) followDaemonSets(ctx context.Context, client *kube.Client) <-chan struct{} {
	synced := make(chan struct{})
	go func() {
		defer close(synced)
		if v.noDaemonSets = daemonSetSource.forbidden(ctx, client); v.noDaemonSets {
			return
		}
		select {
		case <-daemonSetSource.follow(ctx, client, v):
		case <-ctx.Done():
		}
	}()
	return synced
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
func Inspect(ctx context.Context, client *kube.Client, groups Groups, look func(*Cluster)) error {
	v, _, leave, err := watch(ctx, client)
	if err != nil {
		return err
	}
	defer leave()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.cluster.Assign(groups)
	look(v.cluster)
	return nil
}
