package gate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

const (
	maxRedirects = 5
	// maxResponseBytes is how much is read of a response's body, once decompressed.
	maxResponseBytes = 1 << 20
)

// send makes one request: a GET, or the POST of some JSON. target is the spec's URL, or one below it.
func send(ctx context.Context, spec Spec, reach Reach, target *url.URL, body []byte) (*http.Response, error) {
	// Each question has a connection of its own, as a new customer would.
	client := &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, ForceAttemptHTTP2: true, MaxResponseHeaderBytes: maxResponseBytes},
		CheckRedirect: dropHeadersAbroad,
	}
	target.User = nil // it goes as a header, under the same care
	address := target.String()
	if spec.onCluster() {
		if reach.Cluster == nil {
			return nil, errNoCluster
		}
		client = &http.Client{Transport: reach.Cluster.Transport, CheckRedirect: stayWithService}
		address = strings.TrimSuffix(reach.ClusterURL, "/") + address
	}
	method, header := http.MethodGet, spec.header()
	if body != nil {
		method, client.CheckRedirect = http.MethodPost, keepPosting(client.CheckRedirect)
		header.Set("Content-Type", "application/json")
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	request.Header.Set("User-Agent", cmp.Or(request.UserAgent(), "eksroll"))
	request.Host = request.Header.Get("Host")
	return client.Do(request)
}

// header is what the user has us send: the headers, and the URL's user and password.
func (s Spec) header() http.Header {
	header := http.Header{}
	for name, value := range s.Headers {
		header.Set(name, value)
	}
	if user := s.url().User; user != nil {
		password, _ := user.Password()
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	return header
}

// dropHeadersAbroad follows a redirect, without the user's headers once any hop has left the first
// server. Left to itself, net/http drops only a few well-known ones, and trusts subdomains and other ports.
func dropHeadersAbroad(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	next.Header.Del("Referer") // it has the query string
	to := next.URL
	for i := len(via) - 1; i >= 0; i-- {
		if !isSameServer(via[i].URL, to) {
			next.Header, next.Host = http.Header{"User-Agent": {"eksroll"}}, ""
		}
		to = via[i].URL
	}
	return nil
}

// keepPosting follows no redirect that turns a POST into a GET. That drops the body, and a sign-in page would answer 200.
func keepPosting(check func(*http.Request, []*http.Request) error) func(*http.Request, []*http.Request) error {
	return func(next *http.Request, via []*http.Request) error {
		if next.Method != http.MethodPost {
			return http.ErrUseLastResponse
		}
		err := check(next, via)
		next.Header.Set("Content-Type", "application/json")
		return err
	}
}

// isSameServer allows one change: from http to https, on their usual ports.
func isSameServer(from, to *url.URL) bool {
	a, b := from.Scheme+":"+port(from), to.Scheme+":"+port(to)
	return strings.EqualFold(from.Hostname(), to.Hostname()) && (a == b || a == "http:80" && b == "https:443")
}

func port(u *url.URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}

func isSuccess(response *http.Response) bool { return response.StatusCode/100 == 2 }

// answers words a status without the server's own phrase for it.
func answers(response *http.Response) string {
	return strings.TrimSpace(fmt.Sprintf("it answers %d %s", response.StatusCode, http.StatusText(response.StatusCode)))
}

// readRefusal reads the body of a response that is no success, if it could give a reason in JSON.
func readRefusal(response *http.Response) []byte {
	if !strings.Contains(response.Header.Get("Content-Type"), "json") {
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes)) // the status stands without it
	return body
}

// noAnswer is the finding when a request fails.
func noAnswer(who string, err error) finding {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	switch {
	case errors.Is(err, errNoCluster):
		return finding{verdict: Unknown, says: err.Error()}
	case errors.Is(err, context.DeadlineExceeded):
		return finding{verdict: Unknown, says: fmt.Sprintf("%s does not answer within %s", who, Timeout)}
	default:
		return finding{verdict: Unknown, says: who + " does not answer", quote: err.Error()}
	}
}
