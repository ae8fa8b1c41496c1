package lab

import (
	"log"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// T is the part of *testing.T that the lab uses.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Do lends a T to a program that is not a test. It runs f, then the cleanups, and reports whether all went well.
func Do(f func(T)) (ok bool) {
	t := &standalone{}
	var running sync.WaitGroup
	running.Go(func() { f(t) })
	running.Wait()
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
	return !t.failed.Load()
}

type standalone struct {
	failed   atomic.Bool
	mu       sync.Mutex
	cleanups []func()
}

func (*standalone) Helper() {}

func (*standalone) Logf(format string, args ...any) { log.Printf(format, args...) }

func (t *standalone) Errorf(format string, args ...any) {
	t.failed.Store(true)
	t.Logf(format, args...)
}

func (t *standalone) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	runtime.Goexit()
}

func (t *standalone) Cleanup(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cleanups = append(t.cleanups, f)
}

func must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("lab: %v", err)
	}
}
