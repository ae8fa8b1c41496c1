package userdata

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestBottlerocketMergesTheClusterIntoTheSettings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := awkwardText().Draw(t, "text")
		quoted, err := json.Marshal(text) // A JSON string is also a TOML string.
		require.NoError(t, err)
		spec := custom(Spec{AMIType: bottlerocket, BottlerocketSettings: fmt.Sprintf(
			"[settings.kubernetes]\ncluster-dns-ip = '169.254.20.10'\nnode-labels.%s = %[1]s", quoted)})

		var parsed struct {
			Settings struct{ Kubernetes map[string]any }
		}
		_, err = toml.Decode(render(t, spec), &parsed)
		require.NoError(t, err)
		assert.Equal(t, map[string]any{
			"cluster-name":        "shop",
			"api-server":          "https://api.example.com",
			"cluster-certificate": "Q0E=",
			"cluster-dns-ip":      "169.254.20.10",
			"node-labels":         map[string]any{text: text},
		}, parsed.Settings.Kubernetes)
		assert.Equal(t, render(t, spec), render(t, spec))
	})
}
