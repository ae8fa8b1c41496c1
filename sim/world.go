package sim

import (
	"context"
	"fmt"
	"hash/fnv"
	"sync"
	"time"
)

// A World is one AWS account with one cluster, and the stacks that deploy to it. It must live in a synctest bubble.
//
// One lock guards all of it, and is never held across a wait. Exported methods take the lock, and the others expect it.
type World struct {
	seed  uint64
	began time.Time
	ctx   context.Context
	end   context.CancelFunc

	mu sync.Mutex
	// serial makes names, and keeps any two events from sharing an instant.
	serial, events int
	// reconcileAt holds the times at which the controllers are due to look.
	reconcileAt map[time.Time]bool
	timeline    []entry

	cluster
	account
	hookServer
	stacks []*Stack
	judge  judge
}

func newWorld(ctx context.Context, seed uint64) *World {
	w := &World{seed: seed, began: time.Now(), reconcileAt: map[time.Time]bool{}}
	w.ctx, w.end = context.WithCancel(ctx)
	w.judge.World = w
	w.startCluster()
	return w
}

// close ends every process, and lets their goroutines run out.
func (w *World) close() {
	w.end()
	time.Sleep(24 * time.Hour)
}

// do makes one event happen, and has the judge look at what it leaves.
func (w *World) do(event func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	event()
	w.judge.look()
}

// read is do for a call that changes nothing which the judge looks at.
func (w *World) read(look func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	look()
}

// after has an event happen later.
func (w *World) after(delay time.Duration, event func()) {
	w.events++
	time.AfterFunc(delay+time.Duration(w.events%1000), func() {
		if w.ctx.Err() == nil {
			w.do(event)
		}
	})
}

// stir has the controllers look at a change.
func (w *World) stir() {
	w.wakeAt(time.Now().Truncate(controllerDelay).Add(controllerDelay))
}

// due reports whether a time has come. If not, the controllers look again then.
func (w *World) due(t time.Time) bool {
	if time.Now().Before(t) {
		w.wakeAt(t)
		return false
	}
	return true
}

func (w *World) wakeAt(t time.Time) {
	if !w.reconcileAt[t] {
		w.reconcileAt[t] = true
		w.after(time.Until(t), func() {
			delete(w.reconcileAt, t)
			w.reconcile()
		})
	}
}

// reconcile is one pass of every controller, in AWS and in the cluster.
func (w *World) reconcile() {
	for _, g := range w.groups {
		w.reconcileGroup(g)
	}
	w.reconcileNodes()
	for _, wl := range w.workloads {
		w.reconcileWorkload(wl)
	}
	w.schedule()
	for _, b := range w.budgets {
		w.reconcileBudget(b)
	}
	for _, b := range w.balancers {
		w.reconcileBalancer(b)
	}
	w.autoscale()
}

// await returns once a condition holds, and reports whether it did in time. It looks as often as the AWS provider does.
func (w *World) await(ctx context.Context, patience time.Duration, condition func() bool) (held bool) {
	for deadline := time.Now().Add(patience); ; {
		if w.read(func() { held = condition() }); held || time.Now().After(deadline) || !sleep(ctx, 10*time.Second) {
			return held
		}
	}
}

// sleep reports whether it has slept to the end.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// chance is a number that only the seed and a subject decide. The order in which goroutines ask has no bearing on it.
func (w *World) chance(subject string, salt int64) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(subject))
	x := h.Sum64() ^ w.seed*0x9e3779b97f4a7c15 ^ uint64(salt)*0xbf58476d1ce4e5b9
	x = (x ^ x>>31) * 0x94d049bb133111eb
	return x ^ x>>29
}

// takes is how long something takes this time.
func (w *World) takes(s span, subject string) time.Duration {
	return s.least + time.Duration(w.chance(subject, int64(time.Since(w.began)))%uint64(s.most-s.least+1))
}

func (w *World) name(stem string) string {
	w.serial++
	return fmt.Sprint(stem, w.serial)
}

func filter[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func count[T any](items []T, counts func(T) bool) (n int) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}

// without returns a new slice, since a caller may be ranging over the old one.
func without[T comparable](items []T, item T) []T {
	return filter(items, func(other T) bool { return other != item })
}

// must is for what only a fault of the simulation's own can cause.
func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}
