package trial

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// watch counts the instances until the context ends. It looks twice, since one look may see a group before it shrinks and the next after it grows.
func (w *world) watch(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		first, _ := w.groups(ctx) // the next look makes up for one that fails
		second, _ := w.groups(ctx)
		w.mostInstances.Store(max(w.mostInstances.Load(), int64(min(countInstances(first), countInstances(second)))))
		w.endings.note(second)
	}, w.Poll)
}

func countInstances(groups []group) (n int) {
	for _, g := range groups {
		n += len(g.instances)
	}
	return n
}

// endings times how long EKS's lifecycle hook holds the instances of groups that stay.
type endings struct {
	mu    sync.Mutex
	began map[string]time.Time
	most  time.Duration
}

func (e *endings) note(groups []group) {
	e.mu.Lock()
	defer e.mu.Unlock()
	ending := map[string]time.Time{}
	for _, g := range groups {
		for _, id := range g.instances {
			if g.selfManaged || g.deleting || slices.Contains(g.running, id) {
				continue
			}
			began, seen := e.began[id]
			if !seen {
				began = time.Now()
			}
			ending[id], e.most = began, max(e.most, time.Since(began))
		}
	}
	if len(groups) > 0 {
		e.began = ending
	}
}

func (e *endings) longest() time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.most
}

// await returns when the groups are as wanted, and reports whether they came to be so in time.
func (w *world) await(ctx context.Context, limit time.Duration, wanted func(now []group) bool) bool {
	return wait.PollUntilContextTimeout(ctx, w.Poll, limit, true, func(ctx context.Context) (bool, error) {
		now, err := w.groups(ctx)
		return err == nil && len(now) > 0 && wanted(now), nil
	}) == nil
}
