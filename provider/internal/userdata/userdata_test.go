package userdata

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const (
	al2          = "AL2_x86_64"
	al2023       = "AL2023_x86_64_STANDARD"
	bottlerocket = "BOTTLEROCKET_x86_64"
	windows      = "WINDOWS_CORE_2022_x86_64"

	nodeConfig = "---\napiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  instance:\n    localStorage:\n      strategy: RAID0\n"
)

var update = flag.Bool("update", false, "rewrite the golden files; that replaces the nodes of everyone who upgrades") //nolint:gochecknoglobals // a test flag

// TestMain seeds the property tests, unless -rapid.seed says otherwise.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

// custom is s for a custom AMI.
func custom(s Spec) Spec {
	s.CustomAMI = true
	s.Cluster = Cluster{Name: "shop", Endpoint: "https://api.example.com", CertificateAuthority: "Q0E=", ServiceCIDR: "172.16.8.0/22"}
	return s
}

func withCIDR(cidr string, s Spec) Spec {
	s.Cluster.ServiceCIDR = cidr
	return s
}

// awkwardText is made of whatever means something to MIME, a shell, YAML, TOML or PowerShell.
func awkwardText() *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		pieces := rapid.SampledFrom([]string{
			"'", `"`, `\`, "`", "$HOME", "$(id)", "%s", "#", ": ", " ", "\t", "\n", "\r\n", "\x1b", "é", "’", "😀", "word",
			"\n--" + boundary + "\n", "\n--" + boundary + "--\n", "\n--//\n", "\n---\n", "\nEOF\n", "</powershell>", "]]",
		})
		return strings.Join(rapid.SliceOfN(pieces, 1, 8).Draw(t, "pieces"), "")
	})
}

func kubeletFlags() *rapid.Generator[[]string] {
	return rapid.SliceOfN(rapid.StringMatching("--[a-z]{1,5}=[a-zé😀<>%$#:,*&{}`;|]{0,8}"), 1, 3)
}

func render(t require.TestingT, spec Spec) string {
	data, err := Render(spec)
	require.NoError(t, err)
	return string(data)
}

func TestBytesNeverChange(t *testing.T) {
	const before, after = "echo 'before'\n", "echo 'after'\n"
	flags := []string{"--max-pods=58", "--eviction-hard=memory.available<200Mi"}
	const settings = "[settings.kubernetes]\nmax-pods = 58\n\n[settings.kubernetes.node-labels]\n\"example.com/team\" = \"shop\"\n"

	for name, spec := range map[string]Spec{
		"al2": {AMIType: al2, BeforeJoin: before},
		"al2-custom": custom(Spec{
			AMIType: al2, BeforeJoin: before, AfterJoin: after, KubeletArgs: flags, BootstrapArgs: []string{"--use-max-pods", "false"},
		}),
		"al2-ipv6":            withCIDR("fd00:1::/108", custom(Spec{AMIType: al2})),
		"al2023":              {AMIType: al2023, BeforeJoin: before, AfterJoin: after, KubeletArgs: flags, NodeConfig: nodeConfig},
		"al2023-scripts":      {AMIType: al2023, BeforeJoin: before, AfterJoin: after},
		"al2023-custom":       custom(Spec{AMIType: al2023, KubeletArgs: flags}),
		"al2023-unicode":      {AMIType: al2023, BeforeJoin: "#!/usr/bin/env python3\nprint('" + strings.Repeat("é", 30) + "')\n"},
		"bottlerocket":        {AMIType: bottlerocket, BottlerocketSettings: settings},
		"bottlerocket-custom": custom(Spec{AMIType: bottlerocket, BottlerocketSettings: settings}),
		"windows":             {AMIType: windows, BeforeJoin: before},
		"windows-custom": custom(Spec{
			AMIType: windows, BeforeJoin: before, AfterJoin: after, KubeletArgs: flags, BootstrapArgs: []string{"-ContainerRuntime", "containerd"},
		}),
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join("testdata", name+".golden")
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(render(t, spec)), 0o644))
			}
			want, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Equal(t, string(want), render(t, spec))
		})
	}
}

func TestNothingAskedIsNoUserData(t *testing.T) {
	for _, amiType := range []string{al2, al2023, bottlerocket, windows} {
		assert.Empty(t, render(t, Spec{AMIType: amiType}), amiType)
	}
}

func TestNoInputIsDropped(t *testing.T) {
	for property, set := range map[string]func(*Spec){
		"beforeJoin":           func(s *Spec) { s.BeforeJoin = "true" },
		"afterJoin":            func(s *Spec) { s.AfterJoin = "true" },
		"kubeletArgs":          func(s *Spec) { s.KubeletArgs = []string{"--v=2"} },
		"bootstrapArgs":        func(s *Spec) { s.BootstrapArgs = []string{"--local-disks", "raid0"} },
		"nodeConfig":           func(s *Spec) { s.NodeConfig = nodeConfig },
		"bottlerocketSettings": func(s *Spec) { s.BottlerocketSettings = `settings.motd = "hello"` },
		"clusterName":          func(s *Spec) { s.Cluster.Name = "other" },
		"clusterServiceCidr":   func(s *Spec) { s.Cluster.ServiceCIDR = "10.9.0.0/16" },
	} {
		for _, amiType := range []string{al2, al2023, bottlerocket, windows} {
			for _, without := range []Spec{{AMIType: amiType}, custom(Spec{AMIType: amiType})} {
				with := without
				set(&with)
				if data, err := Render(with); err != nil {
					assert.ErrorContains(t, err, property+": ")
				} else {
					assert.NotEqual(t, render(t, without), string(data), "%s in %+v", property, with)
				}
			}
		}
	}
}

func TestErrorsNameThePropertyAndTheFix(t *testing.T) {
	flags := []string{"--v=2"}
	for _, tc := range []struct {
		spec Spec
		want string
	}{
		{Spec{AMIType: "CUSTOM"}, `^amiType: "CUSTOM" does not say which OS.*customAmi: true$`},
		{Spec{AMIType: al2, KubeletArgs: flags}, `^kubeletArgs: EKS joins AL2 nodes itself.*customAmi: true$`},
		{Spec{AMIType: windows, AfterJoin: "exit"}, `^afterJoin: EKS joins Windows nodes itself`},
		{Spec{AMIType: al2023, BootstrapArgs: flags}, `^bootstrapArgs: .*use kubeletArgs or nodeConfig$`},
		{Spec{AMIType: bottlerocket, BeforeJoin: "true", KubeletArgs: flags}, `^beforeJoin: .*\nkubeletArgs: .*settings.kubernetes`},
		{Spec{AMIType: al2023, KubeletArgs: []string{"--v=2", "--a=1 --b=2"}}, `^kubeletArgs\[1\]: .*one flag an item`},
		{Spec{AMIType: al2023, BeforeJoin: "a\x00b"}, `^beforeJoin: it holds a NUL`},
		{Spec{AMIType: al2023, BeforeJoin: strings.Repeat("x", maxSize)}, `EC2 takes 16384; shorten beforeJoin`},
		{Spec{AMIType: al2023, NodeConfig: "kubelet: {}"}, `^nodeConfig: start it with`},
		{Spec{AMIType: al2023, NodeConfig: "{"}, `^nodeConfig: it is not a YAML mapping`},
		{Spec{AMIType: al2023, NodeConfig: nodeConfig + nodeConfig}, `^nodeConfig: .*give one document`},
		{Spec{AMIType: al2023, CustomAMI: true}, `^clusterName: .*\nclusterEndpoint: .*\nclusterCertificateAuthority: .*\nclusterServiceCidr: `},
		{Spec{AMIType: al2023, Cluster: Cluster{Name: "shop"}}, `^clusterName: .*remove it, or set customAmi: true$`},
		{withCIDR("10.0.0.0/30", custom(Spec{AMIType: al2})), `^clusterServiceCidr: a custom AMI needs`},
		{withCIDR("fd00::/108", custom(Spec{AMIType: windows})), `^clusterServiceCidr: Windows nodes cannot join an IPv6 cluster`},
		{custom(Spec{AMIType: al2, KubeletArgs: flags, BootstrapArgs: []string{"--kubelet-extra-args", "--v=3"}}), `^bootstrapArgs: .*move them there$`},
		{Spec{AMIType: bottlerocket, BottlerocketSettings: "["}, `^bottlerocketSettings: it is not TOML`},
		{Spec{AMIType: bottlerocket, BottlerocketSettings: "[kubernetes]"}, `^bottlerocketSettings: put everything under the settings table`},
		{custom(Spec{AMIType: bottlerocket, BottlerocketSettings: "settings.kubernetes = 1"}), `settings.kubernetes must be a table$`},
		{custom(Spec{AMIType: bottlerocket, BottlerocketSettings: `settings.kubernetes.api-server = "x"`}), `comes from clusterEndpoint; remove it$`},
	} {
		_, err := Render(tc.spec)
		require.Error(t, err, tc.want)
		assert.Regexp(t, tc.want, err.Error())
	}
}
