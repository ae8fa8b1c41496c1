package drainer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
)

type object = map[string]any

// apiServer is as much of one as a drain speaks to. It is an http.RoundTripper, because a socket would keep synctest's clock from moving.
type apiServer struct {
	// evict answers an eviction with a status code.
	evict func(pod string) int

	mu      sync.Mutex
	objects map[string]map[string]object
	// history holds every change. An object's resourceVersion is its place in it.
	history []change
	changed chan struct{}
	// leaseAnswer is the status code for every request about a Lease, if set.
	leaseAnswer int
}

type change struct {
	Type     string `json:"type"`
	Object   object `json:"object"`
	resource string
	// unwatched is true for a change that the watches miss.
	unwatched bool
}

func newAPIServer() *apiServer {
	return &apiServer{objects: map[string]map[string]object{"nodes": {}, "pods": {}, "deployments": {}, "leases": {}}, changed: make(chan struct{})}
}

// apply takes a change whose Object is left out, and a typed object for it.
func (s *apiServer) apply(c change, o runtime.Object) {
	kinds, _, _ := scheme.Scheme.ObjectKinds(o)
	c.Object, _ = runtime.DefaultUnstructuredConverter.ToUnstructured(o)
	c.Object["apiVersion"], c.Object["kind"] = kinds[0].ToAPIVersionAndKind()
	c.resource = strings.ToLower(kinds[0].Kind) + "s"
	s.mu.Lock()
	defer s.mu.Unlock()
	s.record(c)
}

func (s *apiServer) record(c change) {
	metadata := c.Object["metadata"].(object)
	s.history = append(s.history, c)
	metadata["resourceVersion"] = strconv.Itoa(len(s.history))
	s.objects[c.resource][metadata["name"].(string)] = c.Object
	if c.Type == "DELETED" {
		delete(s.objects[c.resource], metadata["name"].(string))
	}
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *apiServer) RoundTrip(r *http.Request) (*http.Response, error) {
	path, query := strings.Split(r.URL.Path, "/"), r.URL.Query()
	parent, last := path[len(path)-2], path[len(path)-1]
	switch {
	case query.Has("sendInitialEvents"):
		return answer(http.StatusUnprocessableEntity, object{}), nil // which has a reflector list first
	case query.Has("watch"):
		return s.watch(r, last), nil
	case parent == "leases", last == "leases" && r.Method != http.MethodGet:
		return s.serveLease(r, last)
	case r.Method == http.MethodGet:
		return s.list(last), nil
	case r.Method == http.MethodPatch && parent == "nodes":
		return s.patchNode(last, r.Body)
	case last == "eviction":
		return answer(s.evict(parent), object{}), nil
	case last == "events":
		return answer(http.StatusCreated, object{}), nil
	}
	return nil, fmt.Errorf("unexpected %s %s", r.Method, r.URL)
}

func answer(code int, body object) *http.Response {
	text, _ := json.Marshal(body)
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(text))}
}

func (s *apiServer) list(resource string) *http.Response {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := object{"metadata": object{"resourceVersion": strconv.Itoa(len(s.history))}, "items": slices.Collect(maps.Values(s.objects[resource]))}
	for kind := range scheme.Scheme.AllKnownTypes() {
		plural := strings.ToLower(strings.TrimSuffix(kind.Kind, "List")) + "s"
		plural = strings.Replace(plural, "sss", "sses", 1)
		if strings.HasSuffix(kind.Kind, "List") && kind.Version == "v1" && plural == resource {
			list["apiVersion"], list["kind"] = kind.ToAPIVersionAndKind()
		}
	}
	return answer(http.StatusOK, list)
}

func (s *apiServer) watch(r *http.Request, resource string) *http.Response {
	seen, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	reader, writer := io.Pipe()
	go func() {
		defer writer.Close()
		for {
			s.mu.Lock()
			news, changed := s.history[seen:], s.changed
			s.mu.Unlock()
			for _, c := range news {
				if c.resource == resource && !c.unwatched {
					_ = json.NewEncoder(writer).Encode(c) // it fails once the client has gone
				}
			}
			seen += len(news)
			select {
			case <-changed:
			case <-r.Context().Done():
				return
			}
		}
	}()
	response := answer(http.StatusOK, nil)
	response.Body = reader
	return response
}

func (s *apiServer) patchNode(name string, body io.Reader) (*http.Response, error) {
	var patch object
	if err := json.NewDecoder(body).Decode(&patch); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	node, err := strategicpatch.StrategicMergeMapPatch(runtime.DeepCopyJSON(s.objects["nodes"][name]), patch, newNode("", ""))
	if err != nil {
		return nil, err
	}
	s.record(change{Type: "MODIFIED", Object: node, resource: "nodes"})
	return answer(http.StatusOK, node), nil
}

// serveLease merges the annotations of a patch, as it is when several managers apply theirs, and checks the version of an update.
func (s *apiServer) serveLease(r *http.Request, name string) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leaseAnswer != 0 {
		return answer(s.leaseAnswer, object{}), nil
	}
	sent := object{}
	if r.Method != http.MethodGet && r.Method != http.MethodDelete {
		if err := json.NewDecoder(r.Body).Decode(&sent); err != nil {
			return nil, err
		}
		name = sent["metadata"].(object)["name"].(string)
	}
	lease := s.objects["leases"][name]
	switch {
	case r.Method == http.MethodPatch && lease != nil:
		annotations := maps.Clone(lease["metadata"].(object)["annotations"].(object))
		maps.Copy(annotations, sent["metadata"].(object)["annotations"].(object))
		sent["metadata"].(object)["annotations"] = annotations
	case r.Method == http.MethodPost && lease != nil,
		r.Method == http.MethodPut && lease != nil && lease["metadata"].(object)["resourceVersion"] != sent["metadata"].(object)["resourceVersion"]:
		return answer(http.StatusConflict, object{}), nil
	case r.Method == http.MethodPatch, r.Method == http.MethodPost:
	case lease == nil:
		return answer(http.StatusNotFound, object{}), nil
	case r.Method == http.MethodDelete:
		delete(s.objects["leases"], name)
		fallthrough
	case r.Method == http.MethodGet:
		return answer(http.StatusOK, lease), nil
	}
	s.record(change{Type: "MODIFIED", Object: sent, resource: "leases"})
	return answer(http.StatusOK, sent), nil
}

func (s *apiServer) refuseLeases(code int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leaseAnswer = code
}
