package kube

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// A Request is one call that came through the Front.
type Request struct {
	At, Answered time.Time
	Method, Path string
	Query        url.Values
}

// IsWatch reports whether the request opens a watch.
func (r Request) IsWatch() bool { return r.Query.Get("watch") == "true" }

// IsEviction reports whether the request evicts a pod.
func (r Request) IsEviction() bool { return strings.HasSuffix(r.Path, "/eviction") }

// IsWrite reports whether the request can change the cluster. Dry runs and access reviews cannot.
func (r Request) IsWrite() bool {
	return r.Method != http.MethodGet && !r.Query.Has("dryRun") && !strings.HasSuffix(r.Path, "reviews")
}

// A Fault is what the Front does to the requests that Match.
type Fault struct {
	// Match picks the requests; nil picks all. Calls to it never overlap, so it may keep state.
	Match func(Request) bool
	// Times limits how many requests are hit; zero means all of them.
	Times int
	// Delay holds the request back first.
	Delay time.Duration
	// Before, if set, is called next, and After when the request has been answered.
	Before, After func()
	// Status, if set, is answered in the API server's place, with a Retry-After if that is set.
	Status            int
	RetryAfterSeconds int
}

// Front is the cluster's public endpoint. The lab's own clients bypass it, so it sees only the product.
type Front struct {
	URL string

	server    *httptest.Server
	proxy     *httputil.ReverseProxy
	isExpired func(token string) bool

	mu          sync.Mutex
	requests    []*Request
	faults      []*Fault
	services    map[string]http.Handler // by proxy path
	watches     context.Context
	dropWatches context.CancelFunc
}

// StartFront proxies to the control plane. It turns away expired tokens itself, because the API
// server trusts a token for ten seconds after its last check.
func StartFront(c *ControlPlane, isExpired func(token string) bool) (*Front, error) {
	target, err := url.Parse(c.Config.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(c.Config))
	if err != nil {
		return nil, err
	}
	quiet := log.New(io.Discard, "", 0)
	f := &Front{isExpired: isExpired, services: map[string]http.Handler{}, proxy: &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: transport, ErrorLog: quiet,
	}}
	f.watches, f.dropWatches = context.WithCancel(context.Background())
	f.server = httptest.NewUnstartedServer(http.HandlerFunc(f.serve))
	f.server.Config.ErrorLog = quiet
	f.server.EnableHTTP2 = true
	f.server.TLS = &tls.Config{Certificates: []tls.Certificate{c.certificate}, NextProtos: []string{"h2", "http/1.1"}}
	f.server.StartTLS()
	f.URL = f.server.URL
	return f, nil
}

// Stop closes the endpoint.
func (f *Front) Stop() { _ = f.server.Config.Close() }

// Requests returns every request so far, in order.
func (f *Front) Requests() (requests []Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range f.requests {
		requests = append(requests, *r)
	}
	return requests
}

// Count returns how many requests so far match.
func (f *Front) Count(match func(Request) bool) int {
	return len(slices.DeleteFunc(f.Requests(), func(r Request) bool { return !match(r) }))
}

// Inject applies a fault until heal is called.
func (f *Front) Inject(fault Fault) (heal func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.faults = append(f.faults, &fault)
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.faults = slices.DeleteFunc(f.faults, func(other *Fault) bool { return other == &fault })
	}
}

// DropWatches cuts every watch that is open now.
func (f *Front) DropWatches() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.dropWatches()
	f.watches, f.dropWatches = context.WithCancel(context.Background())
}

func (f *Front) serve(w http.ResponseWriter, r *http.Request) {
	request := Request{At: time.Now(), Method: r.Method, Path: r.URL.Path, Query: r.URL.Query()}
	fault, watches := f.admit(&request)
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		request.Answered = time.Now()
	}()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	if request.IsWatch() {
		defer context.AfterFunc(watches, cancel)()
	}
	select {
	case <-time.After(fault.Delay):
	case <-r.Context().Done():
		return
	}
	if fault.Before != nil {
		fault.Before()
	}
	if fault.After != nil {
		defer fault.After()
	}
	switch {
	case fault.Status != 0:
		refuse(w, r, fault.Status, fault.RetryAfterSeconds)
	case f.isExpired(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")):
		refuse(w, r, http.StatusUnauthorized, 0)
	default:
		f.handlerFor(r.URL.Path).ServeHTTP(w, r.WithContext(ctx))
	}
}

// Route leads a Service's proxy path to a server on loopback.
//
// The API server takes no loopback address for an endpoint, so the last hop is made here. Each
// request goes to the API server first, and on to the server only if it is authenticated and
// authorized there, and the Service is found to lack nothing but an endpoint.
func (f *Front) Route(proxyPath, serverURL string) error {
	target, err := url.Parse(serverURL)
	if err != nil {
		return err
	}
	server := http.StripPrefix(proxyPath, &httputil.ReverseProxy{ErrorLog: f.proxy.ErrorLog, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header.Del("Authorization") // as the API server does
	}})
	f.mu.Lock()
	defer f.mu.Unlock()
	f.services[proxyPath] = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		verdict := httptest.NewRecorder()
		f.proxy.ServeHTTP(verdict, r)
		if verdict.Code == http.StatusServiceUnavailable && strings.Contains(verdict.Body.String(), "no endpoints available") {
			server.ServeHTTP(w, r)
			return
		}
		maps.Copy(w.Header(), verdict.Header())
		w.WriteHeader(verdict.Code)
		_, _ = verdict.Body.WriteTo(w) // It fails only when the client has gone.
	})
	return nil
}

func (f *Front) handlerFor(path string) http.Handler {
	f.mu.Lock()
	defer f.mu.Unlock()
	for proxyPath, service := range f.services {
		if strings.HasPrefix(path+"/", proxyPath+"/") {
			return service
		}
	}
	return f.proxy
}

// admit records the request, and returns its fault and the context that ends today's watches.
func (f *Front) admit(request *Request) (Fault, context.Context) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests = append(f.requests, request)
	for i, fault := range f.faults {
		if fault.Match != nil && !fault.Match(*request) {
			continue
		}
		fault.Times--
		if fault.Times == 0 {
			f.faults = slices.Delete(f.faults, i, i+1)
		}
		return *fault, f.watches
	}
	return Fault{}, f.watches
}

func refuse(w http.ResponseWriter, r *http.Request, code, retryAfter int) {
	status := apierrors.NewGenericServerResponse(code, r.Method, schema.GroupResource{}, "", http.StatusText(code), retryAfter, false).Status()
	status.APIVersion, status.Kind = "v1", "Status"
	w.Header().Set("Content-Type", "application/json")
	if retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(retryAfter))
	}
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(status) // It fails only when the client has gone.
}
