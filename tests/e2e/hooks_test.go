package e2e

// The recipes of docs/hooks.md, with the server in examples/hooks. The simulation has the rules for hooks.

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

// backends stands in for an Elasticsearch with a member on each node, and for an Alertmanager.
type backends struct {
	sync.Mutex
	hosts    []string
	excluded string
	// stuck keeps the shards where they are, and yellow the cluster from turning green.
	stuck, yellow bool
	silences      []lab.Map
}

func (b *backends) edit(change func()) {
	b.Lock()
	defer b.Unlock()
	change()
}

func (b *backends) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.Lock()
	defer b.Unlock()
	const setting = "cluster.routing.allocation.exclude.k8s_node_name"
	var body lab.Map
	_ = json.NewDecoder(r.Body).Decode(&body)
	var attributes, allocation []lab.Map
	for _, host := range b.hosts {
		emptied := !b.stuck && slices.Contains(strings.Split(b.excluded, ","), host)
		attributes = append(attributes, lab.Map{"node": "es-" + host, "attr": "k8s_node_name", "value": host})
		allocation = append(allocation, lab.Map{"node": "es-" + host, "shards": map[bool]string{true: "0", false: "5"}[emptied]})
	}
	switch r.Method + " " + r.URL.Path {
	case "PUT /_cluster/settings":
		b.excluded, _ = body["persistent"].(lab.Map)[setting].(string)
	case "POST /api/v2/silences":
		body["id"], body["status"] = "1", lab.Map{"state": "active"}
		b.silences = append(b.silences, body)
	case "DELETE /api/v2/silence/1":
		b.silences[0]["status"] = lab.Map{"state": "expired"}
	}
	_ = json.NewEncoder(w).Encode(lab.Map{
		"/_cluster/settings": lab.Map{"persistent": lab.Map{setting: b.excluded}},
		"/_cluster/health":   lab.Map{"status": map[bool]string{true: "yellow", false: "green"}[b.yellow]},
		"/_cat/nodeattrs":    attributes,
		"/_cat/allocation":   allocation,
		"/api/v2/silences":   append([]lab.Map{}, b.silences...),
	}[r.URL.Path])
}

// runHooksExample returns the server's URL.
func (s *story) runHooksExample(backends, token string) string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(s.t, err)
	address := free.Addr().String()
	require.NoError(s.t, free.Close())
	python, err := exec.LookPath("python3")
	require.NoError(s.t, err)
	host, port, _ := net.SplitHostPort(address)
	server := exec.CommandContext(s.t.Context(), python, filepath.Join(s.Repo, "examples", "hooks", "hooks.py"))
	server.Env = append(s.stack.Env(), "PATH="+os.Getenv("PATH"), "HOME="+os.Getenv("HOME"),
		"ADDRESS="+host, "PORT="+port, "TOKEN="+token, "ELASTICSEARCH_URL="+backends, "ALERTMANAGER_URL="+backends)
	require.NoError(s.t, server.Start())
	s.t.Cleanup(func() { _ = server.Wait() })
	s.Eventually("the hooks to listen", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address
}

func TestTheRecipesForHooks(t *testing.T) {
	const token = "hunter2"
	s := rolling(t).withWeb()
	report, nodes := s.reportsToCI(), s.group(s.first).Nodes
	b := &backends{hosts: nodes, stuck: true, yellow: true}
	server := s.runHooksExample(s.serve(b.ServeHTTP), token)
	var hooks []lab.Map
	for _, hook := range []string{"beforeRoll /silence", "beforeNode /approval", "beforeNode /shards", "afterNode /shards", "afterRoll /shards", "afterRoll /silence"} {
		when, path, _ := strings.Cut(hook, " ")
		hooks = append(hooks, lab.Map{"when": when, "url": server + path, "headers": lab.Map{"X-Token": token}})
	}

	s.migrate("drain.hooks", hooks).Preview().Succeeds("Calls: drain.hooks[1] (beforeNode " + server + "/approval)")
	require.Empty(t, b.silences)
	run := s.stack.StartUp()
	awaitHook := func(index int) {
		hook := fmt.Sprintf("drain.hooks[%d]", index)
		run.AwaitOutput("waiting for "+hook).Await("the Lease and the report name "+hook, func() bool {
			lease := s.leaseIn("draining")
			return lease != nil && strings.Contains(lease.Annotations["eksroll.io/blockers"], hook) && report("workers").Hooks[index].Verdict == "not-yet"
		})
	}

	awaitHook(1)
	b.edit(func() { require.Len(t, b.silences, 1); require.Empty(t, b.excluded) })
	for _, node := range nodes {
		approval, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server+"/approve", strings.NewReader(`{"node": "`+node+`"}`))
		require.NoError(t, err)
		approval.Header.Set("X-Token", token)
		response, err := http.DefaultClient.Do(approval)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
	}
	awaitHook(2)
	require.Zero(t, s.evictions())
	b.edit(func() { require.Contains(t, nodes, b.excluded); b.stuck = false })
	awaitHook(3)
	require.Equal(t, 1, s.evictions())
	b.edit(func() { b.yellow = false })
	run.Wait().Succeeds().Omits(token)

	b.edit(func() {
		require.Empty(t, b.excluded)
		require.Equal(t, []any{1, lab.Map{"state": "expired"}}, []any{len(b.silences), b.silences[0]["status"]})
	})
	require.NotContains(t, s.stack.Run("stack", "export").Output, token)
	s.expectRolledOnto(lab.AL2023)
}

// The old Drain never runs then, so the call rests on what the engine tells a plugin as it ends.
func TestAfterRollIsCalledWhenAnotherResourceFails(t *testing.T) {
	s := rolling(t)
	var told atomic.Value
	hook := s.serve(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		told.Store(string(body))
	})
	s.stack.Set("broken", with(s.RollingNodeGroup(), "drain.soak", "soon")).EditOption("broken", "dependsOn", []string{"${workers}"})

	s.migrate("drain.hooks", []lab.Map{{"when": "afterRoll", "url": hook}}).Up("--skip-preview").Fails("drain.soak")

	require.Contains(t, told.Load(), `"outcome":"stopped"`)
}
