package kube

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTokensAreRenewedWhenOldOrRejected(t *testing.T) {
	var seen []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if seen = append(seen, r.Header.Get("Authorization")+" "+string(body)); len(seen) == 2 {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	signed := 0
	tokens := &tokenCache{sign: func(context.Context) (string, error) { signed++; return fmt.Sprint("t", signed), nil }}
	post := func(body string) {
		res, err := (&http.Client{Transport: bearer{server.Client().Transport, tokens}}).Post(server.URL, "", strings.NewReader(body))
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, res.StatusCode)
		require.NoError(t, res.Body.Close())
	}

	post("a")
	post("b")
	tokens.signed = time.Now().Add(-11 * time.Minute)
	post("c")

	assert.Equal(t, []string{"Bearer t1 a", "Bearer t1 b", "Bearer t2 b", "Bearer t3 c"}, seen)
}

const twoClusters = `
current-context: a
contexts: [{name: a, context: {cluster: a}}, {name: b, context: {cluster: b}}]
clusters: [{name: a, cluster: {server: "https://127.0.0.1:1"}}, {name: b, cluster: {server: "https://127.0.0.1:2"}}]
`

func TestKubeconfig(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(path, []byte(twoClusters), 0o600))
	t.Setenv("KUBECONFIG", path)

	for source, port := range map[Kubeconfig]string{
		{Source: twoClusters}: "1",
		{Source: strings.ReplaceAll(twoClusters, "\n", "\r\n")}: "1",
		{Source: path + "\n"}:               "1",
		{Source: path, Context: "b"}:        "2",
		{Source: twoClusters, Cluster: "b"}: "2",
	} {
		config, err := source.Config()
		require.NoError(t, err)
		assert.Equal(t, "https://127.0.0.1:"+port, config.Host)
	}
	for _, source := range []string{"hunter2", "users: hunter2\nkind: [", "{}", "users: [{name: u, user: {token: hunter2}}]"} {
		_, err := Kubeconfig{Source: source}.Config()
		require.ErrorContains(t, err, "`kubeconfig`")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
