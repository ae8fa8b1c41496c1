// Package kube reaches a cluster, and checks that a drain would be allowed there.
package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Kubeconfig is access to a cluster as the Kubernetes provider takes it.
type Kubeconfig struct {
	// Source is the file's contents, or its path.
	Source  string `json:"kubeconfig,omitempty"`
	Context string `json:"context,omitempty"`
	Cluster string `json:"cluster,omitempty"`
}

// Config loads the kubeconfig. It never looks at KUBECONFIG or at a pod's service
// account, which may belong to another cluster. Its errors never quote Source.
func (k Kubeconfig) Config() (*rest.Config, error) {
	file, err := k.load()
	if err != nil {
		return nil, err
	}
	overrides := &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Cluster: k.Cluster}}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, k.Context, overrides, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("`kubeconfig` names no usable cluster; check its current-context: %w", err)
	}
	return config, nil
}

func (k Kubeconfig) load() (*clientcmdapi.Config, error) {
	if strings.ContainsAny(strings.TrimSpace(k.Source), "\n{") {
		file, err := clientcmd.Load([]byte(k.Source))
		if err != nil {
			return nil, errors.New("`kubeconfig` does not parse: give the YAML or JSON of a kubeconfig file, or its path")
		}
		return file, nil
	}
	path := strings.TrimSpace(k.Source)
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		path = filepath.Join(home, path[2:])
	}
	file, err := clientcmd.LoadFromFile(path)
	if err != nil {
		return nil, errors.New("`kubeconfig` is not the path of a readable kubeconfig file: correct the path, or give the file's contents")
	}
	return file, clientcmd.ResolveLocalPaths(file)
}

// Signer makes a new bearer token.
type Signer func(context.Context) (string, error)

// Signed is access to an endpoint with tokens made in this process.
func Signed(endpoint string, ca []byte, sign Signer) *rest.Config {
	tokens := &tokenCache{sign: sign}
	return &rest.Config{
		Host:            endpoint,
		TLSClientConfig: rest.TLSClientConfig{CAData: ca},
		WrapTransport:   func(next http.RoundTripper) http.RoundTripper { return bearer{next, tokens} },
	}
}

// EKS accepts a token for 15 minutes.
const renewAfter = 10 * time.Minute

type tokenCache struct {
	sign Signer

	mu     sync.Mutex
	token  string
	signed time.Time
}

// get returns a young token other than the one that was just rejected.
func (c *tokenCache) get(ctx context.Context, rejected string) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.token == rejected || time.Since(c.signed) > renewAfter {
		token, err := c.sign(ctx)
		if err != nil {
			return "", err
		}
		c.token, c.signed = token, time.Now()
	}
	return c.token, nil
}

// bearer repeats a request once after a 401, which client-go does not. A token
// ends early when the session that signed it does.
type bearer struct {
	next   http.RoundTripper
	tokens *tokenCache
}

func (b bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	res, token, err := b.send(req.Clone(req.Context()), "")
	if err != nil || res.StatusCode != http.StatusUnauthorized || req.Body != nil && req.GetBody == nil {
		return res, err
	}
	_ = res.Body.Close()
	again := req.Clone(req.Context())
	if req.Body != nil {
		if again.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	res, _, err = b.send(again, token)
	return res, err
}

func (b bearer) send(req *http.Request, rejected string) (*http.Response, string, error) {
	token, err := b.tokens.get(req.Context(), rejected)
	if err != nil {
		return nil, "", err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	res, err := b.next.RoundTrip(req)
	return res, token, err
}
