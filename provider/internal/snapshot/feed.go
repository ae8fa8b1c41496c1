package snapshot

import (
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// feed is a reflector's store that writes through to a snapshot. That is all
// the cache we need, so an informer would only add a queue and a second index.
type feed struct {
	live *Live
	// held is nil until the first list.
	held   map[string]metav1.Object
	synced chan struct{}
	listed atomic.Int64
	// lastListed is usually a sibling of the next pod, as lists are in order of name.
	lastListed atomic.Pointer[Pod]
}

var _ cache.TransformingStore = (*feed)(nil)

func newFeed(l *Live) *feed { return &feed{live: l, synced: make(chan struct{})} }

func (f *feed) Add(object any) error { return f.Update(object) }

func (f *feed) Update(object any) error {
	o := digest(object)
	// Most changes to a controller are to a status that we do not keep.
	if c, ok := o.(*controller); !ok || !c.sameAs(f.held[Key(o)]) {
		f.held[Key(o)] = o
		f.live.Update(func(c *Cluster) { c.Put(o, time.Now()) })
	}
	return nil
}

func (f *feed) Delete(object any) error {
	name := Key(object.(metav1.Object))
	if o := f.held[name]; o != nil {
		delete(f.held, name)
		f.live.Update(func(c *Cluster) { c.Remove(o) })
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
	f.live.Update(func(c *Cluster) {
		for _, object := range objects {
			o := digest(object)
			f.held[Key(o)] = o
			delete(before, Key(o))
			c.Put(o, changed)
		}
		for _, gone := range before {
			c.Remove(gone)
		}
	})
	return nil
}

func (*feed) Resync() error { return nil }

// Transformer keeps a streamed list small while the reflector gathers it.
func (f *feed) Transformer() cache.TransformFunc {
	return func(object any) (any, error) {
		o := digest(object)
		f.noteListed(o)
		return o, nil
	}
}

// noteListed takes each object of a list, before the snapshot does.
func (f *feed) noteListed(o metav1.Object) {
	if p, ok := o.(*Pod); ok {
		p.shareWith(f.lastListed.Swap(p))
	}
	// A list that fails and starts again, for ever, is no progress for long.
	if f.listed.Add(1) < maxObjects {
		f.live.listed.Add(1)
	}
}

// maxObjects is several times the pods that Kubernetes supports in a cluster.
const maxObjects = 1_000_000
