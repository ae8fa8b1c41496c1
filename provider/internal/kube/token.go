package kube

import (
	"context"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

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
		return nil, "", credentialError{err}
	}
	req.Header.Set("Authorization", "Bearer "+token)
	res, err := b.next.RoundTrip(req)
	return res, token, err
}
