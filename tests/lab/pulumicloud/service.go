// Package pulumicloud is as much of Pulumi Cloud as the CLI needs to keep one stack there.
//
// It takes whole checkpoints, and offers neither journaling nor secrets of its own.
package pulumicloud

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
)

// The stack belongs to Organization, but a name without one means a stack of User.
const (
	Organization = "acme"
	User         = "me"
)

type object = map[string]any

// checkpoint is both what an update saves and what an export returns.
type checkpoint struct {
	Version    int             `json:"version"`
	Features   []string        `json:"features,omitempty"`
	Deployment json.RawMessage `json:"deployment"`
}

// A Service is the backend of one stack.
type Service struct {
	*httptest.Server

	mu     sync.Mutex
	latest checkpoint
	// exports counts from the start of the last update.
	exports       int
	refuseRereads bool
	otherStacks   []string
}

// Start serves a stack on loopback, until Close.
func Start(project, stack string) *Service {
	s := &Service{latest: checkpoint{Version: 3, Deployment: json.RawMessage("{}")}}
	stacks := "/api/stacks/" + Organization + "/" + project
	path := stacks + "/" + stack
	update := path + "/{kind}/1"

	mux := http.NewServeMux()
	for pattern, body := range map[string]object{
		"GET /api/user":                       {"githubLogin": User, "organizations": []object{{"githubLogin": Organization}}},
		"GET /api/user/organizations/default": {"gitHubLogin": User},
		"GET /api/capabilities":               {},
		"POST " + stacks:                      {},
		"GET " + path:                         {"orgName": Organization, "projectName": project, "stackName": stack},
		"POST " + path + "/{kind}":            {"updateID": "1"},
		"GET " + update:                       {"status": "succeeded"},
		"POST " + update + "/renew_lease":     {"token": "lease"},
		"POST " + update + "/events/batch":    {},
		"POST " + update + "/complete":        {},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, body) })
	}
	mux.HandleFunc("POST "+update, s.startUpdate)
	mux.HandleFunc("PATCH "+update+"/checkpoint", s.save)
	mux.HandleFunc("GET "+path+"/export", s.export)
	mux.HandleFunc("POST "+path+"/import", func(w http.ResponseWriter, r *http.Request) {
		s.save(w, r)
		reply(w, http.StatusOK, object{"updateId": "1"})
	})
	mux.HandleFunc("GET /api/stacks/{owner}/{project}/{stack}", s.otherStack)
	s.Server = httptest.NewServer(mux)
	return s
}

// Deployment returns the stack's state.
func (s *Service) Deployment() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest.Deployment
}

// RefuseRereads lets each update read the state once, as the engine does, and no more.
func (s *Service) RefuseRereads() (heal func()) {
	set := func(refuse bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.refuseRereads, s.exports = refuse, 0
	}
	set(true)
	return func() { set(false) }
}

// OtherStacks returns the paths of any other stacks that were asked for.
func (s *Service) OtherStacks() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.otherStacks)
}

func (s *Service) startUpdate(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.exports = 0
	reply(w, http.StatusOK, object{"version": 1, "token": "lease"})
}

func (s *Service) save(w http.ResponseWriter, r *http.Request) {
	var saved checkpoint
	if err := decode(r, &saved); err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latest = saved
}

func (s *Service) export(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.exports++
	if s.refuseRereads && s.exports > 1 {
		refuse(w, http.StatusForbidden, "the export is refused")
		return
	}
	reply(w, http.StatusOK, s.latest)
}

func (s *Service) otherStack(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.otherStacks = append(s.otherStacks, r.URL.Path)
	refuse(w, http.StatusNotFound, "no such stack")
}

func decode(r *http.Request, into any) (err error) {
	var body io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		if body, err = gzip.NewReader(body); err != nil {
			return err
		}
	}
	return json.NewDecoder(body).Decode(into)
}

func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, object{"code": status, "message": message})
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only when the client has gone.
}
