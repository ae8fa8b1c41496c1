package userdata

import (
	"encoding/base64"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var powerShellLiteral = regexp.MustCompile(`FromBase64String\('([^']*)'\)|'((?:[^']|'')*)'`)

// literalsIn returns the value of each string in a PowerShell script.
func literalsIn(t require.TestingT, script string) []string {
	var values []string
	for _, m := range powerShellLiteral.FindAllStringSubmatch(script, -1) {
		decoded, err := base64.StdEncoding.DecodeString(m[1])
		require.NoError(t, err)
		values = append(values, string(decoded)+strings.ReplaceAll(m[2], "''", "'"))
	}
	return values
}

func TestWindowsParsesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		spec := custom(Spec{
			AMIType:       windows,
			BeforeJoin:    awkwardText().Draw(t, "beforeJoin"),
			AfterJoin:     awkwardText().Draw(t, "afterJoin"),
			KubeletArgs:   kubeletFlags().Draw(t, "kubeletArgs"),
			BootstrapArgs: []string{"-ExcludedSnatCIDRs", awkwardText().Draw(t, "value")},
		})
		document := render(t, spec)

		assert.Equal(t, 2, strings.Count(document, "<"), "the only tags are ours")
		assert.True(t, isPlainASCII(document))
		assert.Equal(t, []string{
			"\ufeff" + spec.BeforeJoin,
			"shop", "https://api.example.com", "Q0E=", "172.16.8.0/22", "172.16.8.10",
			strings.Join(spec.KubeletArgs, " "), spec.BootstrapArgs[1],
			"\ufeff" + spec.AfterJoin,
		}, literalsIn(t, document))
	})
}

func TestWindowsTakesTheUsersDNSAddress(t *testing.T) {
	document := render(t, custom(Spec{AMIType: windows, BootstrapArgs: []string{"-DNSClusterIP", "169.254.20.10"}}))
	assert.Contains(t, document, "-DNSClusterIP '169.254.20.10'")
	assert.Equal(t, 1, strings.Count(document, "-DNSClusterIP"))
}
