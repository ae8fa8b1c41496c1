package gate

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func call(t *testing.T, spec Spec, reach Reach) Reply {
	return Hook{Spec: spec, When: BeforeNode}.Call(t.Context(), reach, Event{Node: "n"})
}

func TestWhatAHooksStatusMeans(t *testing.T) {
	for code, verdict := range map[int]Verdict{200: Pass, 204: Pass, 202: NotYet, 429: NotYet, 503: NotYet, 201: Fail, 304: Fail, 409: Fail, 500: Fail} {
		got := call(t, Spec{URL: serve(t, reply(code, apiStatus("hunter2 "+strings.Repeat("x", 2*maxResponseBytes))))}, Reach{})
		assert.Equal(t, verdict, got.Verdict, code)
		assert.Equal(t, fmt.Sprintf("it answers %d %s", code, http.StatusText(code)), got.Detail)
	}
}

func TestRetryAfter(t *testing.T) {
	inAnHour := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	for header, want := range map[string]time.Duration{"90": 90 * time.Second, inAnHour: time.Hour, "0": time.Second, "": defaultRetry, "-3": defaultRetry} {
		site := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", header)
			w.WriteHeader(http.StatusAccepted)
		})
		assert.InEpsilon(t, want, call(t, Spec{URL: site}, Reach{}).RetryAfter, 0.05, header)
	}
}

func TestAHookFollowsOnlyARedirectThatKeepsItsBody(t *testing.T) {
	var abroad witness
	var body []byte
	other := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ = io.ReadAll(r.Body)
		abroad.ServeHTTP(w, r)
	})
	redirect := func(code int) Reply {
		site := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, other, code) })
		return call(t, Spec{URL: site, Headers: headers{"X-Key": "hunter2"}}, Reach{})
	}

	assert.Equal(t, Fail, redirect(http.StatusFound).Verdict, "as to a sign-in page")
	assert.Nil(t, body)

	assert.Equal(t, Pass, redirect(http.StatusTemporaryRedirect).Verdict)
	assert.JSONEq(t, `{"when": "beforeNode", "cluster": "", "stack": "", "oldGroup": "", "newGroup": "", "direction": "", "node": "n"}`, string(body))
	assert.Equal(t, "application/json", abroad.saw().Get("Content-Type"))
	assert.Empty(t, abroad.saw().Get("X-Key"))
}

func TestAHookThatIsSilentOrOutOfReachGivesNoVerdict(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	silent := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		giveUp()
		<-r.Context().Done()
	})
	assert.Equal(t, Unknown, Hook{Spec: Spec{URL: silent}}.Call(ctx, Reach{}, Event{}).Verdict)

	onCluster := func(code int, message string) Reply {
		reach := Reach{Cluster: http.DefaultClient, ClusterURL: serve(t, reply(code, apiStatus(message)))}
		return call(t, Spec{URL: "/api/v1/namespaces/a/services/b:80/proxy/", Headers: headers{"X-Key": "hunter2"}}, reach)
	}
	assert.Equal(t, Unknown, onCluster(503, "no endpoints available").Verdict)
	assert.Equal(t, Fail, onCluster(404, "not found").Verdict)
	forbidden := onCluster(403, "hunter2 may not")
	assert.Equal(t, Unknown, forbidden.Verdict)
	assert.Contains(t, forbidden.Detail, "needs to `create` services/proxy: [secret] may not")
}
