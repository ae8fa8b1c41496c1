package schema

import (
	"encoding/base64"
	"testing"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUserDataIsAsSecretAsItsInputs(t *testing.T) {
	flag := property.New("--max-pods=58")
	for name, tc := range map[string]struct {
		kubeletArgs property.Value
		secret      bool
	}{
		"plain":       {property.New([]property.Value{flag}), false},
		"secret list": {property.New([]property.Value{flag}).WithSecret(true), true},
		"secret item": {property.New([]property.Value{flag.WithSecret(true)}), true},
	} {
		t.Run(name, func(t *testing.T) {
			resp, err := infer.Function(&GetNodeUserData{}).Invoke(t.Context(), p.InvokeRequest{
				Args: property.NewMap(map[string]property.Value{
					"amiType":     property.New("AL2023_x86_64_STANDARD"),
					"kubeletArgs": tc.kubeletArgs,
				}),
			})
			require.NoError(t, err)
			require.Empty(t, resp.Failures)

			userData := resp.Return.Get("userData")
			assert.Equal(t, tc.secret, userData.Secret())
			decoded, err := base64.StdEncoding.DecodeString(userData.AsString())
			require.NoError(t, err)
			assert.Contains(t, string(decoded), "--max-pods=58")
		})
	}
}
