package gate

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func vector(labels ...string) string {
	for i := range labels {
		labels[i] = `{"metric":` + labels[i] + `,"value":[1,"1"]}`
	}
	return `{"status":"success","data":{"resultType":"vector","result":[` + strings.Join(labels, ",") + `]}}`
}

func with(field, answer string) string { return strings.TrimSuffix(answer, "}") + "," + field + "}" }

func TestAQuery(t *testing.T) {
	const stranger = "the answer is not that of a Prometheus server: check that `url` is its base URL"
	for _, c := range []struct {
		code    int
		body    string
		verdict Verdict
		detail  string
	}{
		{200, vector(), Pass, "it returns no series"},
		{200, `{"status":"success","data":{"resultType":"matrix","result":null}}`, Pass, "it returns no series"},
		{200, with(`"warnings":["PromQL info: metric might not be a counter"]`, vector()), Pass, "it returns no series"},
		{200, vector(`{"__name__":"ALERTS","a":"1","alertname":"Errors"}`), Fail, `it returns 1 series: ALERTS{alertname="Errors", a="1"}`},
		{200, vector(`{}`, `{"a":"x\ny"}`, `{"a":"<{%bold%}>"}`, `{}`), Fail, `it returns 4 series: {}, {a="x\ny"}, {a="<{%bold%}>"}, and more`},
		{200, `{"data":{"result":[{"values":[],"metric":{}}],"resultType":"matrix"},"status":"success"}`, Fail, "it returns 1 series: {}"},
		{200, with(`"warnings":["a store is down"]`, vector(`{}`)), Fail, "it returns 1 series: {}"},
		{200, with(`"warnings":["a store is down"]`, vector()), Unknown, "it returns no series, but the answer is partial: a store is down"},
		{200, with(`"isPartial":true`, vector()), Unknown, "it returns no series, but the answer is partial"},
		{200, `{"status":"success","data":{"resultType":"scalar","result":[1,"0"]}}`, Unknown, "the query returns a scalar: write one that returns a series when something is wrong"},
		{200, `{"status":"success","data":{"resultType":"string","result":[1,"a"]}}`, Unknown, "the query returns a string: write one that returns a series when something is wrong"},
		{200, `{"status":"error","error":"too many samples"}`, Unknown, "the server refuses the query: too many samples"},
		{400, `{"status":"error","error":"1:3: parse error"}`, Unknown, "it answers 400 Bad Request: 1:3: parse error"},
		{503, "down", Unknown, "it answers 503 Service Unavailable"},
		{200, "<html>Sign in</html>", Unknown, stranger},
		{200, `{"status":"success"}`, Unknown, stranger},
		{200, `{"status":"success","data":{"resultType":"vector"}}`, Unknown, stranger},
		{200, `{"status":"success","data":{"resultType":"vector","result":[{}]}}`, Unknown, stranger},
		{200, strings.TrimSuffix(vector(), "}"), Unknown, stranger},
		{200, with(`"padding":"`+strings.Repeat("x", maxResponseBytes)+`"`, vector()), Unknown, stranger},
	} {
		answer := ask(t, Spec{URL: serve(t, reply(c.code, c.body)), Query: "up\n  == 0"}, Reach{})
		assert.Equal(t, Answer{Gate: "drain.gates[0] (query up == 0)", Verdict: c.verdict, Detail: c.detail}, answer, "%.200s", c.body)
	}
}

func TestAQueryGoesBelowTheBaseURL(t *testing.T) {
	const query = `a{b=~"c+&d"} > 1 # 100%`
	prometheus := func(base string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, base+"/api/v1/query", r.URL.Path)
			assert.Equal(t, []string{query, "1"}, []string{r.FormValue("query"), r.FormValue("dedup")})
			reply(200, vector())(w, r)
		}
	}
	for _, base := range []string{"", "/", "/prom", "/prom/"} {
		site := serve(t, prometheus(strings.TrimSuffix(base, "/")))
		assert.Equal(t, Pass, ask(t, Spec{URL: site + base + "?dedup=1", Query: query}, Reach{}).Verdict)
	}
	assert.Equal(t, Pass, ask(t, Spec{URL: proxyPath + "?dedup=1", Query: query}, clusterThat(t, prometheus(proxyPath))).Verdict)
}

func TestAPrometheusWithNoPodIsUnknown(t *testing.T) {
	reach := clusterThat(t, reply(503, apiStatus(`no endpoints available for service "prometheus"`)))
	assert.Equal(t, Unknown, ask(t, Spec{URL: proxyPath, Query: "up"}, reach).Verdict)
}

func TestAnEndlessListOfSeriesFails(t *testing.T) {
	site := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		_, err := io.WriteString(w, strings.TrimSuffix(vector(), "]}}"))
		for err == nil {
			_, err = io.WriteString(w, `{"metric":{"alertname":"Errors"},"value":[1,"1"]},`)
		}
	})
	answer := ask(t, Spec{URL: site, Query: "ALERTS"}, Reach{})
	assert.Equal(t, Fail, answer.Verdict)
	assert.Regexp(t, `^it returns at least 2\d{4} series: (\{alertname="Errors"\}, ){3}and more$`, answer.Detail)
}

func TestEchoedCredentialsAreMasked(t *testing.T) {
	for name, echo := range map[string]func(text string) http.HandlerFunc{
		"in a refusal": func(text string) http.HandlerFunc { return reply(401, fmt.Sprintf(`{"error":%q}`, text)) },
		"in a label":   func(text string) http.HandlerFunc { return reply(200, vector(fmt.Sprintf(`{"a":%q}`, text))) },
		"where a label is cut": func(text string) http.HandlerFunc {
			return reply(200, vector(fmt.Sprintf(`{"a":%q}`, strings.Repeat("x", maxSeriesText-9)+text)))
		},
		"in a bad redirect": func(text string) http.HandlerFunc {
			return func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Location", "/%zz"+text)
				w.WriteHeader(http.StatusFound)
			}
		},
	} {
		for _, secret := range []string{`hunter"1`, "hunter2", "hunter/3", "hunter%2F3", "hunter4", "hunter5", "aHVudGVyNDpodW50ZXI1"} {
			site := strings.Replace(serve(t, echo(secret)), "//", "//hunter4:hunter5@", 1)
			answer := ask(t, Spec{URL: site + "?key=hunter/3", Query: "up", Headers: headers{"X-A": `hunter"1`, "X-B": "Token hunter2"}}, Reach{})
			assert.Contains(t, answer.Detail, "[secr", name)
			assert.NotRegexp(t, "hunt|aHVu", answer.Gate+answer.Detail, name)
		}
	}
}
