package snapshot

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/kubernetes"
)

// Live is a snapshot that watches keep current.
type Live struct {
	synced []<-chan struct{}
	// listed counts the objects that lists have brought.
	listed atomic.Int64

	mu          sync.Mutex
	cluster     *Cluster
	subscribers map[chan struct{}]bool
}

// Watch lists a cluster, and follows it until the context ends.
func Watch(ctx context.Context, client kubernetes.Interface, aws LoadBalancing) *Live {
	l := &Live{cluster: NewCluster(), subscribers: map[chan struct{}]bool{}}
	for _, s := range sources() {
		synced := s.follow(ctx, client, l)
		if l.synced = append(l.synced, synced); s.resource == "services" {
			l.synced = append(l.synced, followFronts(ctx, client, aws, l, synced))
		}
	}
	l.synced = append(l.synced, followNodePools(ctx, client, l))
	return l
}

// AwaitSync returns once the snapshot is complete. A large cluster may take its time, but not fall silent for longer than patience.
func (l *Live) AwaitSync(ctx context.Context, patience time.Duration) error {
	heard, heardAt := l.listed.Load(), time.Now()
	for pending := l.synced; len(pending) > 0; {
		select {
		case <-pending[0]:
			pending = pending[1:]
		case <-ctx.Done():
			return fmt.Errorf("reading the cluster's nodes and pods: %w", context.Cause(ctx))
		case <-time.After(min(patience, time.Second) / 4):
			if listed := l.listed.Load(); listed > heard {
				heard, heardAt = listed, time.Now()
			} else if time.Since(heardAt) >= patience {
				return fmt.Errorf("reading the cluster's nodes and pods: nothing came for %s", patience)
			}
		}
	}
	return nil
}

// Subscribe returns a channel that receives after any Update.
func (l *Live) Subscribe() (changed <-chan struct{}, unsubscribe func()) {
	subscriber := make(chan struct{}, 1)
	l.Locked(func(*Cluster) { l.subscribers[subscriber] = true })
	return subscriber, func() { l.Locked(func(*Cluster) { delete(l.subscribers, subscriber) }) }
}

// Locked holds the snapshot still for the length of a call. Its lock also guards what the drains keep beside it.
func (l *Live) Locked(use func(*Cluster)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	use(l.cluster)
}

// Update is Locked for a call that changes something which subscribers decide by.
func (l *Live) Update(change func(*Cluster)) {
	l.Locked(func(c *Cluster) {
		change(c)
		for subscriber := range l.subscribers {
			select {
			case subscriber <- struct{}{}:
			default:
			}
		}
	})
}
