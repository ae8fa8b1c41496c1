package drainer

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// slowServer takes its time, and carries a request out even if the sender has given up on it.
type slowServer struct {
	*apiServer
	reads, writes time.Duration
}

func (s slowServer) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	answered := make(chan *http.Response, 1)
	go func() {
		time.Sleep(map[bool]time.Duration{true: s.reads, false: s.writes}[r.Method == http.MethodGet])
		response, _ := s.apiServer.RoundTrip(r) // it fails only for what a drain never sends
		answered <- response
	}()
	select {
	case response := <-answered:
		return response, nil
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
}

func TestTheLockIsGivenBackToASlowServer(t *testing.T) {
	for name, server := range map[string]slowServer{
		"a write is under way": {reads: 100 * time.Millisecond, writes: 1500 * time.Millisecond},
		"every answer is slow": {reads: 2500 * time.Millisecond, writes: 1500 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			for held := time.Duration(0); held < 10*time.Second; held += 700 * time.Millisecond {
				synctest.Test(t, func(t *testing.T) {
					server.apiServer = newAPIServer()
					config := &rest.Config{Host: "http://127.0.0.1", Transport: server, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}
					client, err := kubernetes.NewForConfig(config)
					require.NoError(t, err)
					ctx, cancel := context.WithCancel(t.Context())
					defer cancel()

					unlock := New(ctx, client, Caller{}).Lock("workers")
					time.Sleep(held)
					unlock()

					time.Sleep(time.Minute)
					assert.Empty(t, server.objects["leases"], "after %s", held)
				})
			}
		})
	}
}
