package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// When is the point in a roll at which a hook is called.
type When string

// The points, in their order.
const (
	BeforeRoll When = "beforeRoll"
	BeforeNode When = "beforeNode"
	AfterNode  When = "afterNode"
	AfterRoll  When = "afterRoll"
)

// NotYet is the verdict of a hook that asks to be called again.
const NotYet Verdict = "not-yet"

// A hook is called again after its Retry-After, or else after defaultRetry, but never sooner than soonestRetry.
const defaultRetry, soonestRetry = 5 * time.Second, time.Second

// Hook is one entry of `drain.hooks`.
type Hook struct {
	Spec
	When When `json:"when"`
	// Timeout is for how long one call may be answered with NotYet.
	Timeout time.Duration `json:"timeout"`
}

// Check is as for a Spec.
func (h Hook) Check() (field string, err error) {
	switch {
	case !slices.Contains([]When{BeforeRoll, BeforeNode, AfterNode, AfterRoll}, h.When):
		return "when", errors.New("must be beforeRoll, beforeNode, afterNode or afterRoll")
	case h.URL == "":
		return "url", errors.New("a hook needs a URL to send its POST to")
	}
	return h.Spec.Check()
}

// Name is like "drain.hooks[0] (beforeNode https://example.com/drain)".
func (h Hook) Name(index int) string {
	subject := h.publicURL()
	if h.Secret {
		subject = masked
	}
	return fmt.Sprintf("drain.hooks[%d] (%s)", index, plain(string(h.When)+" "+subject, maxName))
}

// Event is what a hook is told. Users' code reads it, so it changes only by addition.
type Event struct {
	When    When   `json:"when"`
	Cluster string `json:"cluster"`
	Stack   string `json:"stack"`
	// OldGroup is the one that the roll began with, in either direction.
	OldGroup   string `json:"oldGroup"`
	NewGroup   string `json:"newGroup"`
	Direction  string `json:"direction"`
	Node       string `json:"node,omitempty"`
	InstanceID string `json:"instanceId,omitempty"`
	Zone       string `json:"zone,omitempty"`
	Outcome    string `json:"outcome,omitempty"`
}

// Reply is what a hook has said to one call.
type Reply struct {
	Verdict Verdict
	Detail  string
	// RetryAfter comes with NotYet and Unknown.
	RetryAfter time.Duration
}

// Call tells a hook of an event, and returns within Timeout. The body of its response has no say, and is never quoted.
func (h Hook) Call(ctx context.Context, reach Reach, event Event) Reply {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	event.When = h.When
	body, _ := json.Marshal(event) // of text alone
	response, err := send(ctx, h.Spec, reach, h.url(), body)
	if err != nil {
		return Reply{Unknown, noAnswer("it", err).detail(h.Spec), defaultRetry}
	}
	defer response.Body.Close()
	found := finding{verdict: Fail, says: answers(response)}
	switch response.StatusCode {
	case http.StatusOK, http.StatusNoContent:
		return Reply{Verdict: Pass, Detail: found.says}
	case http.StatusAccepted, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		found.verdict = NotYet
	}
	if refusal, ok := fromAPIServer(h.Spec, response, readRefusal(response)); ok {
		found = refusal
		if response.StatusCode != http.StatusNotFound { // a Service with no Ready pod has not said no
			found.verdict = Unknown
		}
	}
	return Reply{found.verdict, found.detail(h.Spec), max(retryAfter(response), soonestRetry)}
}

// retryAfter reads that header, which holds seconds or a date.
func retryAfter(response *http.Response) time.Duration {
	header := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(header); err == nil {
		return time.Until(at)
	}
	return defaultRetry
}
