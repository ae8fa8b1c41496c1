package provider

import (
	"context"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

type versionAnswer struct {
	pulumirpc.EngineClient
	code codes.Code
}

func (a versionAnswer) RequirePulumiVersion(context.Context, *pulumirpc.RequirePulumiVersionRequest, ...grpc.CallOption) (*pulumirpc.RequirePulumiVersionResponse, error) {
	return nil, status.Error(a.code, "the cause")
}

func TestAnOlderCLIGetsAClearError(t *testing.T) {
	for _, answer := range []codes.Code{codes.Unimplemented, codes.Unknown} {
		assert.EqualError(t, requireCLI(t.Context(), versionAnswer{code: answer}),
			"eksroll needs Pulumi CLI 3.252.0 or later; upgrade the CLI and run the command again")
	}
}

func TestOnlyAnOldCLIIsCalledOld(t *testing.T) {
	err := requireCLI(t.Context(), versionAnswer{code: codes.Unavailable})
	assert.ErrorContains(t, err, "the cause")
	assert.NotContains(t, err.Error(), "upgrade")
}

// The id is in state and in tags. This one is what 0.1.0 wrote.
func TestThePluginIDOutlastsAnUpgrade(t *testing.T) {
	assert.Equal(t, "0.1.0-8bbc60e9", instance{urn: "urn:pulumi:dev::lab::pulumi:providers:eksroll::default", id: "any"}.pluginID())
}

func TestThePluginFileNamesTheOldestCLI(t *testing.T) {
	plugin, err := workspace.LoadPluginProject("../PulumiPlugin.yaml")
	require.NoError(t, err)
	require.Equal(t, ">="+oldestCLI, plugin.RequiredPulumiVersion)
}
