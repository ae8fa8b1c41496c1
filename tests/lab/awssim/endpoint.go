package awssim

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
)

// An Endpoint is an address at which one simulator after another can serve, for processes that outlast them.
type Endpoint struct {
	server *httptest.Server
	routes atomic.Pointer[http.ServeMux]
}

// NewEndpoint listens on loopback until Close.
func NewEndpoint() *Endpoint {
	e := &Endpoint{}
	e.routes.Store(http.NewServeMux())
	e.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { e.routes.Load().ServeHTTP(w, r) }))
	return e
}

// URL is the value for AWS_ENDPOINT_URL.
func (e *Endpoint) URL() string { return e.server.URL }

// TokenWebhook is the URL at which the named cluster's API server has tokens checked.
func (e *Endpoint) TokenWebhook(cluster string) string { return e.URL() + "/token-review/" + cluster }

// Close stops listening.
func (e *Endpoint) Close() { _ = e.server.Config.Close() }
