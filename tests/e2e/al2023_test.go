package e2e

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

func TestMigrationHazardsAreCaughtBeforeANodeIsLaunched(t *testing.T) {
	s := rolling(t)
	s.DaemonSet("aws-node", lab.InNamespace("kube-system"), func(w *lab.Workload) { w.Pod.Spec.Containers[0].Image = "amazon-k8s-cni:v1.15.1-eksbuild.1" })
	const mime = "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"b\"\n\n--b\nContent-Type: text/x-shellscript\n\n"
	id := s.AWS.AddLaunchTemplate("nodes",
		awssim.TemplateVersion{HopLimit: 2},
		awssim.TemplateVersion{HopLimit: 2, UserData: mime + "#!/bin/bash\n/etc/eks/bootstrap.sh lab\n--b--\n"},
		awssim.TemplateVersion{HopLimit: 2, ImageID: "ami-0123456789abcdef0", UserData: mime + "#!/bin/bash\necho hello\n--b--\n"})
	template := func(version string) lab.Map { return lab.Map{"id": id, "version": version} }
	migrated := s.RollingNodeGroup().With("amiType", lab.AL2023)
	preview := func(properties ...any) lab.Result {
		return s.stack.Set("workers", with(migrated, properties...)).Preview()
	}

	s.expectNoWrites(func() {
		preview().Succeeds("the metadata hop limit falls to 1", "AL2023 needs VPC CNI 1.16.2 or later, and the cluster runs 1.15.1")
		preview("launchTemplate", template("1")).Succeeds().Omits("hop limit")
		preview("launchTemplate", template("2")).Succeeds("bootstrap.sh")
		preview("launchTemplate", template("3"), "amiType", "CUSTOM").Succeeds("NodeConfig")
		preview("launchTemplate", template("3")).Fails("amiType:")
		preview("launchTemplate", template("$Default")).Succeeds("launchTemplate.version:")
		preview("launchTemplate", template("1"), "diskSize", 50).Fails("diskSize:")
		preview("launchTemplate", template("1"), "remoteAccess.ec2SshKey", "ops").Fails("remoteAccess:")
		preview("releaseVersion", "v1.32.0-20250103").Fails("releaseVersion:")
		preview("releaseVersion", "1.34.0-18d04e52").Fails("releaseVersion:")
		preview("version", "1.31").Fails("version:", "1.32")
		s.stack.Up().Fails("version:")

		s.EKS.SetVersion("1.33")
		preview("amiType", lab.AL2, "rotation", "1").Fails("amiType:", lab.AL2023)
		// EKS refuses nothing of the group that is already running.
		preview("amiType", lab.AL2).Succeeds("the nodes run Kubernetes 1.32 and the cluster 1.33").Omits("amiType:")
	})
}

func TestRollingOnPurpose(t *testing.T) {
	leaveToSoak(t)
	s := begin(t, lab.Options{})
	id := s.AWS.AddLaunchTemplate("nodes", awssim.TemplateVersion{}, awssim.TemplateVersion{}, awssim.TemplateVersion{})
	const hint = "k8s.io/cluster-autoscaler/node-template/label/team"
	s.deploy(with(s.RollingNodeGroup(), "launchTemplate", lab.Map{"id": id, "version": "1"}, "autoScalingGroupTags", lab.Map{hint: "shop", "spare": "x"})).withWorkloads()
	rolls := func(properties ...any) bool {
		before := s.Group().Name
		s.edit(properties...).Up().Succeeds()
		s.expectSettled()
		require.Equal(t, "shop", s.Group().ASGTags[hint])
		return s.Group().Name != before
	}

	require.False(t, rolls("autoScalingGroupTags", lab.Map{hint: "shop"}))
	require.NotContains(t, s.Group().ASGTags, "spare")
	require.True(t, rolls("rotation", "2026-05, or \"any\" text: ✓"))
	require.True(t, rolls("rotation", nil))
	require.False(t, rolls("rollOnVersionChange", true))
	require.True(t, rolls("launchTemplate.version", "2"))
	require.True(t, rolls("releaseVersion", "1.32.3-20250610"))
	require.False(t, rolls("version", "1.32"))
	s.expectUnharmed()
	require.False(t, rolls("rollOnVersionChange", false, "releaseVersion", nil))
	require.False(t, rolls("launchTemplate.version", "3"))

	s.EKS.SetVersion("1.33")
	require.True(t, rolls("rollOnVersionChange", nil, "version", "1.33", "amiType", lab.AL2023))
	s.EKS.SetVersion("1.34")
	require.True(t, rolls("version", "1.34"))
	s.edit("launchTemplate.version", "$Latest", "rollOnVersionChange", false).Preview().Succeeds("launchTemplate.version:", "latestVersion").Omits("will roll")
}

func TestAutomaticPatching(t *testing.T) {
	s := begin(t, lab.Options{})
	const recommended = "/aws/service/eks/optimized-ami/1.32/amazon-linux-2023/x86_64/standard/recommended/"
	s.AWS.SetParameter(recommended+"image_id", "ami-0123456789abcdef0")
	s.AWS.SetParameter(recommended+"release_version", "1.32.0-20250103")
	s.stack.Variables = lab.Map{"release": invoke("getRecommendedRelease", lab.Map{
		"amiType": lab.AL2023, "kubernetesVersion": "1.32", "roleArn": s.AWS.AddRole("reader").ARN,
	})}
	s.stack.Exports = lab.Map{"image": "${release.imageId}"}
	s.deploy(with(s.RollingNodeGroup(), "amiType", lab.AL2023, "releaseVersion", "${release.releaseVersion}")).withWorkloads()
	s.expectSettled()

	s.AWS.SetParameter(recommended+"release_version", "1.32.3-20250610")
	s.stack.Up().Succeeds()

	s.expectRolledOnto(lab.AL2023)
	require.Equal(t, "1.32.3-20250610", s.Group().ReleaseVersion)
	require.Equal(t, "ami-0123456789abcdef0", s.stack.Outputs()["image"])
	for _, call := range s.AWS.Calls() {
		if call.Action == "ssm:GetParameter" {
			require.Equal(t, "reader", call.Identity)
		}
	}
}

func TestNodeUserData(t *testing.T) {
	s := begin(t, lab.Options{})
	const script = "#!/bin/bash\necho 'it'\"'\"'s hunter2'\n"
	s.stack.Variables = lab.Map{"data": invoke("getNodeUserData", lab.Map{"amiType": lab.AL2023, "beforeJoin": lab.Map{"fn::secret": script}})}
	s.stack.Exports = lab.Map{"userData": "${data.userData}"}

	s.stack.Up().Succeeds("[secret]")
	s.stack.Up("--expect-no-changes").Succeeds()

	encoded := s.stack.Outputs()["userData"].(string)
	require.NotContains(t, s.stack.Export().JSON, encoded)
	userData, err := base64.StdEncoding.DecodeString(encoded)
	require.NoError(t, err)
	require.Contains(t, string(userData), script)

	// What the function writes passes the checks that a template gets.
	id := s.AWS.AddLaunchTemplate("nodes", awssim.TemplateVersion{HopLimit: 2, UserData: string(userData)})
	s.stack.Set("workers", with(s.RollingNodeGroup(), "amiType", lab.AL2023, "launchTemplate", lab.Map{"id": id, "version": "1"})).Up().Succeeds().Omits("warning:")

	s.stack.Variables = lab.Map{"data": invoke("getNodeUserData", lab.Map{"amiType": "BOTTLEROCKET_x86_64", "beforeJoin": script})}
	s.stack.Preview().Fails("beforeJoin")
}

func TestNodeUserDataWarns(t *testing.T) {
	s := begin(t, lab.Options{})
	arguments := lab.Map{"amiType": lab.AL2023, "beforeJoin": lab.Map{"fn::secret": "echo hunter2\r\n"}, "afterJoin": "echo after\n"}
	s.stack.Variables = lab.Map{"data": invoke("getNodeUserData", arguments)}
	s.stack.Exports = lab.Map{"userData": "${data.userData}"}

	s.stack.Preview().Succeeds("beforeJoin: it has Windows line ends (CRLF)").Omits("hunter2")

	arguments["beforeJoin"] = "echo before\n"
	s.stack.Preview().Succeeds().Omits("warning:")
}

func invoke(function string, arguments lab.Map) lab.Map {
	return lab.Map{"fn::invoke": lab.Map{"function": "eksroll:index:" + function, "arguments": arguments}}
}
