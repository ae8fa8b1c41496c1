package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/rest"
)

// credentialTimeout leaves time for a helper that has its user sign in with a browser.
const credentialTimeout = 5 * time.Minute

// credentialError is a failure to get credentials. It says nothing of the cluster, even if the network is to blame.
type credentialError struct{ error }

func (e credentialError) Unwrap() error { return e.error }

// fetchCredentials runs the credential helper, or signs a token, ahead of the first request, which finds the
// result in a cache. That keeps their delays and failures apart from the cluster's.
func fetchCredentials(ctx context.Context, config *rest.Config) error {
	ctx, cancel := context.WithTimeout(ctx, credentialTimeout)
	defer cancel()
	authenticate, err := rest.HTTPWrappersForConfig(config, nowhere{})
	if err != nil {
		return fmt.Errorf("preparing a Kubernetes client: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "/", nil)
	if err != nil {
		return err
	}

	began, done := time.Now(), make(chan error, 1)
	go func() { // client-go cannot interrupt a helper
		response, err := authenticate.RoundTrip(request)
		if err == nil {
			err = response.Body.Close()
		}
		done <- err
	}()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}

	switch {
	case err == nil:
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return slowCredentials(config, time.Since(began))
	case ctx.Err() != nil, config.ExecProvider == nil:
		return err
	}
	// client-go's error can quote what the helper printed, which is a credential.
	if _, err := exec.LookPath(config.ExecProvider.Command); err != nil {
		return fmt.Errorf("%s is not installed: put it on the PATH, or correct `exec.command`", credentialSource(config))
	}
	return fmt.Errorf("%s failed, or printed no valid ExecCredential: run kubectl with the same kubeconfig to see why", credentialSource(config))
}

func slowCredentials(config *rest.Config, waited time.Duration) error {
	return fmt.Errorf("%s was slow, and time ran out after it had taken %s. An update waits up to %.0f minutes for it",
		credentialSource(config), waited.Round(time.Second), credentialTimeout.Minutes())
}

// credentialSource names a helper's program, unless a whole command line was put in its place.
func credentialSource(config *rest.Config) string {
	switch helper := config.ExecProvider; {
	case helper == nil:
		return "the source of credentials"
	case strings.ContainsAny(helper.Command, " ="):
		return "the credential helper in `kubeconfig`"
	default:
		return "the credential helper (" + filepath.Base(helper.Command) + ") in `kubeconfig`"
	}
}

// nowhere answers a request without sending it.
type nowhere struct{}

func (nowhere) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}
