package lab

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab/internal/proc"
)

const (
	// AlertName is the one alert that the lab's Prometheus has a rule for. It is labelled severity="page".
	AlertName = "ShopErrors"
	// FiringAlerts is the query that returns it while it fires.
	FiringAlerts = `ALERTS{alertstate="firing"}`
)

const prometheusConfig = `
global: {scrape_interval: 500ms, evaluation_interval: 500ms}
rule_files: [rules.yaml]
scrape_configs: [{job_name: shop, static_configs: [{targets: [%q]}]}]
`

const prometheusRules = `
groups: [{name: shop, rules: [{alert: ` + AlertName + `, expr: shop_error_ratio > 0.05, labels: {severity: page}}]}]
`

// Prometheus is a real server. It scrapes one target, whose gauge shop_error_ratio the test controls.
type Prometheus struct {
	URL string

	lab     *Lab
	failing atomic.Bool
}

// Prometheus starts one that ends with the test, and waits for its first scrape.
func (l *Lab) Prometheus() *Prometheus {
	l.t.Helper()
	p := &Prometheus{lab: l}
	target := httptest.NewServer(http.HandlerFunc(p.serveMetrics))
	l.t.Cleanup(target.Close)
	dir, err := os.MkdirTemp(l.Dir, "prometheus-")
	must(l.t, err)
	must(l.t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), fmt.Appendf(nil, prometheusConfig, target.Listener.Addr()), 0o600))
	must(l.t, os.WriteFile(filepath.Join(dir, "rules.yaml"), []byte(prometheusRules), 0o600))

	// Another process can take a port between its choice and its use.
	for range 3 {
		server := p.start(dir)
		l.Eventually("Prometheus' first scrape", func() bool { return server.Exited() || p.series("shop_error_ratio") == 1 })
		if !server.Exited() {
			return p
		}
	}
	l.t.Fatalf("Prometheus exited:\n%s", proc.Tail(filepath.Join(dir, "log")))
	return nil
}

// Fire has the target report errors, and waits for the alert. resolve ends them, and waits for its end.
func (p *Prometheus) Fire() (resolve func()) {
	p.failing.Store(true)
	p.lab.Eventually("the alert to fire", func() bool { return p.series(FiringAlerts) == 1 })
	return func() {
		p.failing.Store(false)
		p.lab.Eventually("the alert to end", func() bool { return p.series(FiringAlerts) == 0 })
	}
}

// Service puts a server on loopback behind a Service in the default namespace, and returns its proxy path.
func (c *Cluster) Service(name, serverURL string) (proxyPath string) {
	c.t.Helper()
	meta := metav1.ObjectMeta{Name: name}
	create(c, c.Kube.CoreV1().Services(metav1.NamespaceDefault), &corev1.Service{
		ObjectMeta: meta, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "http", Port: 80}}},
	})
	create(c, c.Kube.CoreV1().Endpoints(metav1.NamespaceDefault), &corev1.Endpoints{ObjectMeta: meta}) //nolint:staticcheck // the API server's proxy reads it
	proxyPath = "/api/v1/namespaces/default/services/" + name + ":http/proxy"
	must(c.t, c.API.Route(proxyPath, serverURL))
	return proxyPath
}

func (p *Prometheus) start(dir string) *proc.Process {
	t := p.lab.t
	t.Helper()
	ports, err := proc.FreePorts(1)
	must(t, err)
	p.URL = "http://127.0.0.1:" + ports[0]
	cmd := exec.Command(filepath.Join(cacheDir(), "prometheus", "bin", "prometheus"), "--web.listen-address=127.0.0.1:"+ports[0])
	cmd.Dir, cmd.Env = dir, []string{}
	server, err := proc.StartLogged(cmd, filepath.Join(dir, "log"))
	if err != nil {
		t.Fatalf("lab: %v: run `make prometheus`", err)
	}
	t.Cleanup(server.Stop)
	return server
}

func (p *Prometheus) serveMetrics(w http.ResponseWriter, _ *http.Request) {
	ratio := 0.0
	if p.failing.Load() {
		ratio = 0.5
	}
	_, _ = fmt.Fprintln(w, "shop_error_ratio", ratio) // It fails only when the client has gone.
}

// series counts what a query returns, or is -1 if the server does not say.
func (p *Prometheus) series(query string) int {
	response, err := (&http.Client{Timeout: patience}).PostForm(p.URL+"/api/v1/query", url.Values{"query": {query}})
	if err != nil {
		return -1
	}
	defer response.Body.Close()
	var answer struct{ Data struct{ Result []any } }
	if response.StatusCode != http.StatusOK || json.NewDecoder(response.Body).Decode(&answer) != nil {
		return -1
	}
	return len(answer.Data.Result)
}
