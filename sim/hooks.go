package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// HookURL is that of the one server which hooks can name. It is a Service, since a socket would stop the clock.
const HookURL = "/api/v1/namespaces/ops/services/hooks:80/proxy/"

// A HookCall is one POST to it.
type HookCall struct {
	When, Cluster, Stack, OldGroup, NewGroup, Direction, Node, InstanceID, Zone, Outcome string
	// Waited is how long ago the same run first made this call.
	Waited time.Duration `json:"-"`
	// Status is what it was answered.
	Status int `json:"-"`

	run   *Run
	group *group
	at    time.Time
}

// hookServer passes every call, until it is given a function for the status.
type hookServer struct {
	hookStatus func(HookCall) int
	hookCalls  []HookCall
}

// Hooks is drain.hooks with one for each of some points.
func Hooks(points ...string) (hooks []any) {
	for _, when := range points {
		hooks = append(hooks, Settings{"when": when, "url": HookURL})
	}
	return hooks
}

// AnswerHooks sets that function, which is called under the lock. A status of 0 is a Service with no Ready pod.
func (w *World) AnswerHooks(status func(HookCall) int) { w.read(func() { w.hookStatus = status }) }

// HookCalls returns those so far.
func (w *World) HookCalls() (calls []HookCall) {
	w.read(func() { calls = slices.Clone(w.hookCalls) })
	return calls
}

func (w *World) serveHook(r Request) *http.Response {
	call := HookCall{Status: http.StatusOK, run: r.run, at: time.Now()}
	must(call, json.Unmarshal(r.body, &call))
	call.group = w.groupNamed(call.OldGroup)
	first := slices.IndexFunc(w.hookCalls, func(c HookCall) bool {
		return c.run == call.run && c.When == call.When && c.OldGroup == call.OldGroup && c.Node == call.Node && c.Direction == call.Direction
	})
	if first >= 0 {
		call.Waited = time.Since(w.hookCalls[first].at)
	}
	if w.hookStatus != nil {
		call.Status = w.hookStatus(call)
	}
	if w.hookCalls = append(w.hookCalls, call); first < 0 || call.Status == http.StatusOK {
		w.note("calls %s %s, and gets %d", call.When, cmp.Or(call.Node, call.Outcome), call.Status)
	}
	if call.Status == 0 {
		return failure(apierrors.NewServiceUnavailable(`no endpoints available for service "hooks:80"`))
	}
	response := answer(call.Status, "text/plain", http.NoBody)
	response.Header.Set("Retry-After", "20")
	return response
}

// hookHasPassed reports whether a run may go past a point, which it may if the component has no hook there.
func (j *judge) hookHasPassed(r *Run, c *Component, when, node string) bool {
	return !c.hasHook(when) || slices.ContainsFunc(j.hookCalls, func(call HookCall) bool {
		return call.run == r && call.When == when && call.Node == node && call.Status == http.StatusOK
	})
}

func (c *Component) hasHook(when string) bool {
	hooks, _ := c.Drain["hooks"].([]any)
	return slices.ContainsFunc(hooks, func(hook any) bool { return hook.(Settings)["when"] == when })
}

// lookAtLastHooks checks that a run has told of the end of each roll that it has told of. Every story with beforeRoll has afterRoll.
func (j *judge) lookAtLastHooks(r *Run) {
	if errors.Is(r.result.Err, errKilled) || j.apiBackAt.After(r.began) {
		return
	}
	open := map[string]bool{}
	for _, call := range filter(j.hookCalls, func(call HookCall) bool { return call.run == r }) {
		if g := call.group; g != nil && settingsOf(g.component).hasHook("afterRoll") {
			open[g.component.Name] = call.When != "afterRoll"
		}
	}
	for name, isOpen := range open {
		if isOpen {
			j.fault(PastHook, "%s has ended, and afterRoll was not called for %s", r, name)
		}
	}
}
