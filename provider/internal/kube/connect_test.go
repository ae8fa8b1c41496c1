package kube

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

// slow is how long a request or a credential helper takes in these tests, and how long a preview waits.
const slow = 7 * time.Second

// apiServer allows everything, after a delay. It returns its URL.
func apiServer(t *testing.T, delay time.Duration) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(delay):
		case <-t.Context().Done():
		}
		w.Header().Set("Content-Type", "application/json")
		if r.Method == http.MethodGet {
			_, _ = fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"uid": "prod"}}`)
		} else {
			_, _ = fmt.Fprint(w, `{"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "status": {"allowed": true}}`)
		}
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

// silentListener never accepts, so that no handshake ends.
func silentListener(t *testing.T) net.Listener {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func closedAddress(t *testing.T) string {
	listener := silentListener(t)
	require.NoError(t, listener.Close())
	return listener.Addr().String()
}

// kubeconfigOf has one cluster and one user, whose fields are given as the inside of YAML flow mappings.
func kubeconfigOf(cluster, user string) Kubeconfig {
	return Kubeconfig{Source: fmt.Sprintf(`
current-context: a
contexts: [{name: a, context: {cluster: a, user: a}}]
clusters: [{name: a, cluster: {%s}}]
users: [{name: a, user: {%s}}]`, cluster, user)}
}

func at(server string) string {
	return fmt.Sprintf("server: %q, insecure-skip-tls-verify: true", server)
}

// helper is a user whose credential helper runs a script.
func helper(t *testing.T, script string) string {
	path := filepath.Join(t.TempDir(), "helper")
	require.NoError(t, os.WriteFile(path, []byte(script), 0o600))
	return fmt.Sprintf(`exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: sh, args: [%q, hunter2], env: [{name: KEY, value: hunter2}]}`, path)
}

const printToken = `echo '{"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential", "status": {"token": "t"}}'`

func connect(t *testing.T, within time.Duration, kubeconfig Kubeconfig) error {
	config, err := kubeconfig.Config()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(t.Context(), within)
	defer cancel()
	_, err = Connect(ctx, config, []Permission{{Verb: "patch", Resource: "nodes"}})
	return err
}

func TestSlowIsNotUnreachable(t *testing.T) {
	t.Parallel()
	t.Run("every request, in an update", func(t *testing.T) {
		t.Parallel()
		require.NoError(t, connect(t, time.Hour, kubeconfigOf(at(apiServer(t, slow)), "")))
	})
	t.Run("a credential helper, in an update", func(t *testing.T) {
		t.Parallel()
		require.NoError(t, connect(t, time.Hour, kubeconfigOf(at(apiServer(t, 0)), helper(t, "sleep 7; "+printToken))))
	})
	for name, tc := range map[string]struct {
		kubeconfig Kubeconfig
		want       string
	}{
		"a request":           {kubeconfigOf(at(apiServer(t, slow)), ""), "the cluster took the connection, but was slow to answer"},
		"a credential helper": {kubeconfigOf(at(apiServer(t, 0)), helper(t, "sleep 4; "+printToken)), "the credential helper (sh) in `kubeconfig` was slow"},
		"a credential helper that leaves too little time": {
			kubeconfigOf(at("https://"+silentListener(t).Addr().String()), helper(t, "sleep 1.5; "+printToken)), "the credential helper (sh) in `kubeconfig` was slow",
		},
	} {
		t.Run(name+", in a preview", func(t *testing.T) {
			t.Parallel()
			began := time.Now()
			err := connect(t, 2*time.Second, tc.kubeconfig)
			require.ErrorContains(t, err, tc.want)
			require.NotErrorIs(t, err, ErrUnreachable)
			assert.Less(t, time.Since(began), 3500*time.Millisecond)
		})
	}
}

func TestNoConnectionIsUnreachable(t *testing.T) {
	t.Parallel()
	silent := silentListener(t).Addr().String()
	for name, tc := range map[string]struct {
		cluster string
		within  time.Duration
	}{
		"refused":                    {at("https://" + closedAddress(t)), time.Hour},
		"no handshake":               {at("https://" + silent), time.Hour},
		"no handshake, in a preview": {at("https://" + silent), time.Second},
		"a proxy that never tunnels": {at("https://"+silent) + ", proxy-url: 'http://" + silent + "'", time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			began := time.Now()
			require.ErrorIs(t, connect(t, tc.within, kubeconfigOf(tc.cluster, "")), ErrUnreachable)
			assert.Less(t, time.Since(began), 20*time.Second)
		})
	}
}

func TestOtherFailuresAreNotUnreachable(t *testing.T) {
	t.Run("an unknown certificate", func(t *testing.T) {
		err := connect(t, time.Hour, kubeconfigOf(fmt.Sprintf("server: %q", apiServer(t, 0)), ""))
		require.ErrorContains(t, err, "certificate")
		require.NotErrorIs(t, err, ErrUnreachable)
	})
	t.Run("STS is down", func(t *testing.T) {
		sts := closedAddress(t)
		_, err := Connect(t.Context(), Signed(apiServer(t, 0), nil, func(ctx context.Context) (string, error) {
			_, err := new(net.Dialer).DialContext(ctx, "tcp", sts)
			return "", err
		}), nil)
		require.ErrorContains(t, err, sts)
		require.NotErrorIs(t, err, ErrUnreachable)
	})
	t.Run("Ctrl-C", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(100*time.Millisecond, cancel)
		_, err := Connect(ctx, &rest.Config{Host: "https://" + silentListener(t).Addr().String()}, nil)
		require.ErrorIs(t, err, context.Canceled)
		require.NotErrorIs(t, err, ErrUnreachable)
	})
}
