package cloud

import (
	"cmp"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fakeAWS answers DescribeCluster and the calls that assume a role.
type fakeAWS struct {
	// scopes has the access key, region and service of each signed call.
	scopes []string
}

func (f *fakeAWS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, scope, signed := strings.Cut(r.Header.Get("Authorization"), "Credential="); signed {
		parts := strings.Split(scope, "/")
		f.scopes = append(f.scopes, parts[0]+" "+parts[2]+" "+parts[3])
	}
	if action := r.FormValue("Action"); action != "" {
		_, _ = fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>role%[2]s</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
			<SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
			action, r.FormValue("WebIdentityToken"))
		return
	}
	_, _ = fmt.Fprint(w, `{"cluster": {}}`)
}

func startFakeAWS(t *testing.T) (fake *fakeAWS, endpoint string) {
	fake = &fakeAWS{}
	server := httptest.NewServer(fake)
	t.Cleanup(server.Close)
	return fake, server.URL
}

func mustOpen(t *testing.T, id Identity) *Account {
	account, err := Open(t.Context(), id)
	require.NoError(t, err)
	return account
}

func describeAs(t *testing.T, id Identity) {
	_, err := mustOpen(t, id).Cluster(t.Context(), ClusterRef{Name: "prod"})
	require.NoError(t, err)
}

// inVariable writes a file, and returns a path to it that starts with a variable.
func inVariable(t *testing.T, contents string) string {
	t.Setenv("CI_FILES", t.TempDir())
	require.NoError(t, os.WriteFile(filepath.Join(os.Getenv("CI_FILES"), "file"), []byte(contents), 0o600))
	return "$CI_FILES/file"
}

// customEndpoints are the ways to send a service's calls to an endpoint.
func customEndpoints() map[string]func(t *testing.T, service, endpoint string) Identity {
	return map[string]func(t *testing.T, service, endpoint string) Identity{
		"endpoints": isolated,
		"AWS_ENDPOINT_URL": func(t *testing.T, _, endpoint string) Identity {
			id := isolated(t, "other", endpoint)
			t.Setenv("AWS_ENDPOINT_URL", endpoint)
			return id
		},
		"AWS_ENDPOINT_URL_<SERVICE>": func(t *testing.T, service, endpoint string) Identity {
			id := isolated(t, "other", endpoint)
			require.NoError(t, os.Unsetenv("AWS_ENDPOINT_URL")) // the SDK tells empty from unset
			t.Setenv("AWS_ENDPOINT_URL_"+strings.ToUpper(service), endpoint)
			return id
		},
	}
}

func TestATokenIsSignedForPublicSTS(t *testing.T) {
	for name, route := range customEndpoints() {
		t.Run(name, func(t *testing.T) {
			_, endpoint := startFakeAWS(t)
			id := route(t, "sts", endpoint)
			host := func() string {
				token, err := mustOpen(t, id).Token(t.Context(), ClusterRef{Region: "us-east-2", Name: "prod"})
				require.NoError(t, err)
				presigned, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(token, "k8s-aws-v1."))
				require.NoError(t, err)
				origin, _, _ := strings.Cut(string(presigned), "?")
				return origin
			}

			assert.Equal(t, "https://sts.us-east-2.amazonaws.com/", host())
			id.STSRegion, id.UseFIPSEndpoint, id.UseDualStackEndpoint = "eu-north-1", true, true
			assert.Equal(t, "https://sts.eu-north-1.amazonaws.com/", host())
		})
	}
}

func TestACustomEndpointWinsOverFIPSAndDualStack(t *testing.T) {
	for name, route := range customEndpoints() {
		t.Run(name, func(t *testing.T) {
			_, endpoint := startFakeAWS(t)
			id := route(t, "eks", endpoint)
			id.UseFIPSEndpoint, id.UseDualStackEndpoint = true, true
			describeAs(t, id)
		})
	}
}

func TestOtherServicesKeepFIPSAndDualStack(t *testing.T) {
	_, endpoint := startFakeAWS(t)
	id := isolated(t, "eks", endpoint)
	id.UseFIPSEndpoint, id.UseDualStackEndpoint = true, true
	options := func() autoscaling.EndpointResolverOptions {
		return autoscaling.NewFromConfig(mustOpen(t, id).in("", "autoscaling")).Options().EndpointOptions
	}

	assert.Equal(t, aws.FIPSEndpointStateEnabled, options().UseFIPSEndpoint)
	assert.Equal(t, aws.DualStackEndpointStateEnabled, options().UseDualStackEndpoint)
	t.Setenv("AWS_ENDPOINT_URL_AUTO_SCALING", endpoint)
	assert.Equal(t, aws.FIPSEndpointStateDisabled, options().UseFIPSEndpoint)
}

func TestTheProvidersEndpointWinsOverTheEnvironments(t *testing.T) {
	providers, endpoint := startFakeAWS(t)
	_, ambient := startFakeAWS(t)
	id := isolated(t, "eks", endpoint)
	t.Setenv("AWS_ENDPOINT_URL_EKS", ambient)

	describeAs(t, id)

	assert.Len(t, providers.scopes, 1)
}

func TestRolesAreAssumedAsTheProviderDoes(t *testing.T) {
	for name, tc := range map[string]struct {
		arrange func(*testing.T, *Identity)
		want    []string
	}{
		"assumeRole": {
			func(_ *testing.T, id *Identity) { id.AssumeRole = &Role{RoleARN: "deployer"} },
			[]string{"unused eu-north-1 sts", "role eu-west-1 eks"},
		},
		"a profile's role": {
			func(t *testing.T, id *Identity) {
				id.AccessKey, id.Profile = "", "ci"
				id.SharedConfigFiles = []string{inVariable(t,
					"[profile ci]\nrole_arn = deployer\nsource_profile = me\n[profile me]\naws_access_key_id = me\naws_secret_access_key = s\n")}
			},
			[]string{"me eu-north-1 sts", "role eu-west-1 eks"},
		},
		"a web identity": {
			func(t *testing.T, id *Identity) {
				id.WebIdentity = &Role{RoleARN: "ci", WebIdentityTokenFile: inVariable(t, "-jwt")}
			},
			[]string{"role-jwt eu-west-1 eks"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			fake, endpoint := startFakeAWS(t)
			bypassed, ambient := startFakeAWS(t)
			id := isolated(t, "eks", endpoint)
			t.Setenv("AWS_ENDPOINT_URL", ambient)
			id.Endpoints[0]["sts"], id.STSRegion, id.UseFIPSEndpoint = endpoint, "eu-north-1", true
			tc.arrange(t, &id)

			describeAs(t, id)

			assert.Equal(t, tc.want, fake.scopes)
			assert.Empty(t, bypassed.scopes)
		})
	}
}

func TestATokenFileGoesToTheAmbientEndpoint(t *testing.T) {
	fake, endpoint := startFakeAWS(t)
	id := isolated(t, "eks", endpoint)
	id.AccessKey, id.SecretKey, id.HTTPSProxy = "", "", endpoint // so that a request for AWS's own host ends here
	for key, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "", "AWS_ENDPOINT_URL": endpoint, "AWS_ROLE_ARN": "ci", "AWS_WEB_IDENTITY_TOKEN_FILE": os.ExpandEnv(inVariable(t, "-jwt")),
	} {
		t.Setenv(key, value)
	}

	describeAs(t, id)

	assert.Contains(t, fake.scopes, "role-jwt eu-west-1 eks")
}

func TestTrustsWhatTheProviderTrusts(t *testing.T) {
	server := httptest.NewTLSServer(&fakeAWS{})
	defer server.Close()

	id := isolated(t, "eks", server.URL)
	id.CustomCABundle = inVariable(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	describeAs(t, id)

	id.CustomCABundle += "-missing"
	_, err := Open(t.Context(), id)
	require.ErrorContains(t, err, "`customCaBundle`")

	id.CustomCABundle, id.Insecure = "", true
	describeAs(t, id)
}

// Loopback is never proxied, so this asks the transport and sends nothing.
func TestTakesTheProvidersProxy(t *testing.T) {
	const ambient, plain, secure = "http://127.0.0.1:1", "http://127.0.0.1:2", "http://me:hunter2@127.0.0.1:3"
	for name, tc := range map[string]struct{ env, http, https, no, want string }{
		"none":                   {},
		"the environment's":      {env: ambient, http: plain, want: ambient},
		"httpsProxy":             {env: ambient, http: plain, https: secure, want: secure},
		"httpProxy, for lack of": {http: plain, want: plain},
		"noProxy":                {https: secure, no: ".example"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, variable := range []string{"https_proxy", "no_proxy", "NO_PROXY"} {
				t.Setenv(variable, "")
			}
			t.Setenv("HTTPS_PROXY", tc.env)
			id := isolated(t, "eks", "")
			id.HTTPProxy, id.HTTPSProxy, id.NoProxy = tc.http, tc.https, tc.no

			transport := mustOpen(t, id).config.HTTPClient.(*awshttp.BuildableClient).GetTransport()
			proxy, err := transport.Proxy(&http.Request{URL: &url.URL{Scheme: "https", Host: "eks.example"}})

			require.NoError(t, err)
			assert.Equal(t, tc.want, cmp.Or(proxy, &url.URL{}).String())
		})
	}
}

func TestAProxysPasswordIsNotQuoted(t *testing.T) {
	for _, proxy := range []string{"http://me:hunter2%@127.0.0.1:1", "http://127.0.0.1:1/hunter2@127.0.0.1:1"} {
		id := isolated(t, "eks", "")
		id.HTTPSProxy = proxy
		_, err := Open(t.Context(), id)
		require.ErrorContains(t, err, "`httpsProxy`")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
