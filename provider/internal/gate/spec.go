package gate

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
)

// MaxGates is how many gates one group may have, and how many hooks.
const MaxGates = 20

const (
	maxAlarmName   = 255 // characters; CloudWatch's own limit
	maxURLBytes    = 2048
	maxQueryBytes  = 4096
	maxHeaders     = 20
	maxHeaderBytes = 16 << 10 // all names and values together
)

// Spec is one entry of `drain.gates`.
type Spec struct {
	Alarm   string            `json:"alarm,omitempty"`
	URL     string            `json:"url,omitempty"`
	Query   string            `json:"query,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Wait    bool              `json:"wait,omitempty"`
	// Secret says that the alarm, url or query is a Pulumi secret, so no message may show them.
	Secret bool `json:"secret,omitempty"`
}

// Check refuses a spec that cannot be asked. field is the one at fault, or "" for the spec as a
// whole. The error says the fix, and never quotes a value.
func (s Spec) Check() (field string, err error) {
	switch {
	case s.Alarm != "" && s.URL != "":
		return "", errors.New("a gate has either `alarm` or `url`: make two gates of this one")
	case s.Query != "" && s.URL == "":
		return "query", errors.New("a `query` needs a `url`, the base URL of the Prometheus server to ask, and no `alarm`")
	case s.Alarm == "" && s.URL == "":
		return "", errors.New("a gate needs an `alarm`, a `url`, or a `url` and a `query`")
	case s.Alarm != "" && len(s.Headers) > 0:
		return "headers", errors.New("`headers` go with a `url`: remove them, since an alarm is read with the AWS provider's credentials")
	}
	for _, check := range []struct {
		field string
		run   func() error
	}{{"alarm", s.checkAlarm}, {"url", s.checkURL}, {"query", s.checkQuery}, {"headers", s.checkHeaders}} {
		if err := check.run(); err != nil {
			return check.field, err
		}
	}
	return "", nil
}

func (s Spec) checkAlarm() error {
	switch {
	case strings.HasPrefix(s.Alarm, "arn:") && strings.Contains(s.Alarm, ":alarm:"):
		return errors.New("give the alarm's name, not its ARN")
	case utf8.RuneCountInString(s.Alarm) > maxAlarmName:
		return fmt.Errorf("an alarm's name has at most %d characters", maxAlarmName)
	case strings.ContainsFunc(s.Alarm, func(r rune) bool { return r <= unicode.MaxASCII && unicode.IsControl(r) }):
		return errors.New("an alarm's name has no line break or other control character: remove it")
	}
	return nil
}

func (s Spec) checkURL() error {
	if s.URL == "" {
		return nil
	}
	if len(s.URL) > maxURLBytes {
		return fmt.Errorf("a URL has at most %d bytes", maxURLBytes)
	}
	u, err := url.Parse(s.URL) // its error quotes the URL
	switch {
	case err != nil || strings.Contains(s.URL, " ") || hasTornPassword(u):
		return errors.New("it is not a valid URL: percent-encode any space or special character, also in a password")
	case s.Query != "" && strings.HasSuffix(strings.TrimRight(u.Path, "/"), "/"+queryPath):
		return errors.New("give the Prometheus server's base URL, without /" + queryPath)
	case s.onCluster() && !isPlainPath(u):
		return errors.New(`a path on the cluster has no "//", "." or "..": write it like /api/v1/namespaces/NAMESPACE/services/NAME:PORT/proxy/PATH`)
	case s.onCluster():
		return nil
	case u.Scheme != "http" && u.Scheme != "https":
		return errors.New("a URL starts with https:// or http://, or with / for a path on the cluster's API")
	case u.Hostname() == "":
		return errors.New("the URL needs a host, like https://example.com/healthz")
	}
	if _, err := strconv.ParseUint(port(u), 10, 16); err != nil {
		return errors.New("the URL's port is at most 65535")
	}
	return nil
}

// hasTornPassword spots "https://user:12/ab@host", where a "/", "?" or "#" in the password has
// ended the host early. The gate's name would show that password.
func hasTornPassword(u *url.URL) bool {
	rest := u.EscapedPath() + "?" + u.RawQuery + "#" + u.Fragment
	before, _, found := strings.Cut(rest, "@")
	return found && u.User == nil && strings.Contains(u.Host, ":") && !strings.Contains(before, "=") && !strings.HasSuffix(before, "/")
}

// isPlainPath reports whether a path leads where it seems to, however a server decodes or tidies it.
func isPlainPath(u *url.URL) bool {
	return u.Host == "" && u.User == nil && !strings.Contains(u.Path, "//") && !strings.Contains(u.Path, `\`) &&
		!slices.ContainsFunc(strings.Split(u.Path, "/"), func(part string) bool { return part == "." || part == ".." })
}

func (s Spec) checkQuery() error {
	switch {
	case len(s.Query) > maxQueryBytes:
		return fmt.Errorf("a query has at most %d bytes: put a longer one in an alerting rule, and query ALERTS", maxQueryBytes)
	case s.Query != "" && strings.TrimSpace(s.Query) == "":
		return errors.New("the query is blank: write one that returns a series when something is wrong")
	}
	return nil
}

func (s Spec) checkHeaders() error {
	if len(s.Headers) > maxHeaders {
		return fmt.Errorf("there can be at most %d headers", maxHeaders)
	}
	size, seen := 0, map[string]bool{}
	for _, written := range slices.Sorted(maps.Keys(s.Headers)) {
		name, value := http.CanonicalHeaderKey(written), s.Headers[written]
		size += len(name) + len(value)
		switch {
		case size > maxHeaderBytes:
			return fmt.Errorf("the headers have at most %d bytes in all", maxHeaderBytes)
		case !httpguts.ValidHeaderFieldName(name):
			return errors.New("a header's name is one word, like X-Scope-OrgID, with no space or colon")
		case !httpguts.ValidHeaderFieldValue(value):
			return errors.New("a header's value has a line break or another control character: trim it")
		case seen[name]:
			return errors.New("two headers differ only in case: keep one")
		case slices.Contains([]string{"Accept-Encoding", "Connection", "Content-Length", "Transfer-Encoding", "Upgrade"}, name):
			return errors.New("the HTTP client sets Accept-Encoding, Connection, Content-Length, Transfer-Encoding and Upgrade itself: remove that header")
		case s.onCluster() && (name == "Authorization" || name == "Host" || strings.HasPrefix(name, "Impersonate-")):
			return errors.New("a path on the cluster is asked with the cluster's own credentials: remove any Authorization, Host or Impersonate header")
		case name == "Authorization" && s.url().User != nil:
			return errors.New("the URL has a user and password too: keep those or the Authorization header")
		}
		seen[name] = true
	}
	return nil
}

func (s Spec) onCluster() bool { return strings.HasPrefix(s.URL, "/") }

// url is empty if it does not parse, which Check refuses.
func (s Spec) url() *url.URL {
	u, err := url.Parse(s.URL)
	if err != nil || hasTornPassword(u) {
		return &url.URL{}
	}
	return u
}

// publicURL leaves out the parts of the URL where credentials are put.
func (s Spec) publicURL() string {
	u := s.url()
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}
