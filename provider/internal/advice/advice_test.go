package advice

import (
	"bytes"
	"compress/gzip"
	"flag"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/eksroll/pulumi-eksroll/provider/internal/userdata"
)

const (
	al2          = "AL2_x86_64"
	al2023       = "AL2023_x86_64_STANDARD"
	bottlerocket = "BOTTLEROCKET_x86_64"
	windows      = "WINDOWS_CORE_2022_x86_64"
)

func creatingOn(clusterVersion string) Facts {
	return Facts{ClusterVersion: clusterVersion, Creating: true}
}

func creatingFrom(template Template) Facts {
	return Facts{Template: &template, Creating: true}
}

func TestMessages(t *testing.T) {
	const lostCredentials = "pods off the host network cannot use the node role's credentials; give them EKS Pod Identity " +
		"or IRSA, or set metadataOptions.httpPutResponseHopLimit to 2 in "
	const besideImage = "EKS refuses it when the launch template sets imageId; remove one of the two"

	for name, tc := range map[string]struct {
		group Group
		facts Facts
		want  []Finding
	}{
		"to AL2023 without a template": {
			Group{AMIType: al2023, PriorAMIType: al2}, creatingOn("1.32"),
			[]Finding{{"amiType", "on AL2023 the metadata hop limit falls to 1, so " + lostCredentials + "a launch template", false}},
		},
		"to AL2023 with a template that sets no hop limit": {
			Group{AMIType: al2023, PriorAMIType: al2, HasLaunchTemplate: true}, creatingFrom(Template{}),
			[]Finding{{"launchTemplate", "it does not raise the metadata hop limit, and at AL2023's default of 1 " + lostCredentials + "the template", false}},
		},
		"AL2 on a cluster past its end": {
			Group{AMIType: "AL2_ARM_64"}, creatingOn("1.33"),
			[]Finding{{"amiType", "AL2 ends at Kubernetes 1.32, and this group would run 1.33; use AL2023_ARM_64_STANDARD", true}},
		},
		"AL2 kept past its end": {
			Group{AMIType: al2, AMITypeKept: true}, creatingOn("1.33"),
			[]Finding{{"amiType", "it is unset, which keeps the AL2_x86_64 that runs, but AL2 ends at Kubernetes 1.32, " +
				"and this group would run 1.33; set it to AL2023_x86_64_STANDARD", true}},
		},
		"AL2 updated in place past its end": {
			Group{AMIType: al2, Version: "1.34"}, Facts{},
			[]Finding{{"amiType", "AL2 ends at Kubernetes 1.32, and this group would run 1.34; use AL2023_x86_64_STANDARD", true}},
		},
		"version behind the cluster": {
			Group{Version: "1.9"}, creatingOn("1.32"),
			[]Finding{{"version", "a new group must run its cluster's Kubernetes version, 1.32, not 1.9; set it to the cluster's version, or remove it", true}},
		},
		"version ahead of the cluster": {
			Group{Version: "1.33"}, creatingOn("1.32"),
			[]Finding{{"version", "a new group must run its cluster's Kubernetes version, 1.32, not 1.33; " +
				"unless this run upgrades the cluster first, set it to the cluster's version, or remove it", false}},
		},
		"leading v": {
			Group{ReleaseVersion: "v1.32.0-20250103"}, Facts{},
			[]Finding{{"releaseVersion", `EKS takes no leading "v"; write "1.32.0-20250103"`, true}},
		},
		"the AMI's own tag": {
			Group{ReleaseVersion: "v20250103"}, Facts{},
			[]Finding{{"releaseVersion", `EKS takes no leading "v"; take it from getRecommendedRelease, or remove it`, true}},
		},
		"another OS's release": {
			Group{AMIType: bottlerocket, ReleaseVersion: "1.32.0-20250103"}, Facts{},
			[]Finding{{"releaseVersion", `"1.32.0-20250103" is a release of Amazon Linux, but amiType is BOTTLEROCKET_x86_64; ` +
				"take it from getRecommendedRelease, or remove it", true}},
		},
		"a release in no known format": {
			Group{AMIType: bottlerocket, ReleaseVersion: "1.34.0"}, Facts{},
			[]Finding{{"releaseVersion", `"1.34.0" does not look like a release of Bottlerocket, such as 1.34.0-18d04e52; ` +
				"take it from getRecommendedRelease, or remove it", false}},
		},
		"a release for another version": {
			Group{AMIType: windows, Version: "1.33", ReleaseVersion: "1.32-2025.01.15"}, Facts{},
			[]Finding{{"releaseVersion", `"1.32-2025.01.15" is for Kubernetes 1.32, but version is 1.33; take it from getRecommendedRelease, or remove it`, true}},
		},
		"a release behind the cluster": {
			Group{AMIType: al2023, ReleaseVersion: "1.31.4-20250103"}, creatingOn("1.32"),
			[]Finding{{"releaseVersion", "a new group must run its cluster's Kubernetes version, 1.32, not 1.31; " +
				"take it from getRecommendedRelease, or remove it", true}},
		},
		"what a template takes over": {
			Group{HasLaunchTemplate: true, HasDiskSize: true, HasRemoteAccess: true}, Facts{Creating: true},
			[]Finding{
				{"diskSize", "EKS refuses it beside a launch template; move it to the template's blockDeviceMappings", true},
				{"remoteAccess", "EKS refuses it beside a launch template; move it to the template's keyName and vpcSecurityGroupIds", true},
			},
		},
		"what an image takes over": {
			Group{HasLaunchTemplate: true, AMIType: al2023, Version: "1.32", ReleaseVersion: "ami-1"},
			creatingFrom(Template{ImageID: "ami-1", UserData: []byte("kind: NodeConfig")}),
			[]Finding{{"amiType", besideImage, true}, {"version", besideImage, true}, {"releaseVersion", besideImage, true}},
		},
		"$Latest": {
			Group{HasLaunchTemplate: true, LaunchTemplateVersion: "$Latest"}, Facts{},
			[]Finding{{"launchTemplate.version", `EKS stores "$Latest" as a number, so every run sees a change and none can tell ` +
				"when the template did change; write the launch template's latestVersion output instead", false}},
		},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, tc.want, Check(tc.group, tc.facts)) })
	}
}

func TestAnImageInAMovingVersionIsOnlyAWarning(t *testing.T) {
	findings := Check(Group{HasLaunchTemplate: true, LaunchTemplateVersion: "$Latest", AMIType: al2023, HasDiskSize: true}, creatingFrom(Template{ImageID: "ami-1"}))

	refused := map[string]bool{}
	for _, finding := range findings {
		refused[finding.Property] = finding.Refused
	}
	assert.Equal(t, map[string]bool{"diskSize": true, "amiType": false, "launchTemplate": false, "launchTemplate.version": false}, refused)
}

func TestSilence(t *testing.T) {
	for name, tc := range map[string]struct {
		group Group
		facts Facts
	}{
		"nothing known":                 {Group{}, Facts{Creating: true}},
		"a first group on AL2023":       {Group{AMIType: al2023}, creatingOn("1.33")},
		"already on AL2023":             {Group{AMIType: al2023, PriorAMIType: "AL2023_ARM_64_STANDARD"}, creatingOn("1.33")},
		"a raised hop limit":            {Group{AMIType: al2023, PriorAMIType: al2, HasLaunchTemplate: true}, creatingFrom(Template{HopLimit: 2})},
		"a template that was not read":  {Group{AMIType: al2023, PriorAMIType: al2, HasLaunchTemplate: true}, creatingOn("1.32")},
		"the last version with AL2":     {Group{AMIType: al2, Version: "1.32", ReleaseVersion: "1.32.0-20250103"}, creatingOn("1.32")},
		"AL2 running behind an upgrade": {Group{AMIType: al2, Version: "1.32"}, Facts{ClusterVersion: "1.33"}},
		"a hash of digits":              {Group{AMIType: bottlerocket, ReleaseVersion: "1.34.0-18304452"}, creatingOn("1.32")},
	} {
		t.Run(name, func(t *testing.T) { assert.Empty(t, Check(tc.group, tc.facts)) })
	}
}

func TestUserData(t *testing.T) {
	cluster := userdata.Cluster{Name: "shop", Endpoint: "https://api.example.com", CertificateAuthority: "Q0E=", ServiceCIDR: "10.100.0.0/16"}
	joining := func(amiType string) []byte {
		data, err := userdata.Render(userdata.Spec{AMIType: amiType, CustomAMI: true, Cluster: cluster})
		require.NoError(t, err)
		return data
	}
	running := func(script string) []byte {
		data, err := userdata.Render(userdata.Spec{AMIType: al2, BeforeJoin: script})
		require.NoError(t, err)
		return data
	}
	gzipped := func(data []byte) []byte {
		var out bytes.Buffer
		writer := gzip.NewWriter(&out)
		_, err := writer.Write(data)
		require.NoError(t, err)
		require.NoError(t, writer.Close())
		return out.Bytes()
	}

	for name, tc := range map[string]struct {
		amiType, imageID string
		userData         []byte
		want             string
	}{
		"bootstrap.sh":              {al2023, "", joining(al2), "uses /etc/eks/bootstrap.sh"},
		"bootstrap.sh in base64":    {al2023, "", running("echo é; /etc/eks/bootstrap.sh shop"), "uses /etc/eks/bootstrap.sh"},
		"bootstrap.sh in a comment": {al2023, "", running("# was /etc/eks/bootstrap.sh"), ""},
		"bootstrap.sh on AL2":       {al2, "", joining(al2), ""},
		"a bare script":             {al2023, "", []byte("#!/bin/bash\ntrue\n"), "not MIME multipart"},
		"none":                      {al2023, "", nil, ""},
		"custom with none":          {"CUSTOM", "ami-1", nil, "if ami-1 is AL2023"},
		"custom with bootstrap.sh":  {"", "ami-1", joining(al2), "has no NodeConfig"},
		"custom AL2023":             {"CUSTOM", "ami-1", joining(al2023), ""},
		"custom AL2023, compressed": {"CUSTOM", "ami-1", gzipped(joining(al2023)), ""},
		"custom Bottlerocket":       {"CUSTOM", "ami-1", joining(bottlerocket), ""},
		"custom Windows":            {"CUSTOM", "ami-1", joining(windows), ""},
	} {
		t.Run(name, func(t *testing.T) {
			findings := Check(Group{AMIType: tc.amiType, HasLaunchTemplate: true},
				creatingFrom(Template{ImageID: tc.imageID, UserData: tc.userData}))
			if tc.want == "" {
				assert.Empty(t, findings)
				return
			}
			require.Len(t, findings, 1)
			assert.Contains(t, findings[0].Message, tc.want)
			assert.False(t, findings[0].Refused)
		})
	}
}

// A group that runs today must not start to fail because its cluster or its template moved on.
func TestOnlyItsOwnInputsRefuseARunningGroup(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		require.NoError(t, seed.Set("1"))
	}
	rapid.Check(t, func(t *rapid.T) {
		oneOf := func(label string, values ...string) string { return rapid.SampledFrom(values).Draw(t, label) }
		group := Group{
			AMIType:           oneOf("amiType", "", al2, al2023, "CUSTOM"),
			Version:           oneOf("version", "", "1.31"),
			ReleaseVersion:    oneOf("releaseVersion", "", "1.31.4-20250103"),
			HasDiskSize:       rapid.Bool().Draw(t, "diskSize"),
			HasLaunchTemplate: true,
		}
		facts := Facts{
			ClusterVersion: oneOf("clusterVersion", "", "1.31", "1.34", "nonsense"),
			Template:       &Template{ImageID: oneOf("imageId", "", "ami-1"), UserData: rapid.SliceOf(rapid.Byte()).Draw(t, "userData")},
		}
		for _, finding := range Check(group, facts) {
			assert.False(t, finding.Refused, finding.Message)
		}
	})
}

func TestCNI(t *testing.T) {
	const old = "registry.example:5000/amazon-k8s-cni:v1.9.3-eksbuild.1@sha256:12ab"
	assert.Equal(t,
		[]Finding{{"amiType", "AL2023 needs VPC CNI 1.16.2 or later, and the cluster runs 1.9.3; upgrade the vpc-cni add-on first", false}},
		CheckCNI(Group{AMIType: al2023}, old))
	assert.Empty(t, CheckCNI(Group{AMIType: al2}, old))
	for _, image := range []string{"amazon-k8s-cni:v1.16.2-eksbuild.1", "amazon-k8s-cni@sha256:12ab", ""} {
		assert.Empty(t, CheckCNI(Group{AMIType: al2023}, image), image)
	}
}
