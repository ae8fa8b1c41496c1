package snapshot

import (
	"context"
	"fmt"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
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
	l.synced = append(l.synced, l.followDaemonSets(ctx, client))
	return l
}

// followDaemonSets can do without them, since the ClusterRole of version 0.1 does not grant it.
func (l *Live) followDaemonSets(ctx context.Context, client kubernetes.Interface) <-chan struct{} {
	daemonSets := source{group: appsv1.GroupName, resource: "daemonsets", example: &appsv1.DaemonSet{}}
	synced := make(chan struct{})
	go func() {
		defer close(synced)
		if daemonSets.forbidden(ctx, client) {
			l.Update(func(c *Cluster) { c.DaemonSetsHidden = true })
			return
		}
		select {
		case <-daemonSets.follow(ctx, client, l):
		case <-ctx.Done():
		}
	}()
	return synced
}

// AwaitSync returns once the snapshot is complete.
func (l *Live) AwaitSync(ctx context.Context) error {
	for _, synced := range l.synced {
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
