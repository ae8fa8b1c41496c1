// Package blocking has the locks that may be held across a request or a sleep.
//
// The simulation's clock moves only when every goroutine waits on a channel or a timer.
// One that waited on a sync.Mutex or a sync.Once would stop it for ever.
package blocking

import "sync"

// Mutex is like sync.Mutex. The zero value is unlocked.
type Mutex struct {
	mu sync.Mutex
	// released is nil while nobody holds the lock.
	released chan struct{}
}

// Lock waits until the caller has the lock.
func (m *Mutex) Lock() {
	for {
		m.mu.Lock()
		released := m.released
		if released == nil {
			m.released = make(chan struct{})
			m.mu.Unlock()
			return
		}
		m.mu.Unlock()
		<-released
	}
}

// Unlock gives it up.
func (m *Mutex) Unlock() {
	m.mu.Lock()
	defer m.mu.Unlock()
	close(m.released)
	m.released = nil
}

// Once is like sync.Once.
type Once struct {
	mu   Mutex
	done bool
}

// Do returns when the first caller's function has.
func (o *Once) Do(f func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.done {
		o.done = true
		f()
	}
}

// OnceValues is like sync.OnceValues.
func OnceValues[T any](f func() (T, error)) func() (T, error) {
	var once Once
	var result T
	var err error
	return func() (T, error) {
		once.Do(func() { result, err = f() })
		return result, err
	}
}
