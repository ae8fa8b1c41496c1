package snapshot

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/client-go/kubernetes"
)

// Live is a snapshot that watches keep current.
type Live struct {
	synced []<-chan struct{}

	mu          sync.Mutex
	cluster     *Cluster
	subscribers map[chan struct{}]bool
}

// Watch lists a cluster, and follows it until the context ends.
func Watch(ctx context.Context, client kubernetes.Interface) *Live {
	l := &Live{cluster: NewCluster(), subscribers: map[chan struct{}]bool{}}
	for _, s := range sources() {
		l.synced = append(l.synced, s.follow(ctx, client, l))
	}
	l.synced = append(l.synced,
		l.followIfAllowed(ctx, client, daemonSetSources(), func(c *Cluster) { c.DaemonSetsHidden = true }),
		l.followIfAllowed(ctx, client, attachLimitSources(), func(c *Cluster) { c.CSINodesHidden = true }),
		l.followIfAllowed(ctx, client, webhookSources(), func(c *Cluster) { c.WebhooksHidden = true }),
		l.followIfAllowed(ctx, client, quotaSources(), func(c *Cluster) { c.QuotasHidden = true }))
	return l
}

// followIfAllowed follows all of some sources, or none if RBAC hides one.
func (l *Live) followIfAllowed(ctx context.Context, client kubernetes.Interface, sources []source, hidden func(*Cluster)) <-chan struct{} {
	synced := make(chan struct{})
	go func() {
		if slices.ContainsFunc(sources, func(s source) bool { return s.forbidden(ctx, client) }) {
			l.Update(hidden)
			close(synced)
			return
		}
		var lists []<-chan struct{}
		for _, s := range sources {
			lists = append(lists, s.follow(ctx, client, l))
		}
		if awaitAll(ctx, lists) == nil {
			close(synced)
		}
	}()
	return synced
}

// AwaitSync returns once the snapshot is complete.
func (l *Live) AwaitSync(ctx context.Context) error { return awaitAll(ctx, l.synced) }

func awaitAll(ctx context.Context, lists []<-chan struct{}) error {
	for _, synced := range lists {
		select {
		case <-synced:
		case <-ctx.Done():
			return fmt.Errorf("reading the cluster's nodes and pods: %w", context.Cause(ctx))
		}
	}
	return nil
}

// Subscribe returns a channel that receives after any Update.
func (l *Live) Subscribe() (changed <-chan struct{}, unsubscribe func()) {
	subscriber := make(chan struct{}, 1)
	l.Read(func(*Cluster) { l.subscribers[subscriber] = true })
	return subscriber, func() { l.Read(func(*Cluster) { delete(l.subscribers, subscriber) }) }
}

// Read holds the snapshot still for the length of a call.
func (l *Live) Read(read func(*Cluster)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	read(l.cluster)
}

// Update is Read for a call that changes something which subscribers decide by.
func (l *Live) Update(change func(*Cluster)) {
	l.Read(func(c *Cluster) {
		change(c)
		for subscriber := range l.subscribers {
			select {
			case subscriber <- struct{}{}:
			default:
			}
		}
	})
}
