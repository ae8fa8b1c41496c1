package drainer

import (
	"context"
	"encoding/json"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// slowServer keeps one Lease. It takes its time, and carries a request out even if the sender has given up on it.
type slowServer struct {
	reads, writes time.Duration
	lease         atomic.Pointer[object]
}

func (s *slowServer) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	answered := make(chan *http.Response, 1)
	go func() {
		time.Sleep(map[bool]time.Duration{true: s.reads, false: s.writes}[r.Method == http.MethodGet])
		answered <- s.serve(r)
	}()
	select {
	case response := <-answered:
		return response, nil
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
}

func (s *slowServer) serve(r *http.Request) *http.Response {
	lease := s.lease.Load()
	switch {
	case lease == nil && r.Method != http.MethodPost:
		return answer(http.StatusNotFound, nil)
	case r.Method == http.MethodDelete:
		s.lease.Store(nil)
	case r.Method != http.MethodGet:
		lease = new(object)
		if json.NewDecoder(r.Body).Decode(lease) != nil {
			return answer(http.StatusBadRequest, nil)
		}
		s.lease.Store(lease)
	}
	return answer(http.StatusOK, *lease)
}

func TestTheLockIsGivenBackToASlowServer(t *testing.T) {
	for name, server := range map[string]*slowServer{
		"a write is under way": {reads: 100 * time.Millisecond, writes: 1500 * time.Millisecond},
		"every answer is slow": {reads: 2500 * time.Millisecond, writes: 1500 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			for held := time.Duration(0); held < 10*time.Second; held += 700 * time.Millisecond {
				synctest.Test(t, func(t *testing.T) {
					config := &rest.Config{Host: "http://127.0.0.1", Transport: server, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}
					client, err := kubernetes.NewForConfig(config)
					require.NoError(t, err)
					ctx, cancel := context.WithCancel(t.Context())
					defer cancel()

					unlock := New(ctx, client, Caller{}).Lock("workers")
					time.Sleep(held)
					if held > server.reads+server.writes {
						require.NotNil(t, server.lease.Load())
					}
					unlock()

					time.Sleep(time.Minute)
					assert.Nil(t, server.lease.Swap(nil), "after %s", held)
				})
			}
		})
	}
}
