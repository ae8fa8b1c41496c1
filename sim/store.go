package sim

import (
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
)

type object interface {
	metav1.Object
	message
}

type message interface {
	runtime.Object
	Marshal() ([]byte, error)
}

// A table is the objects of one resource, and their watches.
type table struct {
	kind     schema.GroupVersionKind
	objects  map[string]object
	watchers []*watcher
}

// builtIn finds each of Kubernetes' own kinds by its resource's name, and that name by its Go type.
var builtIn = sync.OnceValues(func() (map[string]schema.GroupVersionKind, map[reflect.Type]string) {
	kinds, resources := map[string]schema.GroupVersionKind{}, map[reflect.Type]string{}
	for kind, goType := range scheme.Scheme.AllKnownTypes() {
		if kind.Version == "v1" && kind.Group != "events.k8s.io" && scheme.Scheme.Recognizes(kind.GroupVersion().WithKind(kind.Kind+"List")) {
			resource, _ := meta.UnsafeGuessKindToResource(kind)
			kinds[resource.Resource], resources[goType] = kind, resource.Resource
		}
	}
	return kinds, resources
})

// table is nil for a resource that the cluster does not have.
func (w *World) table(resource string) *table {
	kinds, _ := builtIn()
	if kind, known := kinds[resource]; known && w.tables[resource] == nil {
		w.tables[resource] = &table{kind: kind, objects: map[string]object{}}
	}
	return w.tables[resource]
}

func (w *World) tableOf(o object) *table {
	_, resources := builtIn()
	return w.table(resources[reflect.TypeOf(o).Elem()])
}

func keyOf(o metav1.Object) string { return o.GetNamespace() + "/" + o.GetName() }

// put stores a new object, or tells of a change to one. The models change objects in place.
func (w *World) put(o object) {
	t, change := w.tableOf(o), watch.Modified
	if t.objects[keyOf(o)] == nil {
		change = watch.Added
		o.SetUID(cmp.Or(o.GetUID(), types.UID("uid-"+strconv.Itoa(w.version))))
		o.SetCreationTimestamp(metav1.Now())
	}
	t.objects[keyOf(o)] = o
	w.publish(t, change, o)
}

func (w *World) remove(o object) {
	if t := w.tableOf(o); t.objects[keyOf(o)] == o {
		delete(t.objects, keyOf(o))
		w.publish(t, watch.Deleted, o)
	}
}

func (w *World) publish(t *table, change watch.EventType, o object) {
	w.version++
	o.SetResourceVersion(strconv.Itoa(w.version))
	for _, watcher := range t.watchers {
		if watcher.wants(o) {
			watcher.send(change, o, w.takes(w.watchLag, t.kind.Kind))
		}
	}
	if t.kind.Kind != "Lease" {
		w.stir()
	}
}

func (t *table) selected(wants func(object) bool) (objects []object) {
	for _, key := range slices.Sorted(maps.Keys(t.objects)) {
		if wants(t.objects[key]) {
			objects = append(objects, t.objects[key])
		}
	}
	return objects
}

func (t *table) blank() object { return must(scheme.Scheme.New(t.kind)).(object) }

// encode gives an object as the API server sends it.
func encode(kind schema.GroupVersionKind, o message) []byte {
	envelope := runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind}, Raw: must(o.Marshal())}
	return append([]byte("k8s\x00"), must(envelope.Marshal())...)
}

// A watcher is the body of a watch's response.
type watcher struct {
	world *World
	table *table
	wants func(object) bool
	ctx   context.Context
	stop  context.CancelFunc

	queue []frame
	// news wakes a reader that has found nothing.
	news chan struct{}
}

type frame struct {
	at   time.Time
	data []byte
}

// watch begins with every object, as a streamed list does.
func (w *World) watch(ctx context.Context, t *table, wants func(object) bool) *watcher {
	watcher := &watcher{world: w, table: t, wants: wants, news: make(chan struct{}, 1)}
	watcher.ctx, watcher.stop = context.WithCancel(ctx)
	for _, o := range t.selected(wants) {
		watcher.send(watch.Added, o, 0)
	}
	bookmark := t.blank()
	bookmark.SetResourceVersion(strconv.Itoa(w.version))
	bookmark.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
	watcher.send(watch.Bookmark, bookmark, 0)
	t.watchers = append(t.watchers, watcher)
	return watcher
}

func (s *watcher) send(change watch.EventType, o object, lag time.Duration) {
	if p, ok := o.(*corev1.Pod); ok && s.world.unwatched[p.Name] {
		return
	}
	event := must((&metav1.WatchEvent{Type: string(change), Object: runtime.RawExtension{Raw: encode(s.table.kind, o)}}).Marshal())
	at := time.Now().Add(lag)
	if n := len(s.queue); n > 0 && lag > 0 {
		at = later(at, s.queue[n-1].at.Add(time.Microsecond))
	}
	s.queue = append(s.queue, frame{at, append(binary.BigEndian.AppendUint32(nil, uint32(len(event))), event...)})
	select {
	case s.news <- struct{}{}:
	default:
	}
}

// Read gives nothing during an outage, so that the watch looks like that of a quiet cluster.
func (s *watcher) Read(into []byte) (n int, err error) {
	for {
		var ready <-chan time.Time
		s.world.read(func() {
			if len(s.queue) == 0 {
				return
			}
			head := &s.queue[0]
			if wait := time.Until(later(head.at, s.world.apiBackAt)); wait > 0 {
				ready = time.After(wait)
				return
			}
			n = copy(into, head.data)
			if head.data = head.data[n:]; len(head.data) == 0 {
				s.queue = s.queue[1:]
			}
		})
		if n > 0 {
			return n, nil
		}
		select {
		case <-ready:
		case <-s.news:
		case <-s.ctx.Done():
			return 0, io.EOF
		}
	}
}

func (s *watcher) Close() error {
	s.stop()
	s.world.read(func() { s.table.watchers = without(s.table.watchers, s) })
	return nil
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
