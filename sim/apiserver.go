package sim

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	authv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// apiServer is the cluster's endpoint as one run reaches it. It is an http.RoundTripper, because a socket would stop the clock.
type apiServer struct{ *Run }

// A Request is one that the product sends to the API server.
type Request struct {
	Method, Resource, Namespace, Name, Subresource string

	run         *Run
	query       url.Values
	contentType string
	body        []byte
}

// CutAPI keeps every run from the cluster's endpoint for a time, as a lost VPN does. The cluster itself goes on.
func (w *World) CutAPI(d time.Duration) {
	w.do(func() {
		w.tell("the cluster's endpoint cannot be reached for %s", d)
		w.apiBackAt = time.Now().Add(d)
	})
}

// Refuse has the API server give a function's error, where it has one, in place of its own answer. nil ends that.
func (w *World) Refuse(refusal func(Request) *apierrors.StatusError) {
	w.do(func() { w.refusal = refusal })
}

func (s apiServer) RoundTrip(r *http.Request) (response *http.Response, err error) {
	request := s.parse(r)
	if err := s.exchange(r.Context(), request, func() { response = s.world.serve(r, request) }); err != nil {
		return nil, err
	}
	response.Request = r
	return response, nil
}

// exchange has a request arrive after a while. One that has been sent does, whatever becomes of its sender.
func (s apiServer) exchange(ctx context.Context, r Request, serve func()) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	time.Sleep(s.world.takes(apiLatency, r.Method+r.Resource+r.Name))
	if r.changesCluster() {
		s.world.do(serve)
	} else {
		s.world.read(serve)
	}
	return ctx.Err()
}

// connect tells the trace what a real transport would, by which the product tells a cluster that is out of reach from a slow one.
func (s apiServer) connect(ctx context.Context) error {
	if err := cmp.Or(s.alive.Err(), ctx.Err()); err != nil {
		return err
	}
	trace := cmp.Or(httptrace.ContextClientTrace(ctx), &httptrace.ClientTrace{})
	if trace.GetConn != nil {
		trace.GetConn("")
	}
	var outage time.Duration
	s.world.read(func() { outage = time.Until(s.world.apiBackAt) })
	const dialTimeout = 30 * time.Second
	if outage > 0 && (!sleep(ctx, min(outage, dialTimeout)) || outage > dialTimeout) {
		return cmp.Or[error](context.Cause(ctx), &net.OpError{Op: "dial", Net: "tcp", Err: os.ErrDeadlineExceeded})
	}
	if trace.GotConn != nil {
		trace.GotConn(httptrace.GotConnInfo{})
	}
	return s.alive.Err()
}

// parse reads /api/v1 or /apis/group/version, then [/namespaces/namespace]/resource[/name[/subresource]].
func (s apiServer) parse(r *http.Request) Request {
	request := Request{Method: r.Method, run: s.Run, query: r.URL.Query(), contentType: r.Header.Get("Content-Type")}
	path := strings.Split(r.URL.Path, "/")[1:]
	path = path[min(len(path), map[string]int{"api": 2, "apis": 3}[path[0]]):]
	if len(path) > 2 && path[0] == "namespaces" {
		request.Namespace, path = path[1], path[2:]
	}
	path = append(path, "", "", "")
	request.Resource, request.Name, request.Subresource = path[0], path[1], path[2]
	if r.Body != nil {
		request.body = must(io.ReadAll(r.Body))
	}
	return request
}

// changesCluster is false for the writes that only record something.
func (r Request) changesCluster() bool {
	return r.Method != http.MethodGet && !r.query.Has("dryRun") && !slices.Contains([]string{"leases", "events", "selfsubjectaccessreviews"}, r.Resource)
}

func (w *World) refuse(r Request) *apierrors.StatusError {
	if w.refusal == nil {
		return nil
	}
	return w.refusal(r)
}

func (w *World) serve(r *http.Request, request Request) *http.Response {
	if err := w.refuse(request); err != nil {
		return failure(err)
	}
	if request.changesCluster() {
		request.run.wrote()
	}
	t := w.table(request.Resource)
	switch {
	case request.Resource == "selfsubjectaccessreviews":
		allowed := &authv1.SelfSubjectAccessReview{Status: authv1.SubjectAccessReviewStatus{Allowed: true}}
		return success(authv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"), allowed)
	case strings.HasPrefix(r.URL.Path, "/apis/elbv2.k8s.aws/") && len(w.balancers) > 0:
		return answer(http.StatusOK, runtime.ContentTypeJSON, io.NopCloser(bytes.NewReader(w.bindings())))
	case request.Resource == "nodepools" && w.hasNodePool:
		return answer(http.StatusOK, runtime.ContentTypeJSON, io.NopCloser(strings.NewReader(nodePools)))
	case request.Subresource == "proxy":
		return w.serveHook(request)
	case t == nil:
		return failure(notFound(request))
	case request.Resource == "events":
		return success(t.kind, &corev1.Event{})
	case request.query.Has("watch") && !request.query.Has("sendInitialEvents"):
		return failure(apierrors.NewResourceExpired("too old resource version"))
	case request.query.Has("watch"):
		return answer(http.StatusOK, runtime.ContentTypeProtobuf+";stream=watch", w.watch(r.Context(), t, request.selects()))
	case request.Method == http.MethodGet && request.Name == "":
		return w.list(t, request)
	}
	o, err := w.serveObject(t, request)
	if err != nil {
		return failure(err)
	}
	return success(t.kind, o)
}

func (w *World) list(t *table, request Request) *http.Response {
	kind := t.kind.GroupVersion().WithKind(t.kind.Kind + "List")
	list := must(scheme.Scheme.New(kind))
	var items []runtime.Object
	for _, o := range t.selected(request.selects()) {
		items = append(items, o)
	}
	must(list, meta.SetList(list, items))
	list.(metav1.ListInterface).SetResourceVersion(strconv.Itoa(w.version))
	return success(kind, list.(message))
}

func (r Request) selects() func(object) bool {
	byLabel, byField := must(labels.Parse(r.query.Get("labelSelector"))), must(fields.ParseSelector(r.query.Get("fieldSelector")))
	hasFields := func(o object) bool {
		has := fields.Set{"metadata.name": o.GetName()}
		if p, ok := o.(*corev1.Pod); ok {
			has["spec.nodeName"] = p.Spec.NodeName
		}
		return byField.Matches(has)
	}
	return func(o object) bool {
		inScope := r.Namespace == "" || r.Namespace == o.GetNamespace()
		return inScope && byLabel.Matches(labels.Set(o.GetLabels())) && (byField.Empty() || hasFields(o))
	}
}

func notFound(r Request) *apierrors.StatusError {
	return apierrors.NewNotFound(schema.GroupResource{Resource: r.Resource}, r.Name)
}

func conflict(r Request) *apierrors.StatusError {
	return apierrors.NewConflict(schema.GroupResource{Resource: r.Resource}, r.Name, errors.New("the object has been modified"))
}

func success(kind schema.GroupVersionKind, o message) *http.Response {
	return answer(http.StatusOK, runtime.ContentTypeProtobuf, io.NopCloser(bytes.NewReader(encode(kind, o))))
}

func failure(err *apierrors.StatusError) *http.Response {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	response := answer(int(status.Code), runtime.ContentTypeJSON, io.NopCloser(bytes.NewReader(must(json.Marshal(status)))))
	if status.Details != nil && status.Details.RetryAfterSeconds > 0 {
		response.Header.Set("Retry-After", strconv.Itoa(int(status.Details.RetryAfterSeconds)))
	}
	return response
}

func answer(code int, contentType string, body io.ReadCloser) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {contentType}}, Body: body}
}
