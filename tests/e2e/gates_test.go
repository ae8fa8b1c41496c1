package e2e

// No pod moves while one of the user's gates fails, and the old group outlives the soak.

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

// longSoak ends only by a failure, an interrupt or an edit.
const longSoak = "1h"

func gates(each ...lab.Map) []lab.Map { return each }

// serve starts a server of the user's, and returns its URL.
func (s *story) serve(handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	s.t.Cleanup(server.Close)
	return server.URL
}

// healthCheck is a URL gate that answers 503 while broken says so.
func (s *story) healthCheck(broken func() bool) lab.Map {
	return lab.Map{"url": s.serve(func(w http.ResponseWriter, _ *http.Request) {
		if broken() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}) + "/healthz"}
}

// withWeb adds web alone, so that each turn moves just one pod.
func (s *story) withWeb() *story {
	s.t.Helper()
	s.guard("web", lab.OnePerNode, lab.NeverSurges)
	s.Budget("web", lab.MinAvailable(2))
	s.Mark()
	return s
}

func TestAFailingGateStopsEvenAForcedRoll(t *testing.T) {
	s := rolling(t).withWeb()
	report := s.reportsToCI()
	check := s.healthCheck(s.evicting)
	failure := "drain.gates[0] (url " + check["url"].(string) + ") fails: it answers 503 Service Unavailable"

	s.migrate("drain.gates", gates(check), "drain.force", true, "drain.rollback", false).Up().Fails(failure, "Both groups are still running")
	s.ExpectMoves("web", 1)
	require.Equal(t, "stopped", report("workers").Outcome)
	require.Contains(t, report("workers").codes(), "gate-failed")

	s.stack.Preview().Succeeds("No pod would move now", failure)
	s.stack.Up().Fails(failure)
	s.ExpectMoves("web", 1)
	s.expectFirstStanding()

	// The gate is the reason for the revert, so it cannot stand in its way.
	s.revert().Preview().Succeeds().Omits("No pod would move now")
	s.stack.Up().Succeeds()
	s.expectRolledOnto(lab.AL2)

	// That pardon does not outlast the revert, and a teardown asks no gate.
	s.Mark()
	s.migrate().Up().Fails(failure)
	s.ExpectMoves("web", 0)
	s.stack.Destroy().Succeeds()
	require.Empty(t, s.GroupNames())
}

func TestAlarms(t *testing.T) {
	s := rolling(t).withWeb()
	const metric, composite = "drain.gates[0] (alarm api-5xx)", "drain.gates[1] (alarm shop)"
	s.AWS.SetAlarm("api-5xx", "OK", "")
	s.migrate("drain.gates", gates(lab.Map{"alarm": "api-5xx"}, lab.Map{"alarm": "shop"}), "drain.force", true, "drain.rollback", false)

	s.expectNoWrites(func() {
		s.stack.Preview().Fails(composite, "no alarm of that name")
		s.stack.Up().Fails(composite, "no alarm of that name")

		s.AWS.SetCompositeAlarm("shop", "OK", "")
		allow := s.AWS.Deny("cloudwatch:DescribeAlarms")
		s.stack.Preview().Fails(metric, "cloudwatch:DescribeAlarms")
		s.stack.Up().Fails(metric, "cloudwatch:DescribeAlarms")
		allow()
	})

	s.AWS.SetCompositeAlarm("shop", "ALARM", "checkout is down")
	s.stack.Preview().Succeeds("Gates: 1 of 2 pass now", composite+" fails: it is in ALARM: checkout is down").Omits(metric)
	s.stack.Up().Fails(composite + " fails: it is in ALARM: checkout is down")
	require.Zero(t, s.evictions())

	// No data holds the roll.
	s.AWS.SetCompositeAlarm("shop", "OK", "")
	s.AWS.SetAlarm("api-5xx", "INSUFFICIENT_DATA", "")
	const noVerdict = metric + " gives no verdict: it is in INSUFFICIENT_DATA"
	run := s.stack.StartUp().AwaitOutput(noVerdict)
	require.Zero(t, s.evictions())
	s.AWS.SetAlarm("api-5xx", "OK", "")
	run.Wait().Succeeds()
	s.expectRolledOnto(lab.AL2023)
}

func TestBadGatesAreRefusedInPreview(t *testing.T) {
	s := begin(t, lab.Options{})
	s.stack.Set("workers", s.RollingNodeGroup())
	var asked atomic.Bool
	good := s.healthCheck(func() bool { return asked.Swap(true) })
	url := good["url"]

	s.edit("drain.gates", gates(
		good,
		lab.Map{"alarm": "api-5xx", "url": url},
		lab.Map{"query": "up == 0"},
		lab.Map{"url": "ftp://me:hunter2@127.0.0.1/healthz"},
		lab.Map{"url": url, "headers": lab.Map{"X-Key": "hunter2\n"}},
		lab.Map{"url": "/api/v1/namespaces/default/services/web/proxy/../x"},
		lab.Map{},
	), "drain.soak", "soon").Preview().Fails(
		"drain.gates[1]", "either `alarm` or `url`",
		"drain.gates[2].query", "needs a `url`",
		"drain.gates[3].url", "starts with https://",
		"drain.gates[4].headers", "line break",
		"drain.gates[5].url", "drain.gates[6]", "drain.soak",
	).Omits("drain.gates[0]", "hunter2")

	many := make([]lab.Map, 21)
	for i := range many {
		many[i] = good
	}
	s.edit("drain.gates", many, "drain.soak", nil).Preview().Fails("drain.gates", "at most 20")
	require.False(t, asked.Load())
}

func TestAGatesCredentialsStaySecret(t *testing.T) {
	s := rolling(t).withWeb()
	report := s.reportsToCI()
	const secret = "hunter2" // every credential below starts so
	var heard, leaked, refusing atomic.Bool
	elsewhere := s.serve(func(_ http.ResponseWriter, r *http.Request) {
		leaked.CompareAndSwap(false, r.Header.Get("X-Key")+r.Header.Get("Authorization")+r.Referer() != "")
	})
	redirecting := s.serve(http.RedirectHandler(elsewhere, http.StatusFound).ServeHTTP)
	echoing := s.serve(func(w http.ResponseWriter, r *http.Request) {
		heard.Store(r.Header.Get("Authorization") == "Bearer hunter2-token")
		answer := lab.Map{"status": "success", "data": lab.Map{"resultType": "vector", "result": []any{}}}
		w.Header().Set("Content-Type", "application/json")
		if refusing.Load() {
			w.WriteHeader(http.StatusUnauthorized)
			answer = lab.Map{"status": "error", "error": "<{%fg 1%}>no such\n" + r.Header.Get("Authorization")}
		}
		_ = json.NewEncoder(w).Encode(answer) // It fails only when the client has gone.
	})
	// Only the last of these is marked secret.
	s.migrate("drain.gates", gates(
		lab.Map{"url": echoing, "query": "up == 0", "headers": lab.Map{"Authorization": "Bearer hunter2-token"}},
		lab.Map{"url": strings.Replace(redirecting, "//", "//me:hunter2-password@", 1), "headers": lab.Map{"X-Key": "hunter2-key"}},
		lab.Map{"url": lab.Map{"fn::secret": elsewhere + "/hunter2-path"}},
	))
	expectSecret := func(result lab.Result) {
		t.Helper()
		result.Omits(secret)
		require.NotContains(t, s.stack.Export().JSON, secret)
		require.Contains(t, report("workers").JSON, "drain.gates[2]")
		require.NotContains(t, report("workers").JSON, secret)
	}

	refusing.Store(true)
	const quoted = "401 Unauthorized: < {%fg 1%}>no such [secret]"
	expectSecret(s.stack.Preview("--diff").Succeeds(quoted))
	expectSecret(s.stack.StartUp("--diff").AwaitOutput(quoted).Interrupt().Wait().Fails())
	refusing.Store(false)
	expectSecret(s.stack.Up("--diff").Succeeds())

	require.True(t, heard.Load())
	require.False(t, leaked.Load())
	s.expectRolledOnto(lab.AL2023)
}

func TestAQueryThroughTheClustersProxy(t *testing.T) {
	s := rolling(t).withWeb()
	prometheus := s.Prometheus()
	path := s.Service("prometheus", prometheus.URL)
	query := func(query string) lab.Map { return lab.Map{"url": path, "query": query} }
	isQuery := func(r kube.Request) bool { return strings.HasPrefix(r.Path, path) }

	resolve := prometheus.Fire()
	s.migrate("drain.gates", gates(query(lab.FiringAlerts), query("up == 0"), query("up =="), query("1"))).Preview().Succeeds(
		"Gates: 1 of 4 pass now",
		`fails: it returns 1 series: ALERTS{alertname="`+lab.AlertName+`", alertstate="firing"`,
		"drain.gates[2] (query up ==) gives no verdict: it answers 400 Bad Request", "parse error",
		"drain.gates[3] (query 1) gives no verdict: the query returns a scalar")
	require.Equal(t, 4, s.API.Count(isQuery), "preview asks each gate once")
	resolve()

	// That the API server turns us away says nothing of the product, so it is no reason to roll back.
	allow := s.API.Inject(kube.Fault{Match: isQuery, Status: http.StatusForbidden})
	s.edit("drain.gates", gates(query(lab.FiringAlerts)), "drain.rollback", true)
	s.interruptWhenBlocked("gives no verdict", "services/proxy").Omits(rolledBack)
	require.Zero(t, s.evictions())

	allow()
	s.stack.Up().Succeeds()
	s.expectRolledOnto(lab.AL2023)
}

func TestTheSoakOutlastsAnInterrupt(t *testing.T) {
	s := rolling(t).withWeb()
	report := s.reportsToCI()
	var asked atomic.Int32
	check := s.healthCheck(func() bool { asked.Add(1); return false })
	soakLeft := func() time.Duration { return time.Duration(report("workers").SoakSecondsLeft) * time.Second }

	s.migrate("drain.gates", gates(check), "drain.soak", longSoak, "drain.rollback", true)
	s.stack.Preview().Succeeds("Gates: 1 of 1 pass now", "Soak: the old group stays for 1h", "Rollback:")
	run := s.stack.StartUp().AwaitOutput("soaking, 1h left; gates pass: 1 of 1")
	before := asked.Load()
	// Three seconds lie between two questions.
	run.Await("the soak has lasted nine seconds", func() bool { return asked.Load() >= before+4 })
	require.Greater(t, soakLeft(), 50*time.Minute)
	require.Equal(t, "rolling", report("workers").Outcome)
	require.Equal(t, "pass", report("workers").Gates[0].Verdict)

	// An interrupt is no failure of the product: nothing goes back.
	run.Interrupt().Wait().Fails("roll interrupted")
	s.expectFirstStanding()
	require.Zero(t, s.podsOn(s.first, "web"))

	// The next run waits only for the rest.
	interruptedAt := soakLeft()
	require.Less(t, interruptedAt, time.Hour-8*time.Second)
	report = s.reportsToCI()
	run = s.stack.StartUp().Await("it soaks again", func() bool { return soakLeft() > 0 })
	require.LessOrEqual(t, soakLeft(), interruptedAt)
	run.Interrupt().Wait().Fails("roll interrupted")

	s.edit("drain.soak", "8s").Up().Succeeds().Omits("soaking")
	require.Equal(t, "done", report("workers").Outcome)
	s.expectRolledOnto(lab.AL2023)
	s.ExpectMoves("web", 3)
}
