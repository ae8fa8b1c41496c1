package gate

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAURLFailsOnAnyStatusBut2xx(t *testing.T) {
	for code, verdict := range map[int]Verdict{200: Pass, 204: Pass, 304: Fail, 401: Fail, 404: Fail, 503: Fail} {
		site := serve(t, reply(code, apiStatus("the body has no say")))
		assert.Equal(t, Answer{
			Gate: "drain.gates[0] (url " + site + "/healthz)", Verdict: verdict, Detail: fmt.Sprintf("it answers %d %s", code, http.StatusText(code)),
		}, ask(t, Spec{URL: strings.Replace(site, "//", "//me:hunter2@", 1) + "/healthz?key=hunter2#hunter2"}, Reach{}))
	}
}

func TestNoAnswerIsUnknown(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	answer := ask(t, Spec{URL: closed.URL + "?k=v"}, Reach{})
	assert.Equal(t, Unknown, answer.Verdict)
	assert.Contains(t, answer.Detail, "it does not answer: dial tcp")
	assert.NotContains(t, answer.Detail, "k=v")

	ctx, giveUp := context.WithCancel(t.Context())
	silent := serve(t, func(_ http.ResponseWriter, r *http.Request) { giveUp(); <-r.Context().Done() })
	assert.Equal(t, Unknown, AskAll(ctx, New([]Spec{{URL: silent}}, Reach{}))[0].Verdict)
}

func TestHeadersStayWithTheirServer(t *testing.T) {
	var home, abroad witness
	var site string
	other := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/back" {
			http.Redirect(w, r, site+"/end", http.StatusFound)
		}
		abroad.ServeHTTP(w, r)
	})
	site = serve(t, func(w http.ResponseWriter, r *http.Request) {
		if to := r.FormValue("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		}
		home.ServeHTTP(w, r)
	})
	redirect := func(to string) {
		spec := Spec{URL: strings.Replace(site, "//", "//me:pw@", 1) + "?to=" + to, Headers: headers{"X-Key": "hunter2"}}
		require.Equal(t, Pass, ask(t, spec, Reach{}).Verdict)
	}

	redirect("/end")
	assert.Equal(t, "hunter2", home.saw().Get("X-Key"))
	assert.Equal(t, "Basic bWU6cHc=", home.saw().Get("Authorization"))

	redirect(other + "/back")
	for _, name := range []string{"X-Key", "Authorization", "Referer"} {
		assert.NotContains(t, abroad.saw(), name)
		assert.NotContains(t, home.saw(), name, "a stranger chose this request")
	}
}

func TestWhichRedirectsKeepTheServer(t *testing.T) {
	for hop, same := range map[[2]string]bool{
		{"https://a.test", "https://A.test:443/x"}:    true,
		{"http://a.test", "https://a.test"}:           true,
		{"https://a.test", "http://a.test"}:           false,
		{"https://a.test:8443", "http://a.test:8443"}: false,
		{"https://a.test", "https://a.test:8443"}:     false,
		{"https://a.test", "https://sub.a.test"}:      false,
	} {
		from, _ := url.Parse(hop[0])
		to, _ := url.Parse(hop[1])
		assert.Equal(t, same, isSameServer(from, to), hop)
	}
}

func TestEndlessRedirectsFail(t *testing.T) {
	answer := ask(t, Spec{URL: serve(t, http.RedirectHandler("/again", http.StatusFound).ServeHTTP)}, Reach{})
	assert.Equal(t, Fail, answer.Verdict)
	assert.Equal(t, "it answers 302 Found", answer.Detail)
}

func TestTheHostHeaderPicksTheSite(t *testing.T) {
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Host != "shop.test" {
			http.NotFound(w, r)
		}
	})
	assert.Equal(t, Pass, ask(t, Spec{URL: site, Headers: headers{"host": "shop.test"}}, Reach{}).Verdict)
}

// signing adds a token to every request, as client-go's transport does.
type signing struct{}

func (signing) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer cluster")
	return http.DefaultTransport.RoundTrip(r)
}

func clusterThat(t *testing.T, handler http.HandlerFunc) Reach {
	return Reach{Cluster: &http.Client{Transport: signing{}}, ClusterURL: serve(t, handler) + "/"}
}

func apiStatus(message string) string {
	return fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","message":%q}`, message)
}

func TestTheAPIServersRefusalIsNotTheServices(t *testing.T) {
	for _, c := range []struct {
		code    int
		body    string
		verdict Verdict
		detail  string
	}{
		{200, "", Pass, "200 OK"},
		{403, `{"error":"the Service's own"}`, Fail, "403 Forbidden"},
		{403, apiStatus("forbidden"), Unknown, "services/proxy"},
		{401, apiStatus("Unauthorized"), Unknown, "services/proxy"},
		{429, apiStatus("too many requests"), Unknown, "from the cluster's API"},
		{503, apiStatus("error trying to reach service: EOF"), Unknown, "trying to reach"},
		{503, apiStatus(`no endpoints available for service "web"`), Fail, "no endpoints"},
		{404, apiStatus(`services "web" not found`), Fail, "not found"},
	} {
		answer := ask(t, Spec{URL: proxyPath + "/healthz"}, clusterThat(t, reply(c.code, c.body)))
		assert.Equal(t, c.verdict, answer.Verdict, c.body)
		assert.Contains(t, answer.Detail, c.detail)
	}
	assert.Equal(t, Answer{Gate: "drain.gates[0] (url /readyz)", Verdict: Unknown, Detail: "the cluster cannot be reached"}, ask(t, Spec{URL: "/readyz"}, Reach{}))
}

func TestTheClustersCredentialsStayWithTheService(t *testing.T) {
	var abroad witness
	other := serve(t, abroad.ServeHTTP)
	reach := clusterThat(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer cluster", r.Header.Get("Authorization"))
		if to := r.FormValue("to"); to != "" {
			w.Header().Set("Location", to)
			w.WriteHeader(http.StatusFound)
		}
	})
	for to, verdict := range map[string]Verdict{
		proxyPath + "/ready":         Pass,
		other + proxyPath + "/ready": Fail,
		"/api/v1/nodes":              Fail,
		proxyPath + "/%2e%2e/other":  Fail,
	} {
		assert.Equal(t, verdict, ask(t, Spec{URL: proxyPath + "?to=" + url.QueryEscape(to)}, reach).Verdict, to)
	}
	assert.Nil(t, abroad.saw())

	ask(t, Spec{URL: other}, reach)
	assert.NotContains(t, abroad.saw(), "Authorization")
}

func TestASiteThatHasPassedFailsAfterThreeSilences(t *testing.T) {
	var silent atomic.Bool
	site := serve(t, func(http.ResponseWriter, *http.Request) {
		if silent.Load() {
			panic(http.ErrAbortHandler)
		}
	})
	gates := New([]Spec{{URL: site}}, Reach{})
	for i, try := range []struct {
		silent bool
		want   Verdict
	}{
		{true, Unknown}, {true, Unknown}, {true, Unknown}, // it may be out of this machine's reach
		{false, Pass}, {true, Unknown}, {true, Unknown},
		{false, Pass}, {true, Unknown}, {true, Unknown}, {true, Fail},
	} {
		silent.Store(try.silent)
		assert.Equal(t, try.want, AskAll(t.Context(), gates)[0].Verdict, "try %d", i)
	}
}
