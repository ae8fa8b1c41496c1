package gate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

func ask(t *testing.T, spec Spec, reach Reach) Answer {
	return AskAll(t.Context(), New([]Spec{spec}, reach))[0]
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func reply(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_, _ = fmt.Fprint(w, body)
	}
}

// witness is a server that answers 200, and keeps the headers of its last request.
type witness struct {
	mu   sync.Mutex
	last http.Header
}

func (s *witness) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = r.Header
}

func (s *witness) saw() http.Header {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last
}

func alarmThat(alarm cloud.Alarm, err error) Reach {
	alarm.Err = err
	return Reach{Alarms: func(_ context.Context, names []string) map[string]cloud.Alarm {
		return map[string]cloud.Alarm{names[0]: alarm}
	}}
}

func TestAnAlarm(t *testing.T) {
	for detail, c := range map[string]struct {
		reach   Reach
		verdict Verdict
		broken  bool
	}{
		"it is OK":                          {alarmThat(cloud.Alarm{State: "OK"}, nil), Pass, false},
		"it is in ALARM: Threshold Crossed": {alarmThat(cloud.Alarm{State: "ALARM", Reason: "Threshold\nCrossed"}, nil), Fail, false},
		"it is in INSUFFICIENT_DATA":        {alarmThat(cloud.Alarm{State: "INSUFFICIENT_DATA"}, nil), Unknown, false},
		"no alarm of that name":             {alarmThat(cloud.Alarm{}, cloud.ErrNotFound), Unknown, true},
		"cloudwatch:DescribeAlarms":         {alarmThat(cloud.Alarm{}, cloud.ErrDenied), Unknown, true},
		"does not answer: Throttling":       {alarmThat(cloud.Alarm{}, errors.New("Throttling")), Unknown, false},
	} {
		answer := ask(t, Spec{Alarm: "api-5xx"}, c.reach)
		assert.Contains(t, answer.Detail, detail)
		assert.Equal(t, Answer{Gate: "drain.gates[0] (alarm api-5xx)", Verdict: c.verdict, Broken: c.broken, Detail: answer.Detail}, answer)
	}
}

func TestAlarmsAreAskedForTogetherAndAnswerInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked [][]string
		reach := Reach{Alarms: func(ctx context.Context, names []string) map[string]cloud.Alarm {
			asked = append(asked, names)
			<-ctx.Done()
			return map[string]cloud.Alarm{"silent": {Err: ctx.Err()}, "quick": {State: "OK"}}
		}}
		began := time.Now()
		answers := AskAll(t.Context(), New([]Spec{{Alarm: "silent"}, {Alarm: "silent"}, {Alarm: "quick"}}, reach))
		assert.Equal(t, Timeout, time.Since(began), "on the bubble's clock")
		assert.Equal(t, [][]string{{"silent", "quick"}}, asked)
		assert.Equal(t, Answer{1, "drain.gates[1] (alarm silent)", Unknown, "CloudWatch does not answer within 10s", false, false}, answers[1])
		assert.Equal(t, Answer{2, "drain.gates[2] (alarm quick)", Pass, "it is OK", false, false}, answers[2])
	})
}

func TestASpecThatWasNeverCheckedIsBroken(t *testing.T) {
	answer := ask(t, Spec{URL: "ftp://a.test"}, Reach{})
	assert.Equal(t, Unknown, answer.Verdict)
	assert.True(t, answer.Broken)
}

func TestASecretGateIsNamedByItsIndexAlone(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	reach := alarmThat(cloud.Alarm{State: "ALARM", Reason: "hunter2 fired"}, nil)
	assert.Equal(t, []Answer{
		{0, "drain.gates[0] (alarm [secret])", Fail, "it is in ALARM", false, false},
		{1, "drain.gates[1] (url [secret])", Unknown, "it does not answer", false, false},
		{2, "drain.gates[2] (query [secret])", Fail, "it returns 1 series", false, false},
	}, AskAll(t.Context(), New([]Spec{
		{Secret: true, Alarm: "hunter2"},
		{Secret: true, URL: closed.URL + "/hunter2"},
		{Secret: true, URL: serve(t, reply(200, vector(`{"__name__":"hunter2"}`))), Query: "hunter2"},
	}, reach)))
}

func TestWhatIsQuotedStaysText(t *testing.T) {
	reason := "a\r\n\x1b[2Jb\u202e<{%fg 1%}>c\xff" + strings.Repeat("é", 1000)
	answer := ask(t, Spec{Alarm: "<{%reset%}>"}, alarmThat(cloud.Alarm{State: "ALARM", Reason: reason}, nil))
	assert.Equal(t, "drain.gates[0] (alarm <{%reset%}>)", answer.Gate)
	assert.Regexp(t, `^it is in ALARM: a \[2Jb <\{%fg 1%\}>c\?é{300,400}\.\.\.$`, answer.Detail)
}
