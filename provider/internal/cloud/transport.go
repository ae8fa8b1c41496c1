package cloud

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"golang.org/x/net/http/httpproxy"
)

const requestTimeout = 30 * time.Second

// transportOptions say through which proxy requests go, and whose certificates they trust.
func (id Identity) transportOptions() ([]func(*config.LoadOptions) error, error) {
	proxy, err := id.proxy()
	if err != nil {
		return nil, err
	}
	client := awshttp.NewBuildableClient().WithTimeout(requestTimeout).WithTransportOptions(func(t *http.Transport) {
		t.Proxy = func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }
		t.TLSClientConfig.InsecureSkipVerify = id.Insecure
	})
	options := []func(*config.LoadOptions) error{config.WithHTTPClient(client)}
	if id.CustomCABundle != "" {
		bundle, err := os.ReadFile(expandPath(id.CustomCABundle))
		if err != nil {
			return nil, fmt.Errorf("the AWS provider's `customCaBundle` must be the path of a PEM file: %w", errors.Unwrap(err))
		}
		options = append(options, config.WithCustomCABundle(bytes.NewReader(bundle)))
	}
	return options, nil
}

// proxy follows the AWS provider: each setting overrides its environment variable, and
// `httpProxy` also serves HTTPS when nothing else does.
func (id Identity) proxy() (func(*url.URL) (*url.URL, error), error) {
	for _, setting := range [][2]string{{"httpProxy", id.HTTPProxy}, {"httpsProxy", id.HTTPSProxy}} {
		// The parser's error quotes the password. So would the dialer's, had a "/" in it ended the host.
		if u, err := url.Parse(setting[1]); err != nil || strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@") {
			return nil, fmt.Errorf("the AWS provider's `%s` must be a URL, with any special character of a password percent-encoded", setting[0])
		}
	}
	proxies := httpproxy.FromEnvironment()
	proxies.HTTPProxy = cmp.Or(id.HTTPProxy, proxies.HTTPProxy)
	proxies.HTTPSProxy = cmp.Or(id.HTTPSProxy, proxies.HTTPSProxy, id.HTTPProxy)
	proxies.NoProxy = cmp.Or(id.NoProxy, proxies.NoProxy)
	return proxies.ProxyFunc(), nil
}
