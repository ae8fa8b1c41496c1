package kube

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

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

const asYAML = `current-context: a
contexts:
- name: a
  context: {cluster: a, user: a}
clusters:
- name: a
  cluster:
    server: https://127.0.0.1:1
users:
- name: a
  user:
    token: hunter2
preferences: {}
`

const asJSON = `{
	"current-context": "a",
	"contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
	"clusters": [{"name": "a", "cluster": {"server": "https://127.0.0.1:1"}}],
	"users": [{"name": "a", "user": {"token": "hunter2"}}]
}
`

func saved(t *testing.T, contents string) string {
	path := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(path, []byte(contents), 0o600))
	return path
}

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func utf16(t *testing.T, bom unicode.BOMPolicy, text string) string {
	encoded, err := unicode.UTF16(unicode.LittleEndian, bom).NewEncoder().String(crlf(text))
	require.NoError(t, err)
	return encoded
}

func TestAKubeconfigReadsTheSameHoweverItWasSaved(t *testing.T) {
	for _, text := range []string{asYAML, asJSON} {
		for name, contents := range map[string]string{
			"plain": text, "CRLF": crlf(text), "BOM": "\ufeff" + text, "UTF-16": utf16(t, unicode.UseBOM, text),
		} {
			for _, source := range []string{contents, saved(t, contents)} {
				config, err := Kubeconfig{Source: source}.Config()
				require.NoError(t, err, name)
				assert.Equal(t, "https://127.0.0.1:1 hunter2", config.Host+" "+config.BearerToken, name)
			}
		}
	}
}

func TestAKubeconfigThatDoesNotParseIsNotQuoted(t *testing.T) {
	tabbed := strings.Replace(asYAML, "    token", "\ttoken", 1)
	for name, tc := range map[string]struct{ contents, want string }{
		"a tab":             {tabbed, "on line 12: it is indented with a tab"},
		"a tab, CRLF":       {crlf(tabbed), "on line 12: it is indented with a tab"},
		"a tab, UTF-16":     {utf16(t, unicode.UseBOM, tabbed), "on line 12: it is indented with a tab"},
		"a space short":     {strings.Replace(asYAML, "  user:", " user:", 1), "on line 11"},
		"the first line":    {"@hunter2\n" + asYAML, "on line 1:"},
		"an alias":          {strings.Replace(asYAML, "hunter2", "*hunter2", 1), "on line 12"},
		"a list for text":   {strings.Replace(asYAML, "hunter2", "[hunter2]", 1), "on line 12: users.user.token has the wrong type"},
		"not base64":        {strings.Replace(asYAML, "token: hunter2", "client-key-data: hunter2!", 1), "on line 12: a field that ends in -data is not base64"},
		"JSON, a comma":     {strings.Replace(asJSON, "}}],", "}}]", 1), "on line 3"},
		"JSON, a type":      {strings.Replace(asJSON, `"hunter2"`, `["hunter2"]`, 1), "does not parse: users.user.token has the wrong type"},
		"UTF-16, no BOM":    {utf16(t, unicode.IgnoreBOM, asYAML), "UTF-16"},
		"UTF-16 as UTF-8":   {strings.ToValidUTF8(utf16(t, unicode.UseBOM, asYAML), "\ufffd"), "UTF-16"},
		"a name used twice": {strings.Replace(asYAML, "preferences: {}", "- name: a", 1), "on line 13"},
		"too large":         {asYAML + strings.Repeat("#\n", 2<<20), "larger than 4 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, source := range []string{tc.contents, saved(t, tc.contents)} {
				_, err := Kubeconfig{Source: source}.Config()
				require.ErrorContains(t, err, tc.want)
				assert.Contains(t, err.Error(), "`kubeconfig`")
				assert.NotContains(t, err.Error(), "hunter2")
			}
		})
	}
}

func TestPathsInAKubeconfigFileAreRelativeToIt(t *testing.T) {
	path := saved(t, strings.Replace(asYAML, "token: hunter2", "tokenFile: token", 1))
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(path), "token"), []byte("t"), 0o600))

	config, err := Kubeconfig{Source: path}.Config()

	require.NoError(t, err)
	assert.Equal(t, "t", config.BearerToken)
}

func TestNoErrorQuotesASecret(t *testing.T) {
	closed, open := closedAddress(t), at(apiServer(t, 0))
	proxy := func(url string) Kubeconfig { return kubeconfigOf(open+", proxy-url: '"+url+"'", "") }
	for name, tc := range map[string]struct {
		kubeconfig Kubeconfig
		want       string
	}{
		"a proxy's scheme":            {proxy("socks5h://me:hunter2@" + closed), "proxy-url"},
		"a proxy with no scheme":      {proxy("me:hunter2@" + closed), "proxy-url"},
		"a proxy's password, with %":  {proxy("http://me:hunter2%@" + closed), "proxy-url"},
		"a proxy's password, with /":  {proxy("http://127.0.0.1:1/hunter2@" + closed), "proxy-url"},
		"a proxy that is down":        {proxy("http://me:hunter2@" + closed), "does not answer"},
		"a server's password, with %": {kubeconfigOf(at("https://me:hunter2%@"+closed), ""), "server"},
		"a token as a server's user":  {kubeconfigOf(at("https://hunter2@"+closed), "token: t"), "does not answer"},
		"a server with no scheme":     {kubeconfigOf(at("hunter2:hunter2@"+closed), ""), "server"},
		"a key in place of its path":  {kubeconfigOf(open, "client-certificate-data: Q0E=, client-key: hunter2"), "client-key"},
		"a token in place of a path":  {kubeconfigOf(open, "tokenFile: hunter2"), "tokenFile"},
		"a token with a line end":     {kubeconfigOf(open, `token: "hunter2\n"`), "Authorization"},
		"a helper that fails":         {kubeconfigOf(open, helper(t, "exit 1")), "credential helper (sh)"},
		"a helper's bad output":       {kubeconfigOf(open, helper(t, "echo 'token: *hunter2'")), "credential helper (sh)"},
		"a whole line as the command": {
			kubeconfigOf(open, "exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: KEY=hunter2 sign-in}"), "is not installed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			err := connect(t, time.Hour, tc.kubeconfig)
			require.ErrorContains(t, err, tc.want)
			assert.NotContains(t, err.Error(), "hunter2")
		})
	}
}
