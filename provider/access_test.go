package provider

import (
	"context"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/pulumi/pulumi/sdk/v3/go/propertyrpc"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

func TestTheProvidersNetworkSettingsAreRead(t *testing.T) {
	req := &pulumirpc.ConstructRequest{Config: map[string]string{
		"aws:stsRegion": "eu-north-1", "aws:useDualstackEndpoint": "true", "aws:insecure": "true", "aws:customCaBundle": "$CI/ca.pem",
		"aws:httpProxy": "http://a", "aws:httpsProxy": "http://b", "aws:noProxy": "c",
	}}

	access, err := resolveAccess(t.Context(), nil, req, property.Map{})

	require.NoError(t, err)
	assert.Equal(t, cloud.Identity{
		STSRegion: "eu-north-1", UseDualStackEndpoint: true, Insecure: true, CustomCABundle: "$CI/ca.pem",
		HTTPProxy: "http://a", HTTPSProxy: "http://b", NoProxy: "c",
	}, access.AWS)
}

// oneProvider is an engine that knows the settings of one provider.
type oneProvider struct {
	pulumirpc.ResourceMonitorClient
	settings property.Map
}

func (m oneProvider) Invoke(context.Context, *pulumirpc.ResourceInvokeRequest, ...grpc.CallOption) (*pulumirpc.ResourceInvokeResponse, error) {
	return &pulumirpc.ResourceInvokeResponse{Return: propertyrpc.Marshal(property.Map{}.Set("state", property.New(m.settings)))}, nil
}

func TestAKubeconfigMayBeAnObject(t *testing.T) {
	whole := parse(t, `{
		"current-context": "a",
		"contexts": [{"name": "a", "context": {"cluster": "a"}}],
		"clusters": [{"name": "a", "cluster": {"server": "https://127.0.0.1:1"}}]
	}`)
	for name, resolve := range map[string]func(property.Map) (*engine, *pulumirpc.ConstructRequest, property.Map){
		"as the input": func(settings property.Map) (*engine, *pulumirpc.ConstructRequest, property.Map) {
			return nil, &pulumirpc.ConstructRequest{}, settings
		},
		"in a provider": func(settings property.Map) (*engine, *pulumirpc.ConstructRequest, property.Map) {
			providers := map[string]string{"kubernetes": "urn:pulumi:test::shop::pulumi:providers:kubernetes::k8s::id"}
			return &engine{monitor: oneProvider{settings: settings}}, &pulumirpc.ConstructRequest{Providers: providers}, property.Map{}
		},
	} {
		t.Run(name, func(t *testing.T) {
			e, req, inputs := resolve(property.Map{}.Set("kubeconfig", property.New(whole).WithSecret(true)))
			access, err := resolveAccess(t.Context(), e, req, inputs)
			require.NoError(t, err)
			assert.True(t, access.ClusterKnown)
			config, err := access.Kubernetes.Config()
			require.NoError(t, err)
			assert.Equal(t, "https://127.0.0.1:1", config.Host)

			e, req, inputs = resolve(property.Map{}.Set("kubeconfig", property.New(whole.Set("clusters", value.Unknown()))))
			access, err = resolveAccess(t.Context(), e, req, inputs)
			require.NoError(t, err)
			assert.False(t, access.ClusterKnown, "part of it is unknown")

			e, req, inputs = resolve(parse(t, `{"kubeconfig": ["a"]}`))
			_, err = resolveAccess(t.Context(), e, req, inputs)
			require.ErrorContains(t, err, "kubeconfig: must be")
		})
	}
}
