package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

func TestPreviewTellsHowTheRollWillGo(t *testing.T) {
	s := rolling(t, "labels.pool", "blue").withWorkloads()
	s.DaemonSet("agent")
	s.edit("instanceTypes", []string{"m5.xlarge"}).Preview().Succeeds(
		s.first+" will roll onto a new group: instanceTypes: [m5.large] -> [",
		"Nodes: 3 now, 3 in the new group, 6 at the peak.",
		"Pace: 1 node at a time; 6 pods will move.").Omits("warning:")

	s.Budget("web", lab.MinAvailable(3))
	s.Deployment("blue", 2, lab.NodeSelector("pool", "blue"))
	s.Deployment("intel", 2, lab.NodeSelector(corev1.LabelArchStable, "amd64"))
	s.StatefulSet("zonal", 1, mounting(s, "data", lab.Region+"c"))
	s.Deployment("cache", 1, func(w *lab.Workload) {
		w.Pod.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	})
	s.BarePod("debug")
	s.expectNoWrites(func() {
		s.edit("labels.pool", "green", "subnetIds", []string{"subnet-a", "subnet-b"}, "nodeRoleArn", "arn:aws:iam::123456789012:role/next")
		s.stack.Preview().Succeeds(
			"PodDisruptionBudget default/web allows no disruption",
			"and 1 more: no node that stays matches its node selector", "default/blue-",
			"default/zonal-0: no node that stays is in the zone of its volume data",
			"StatefulSet default/zonal: it is a single replica that cannot run twice",
			"default/debug: it has no controller", "nodeRoleArn changes").Omits("default/intel", "default/api", "default/cache")
		s.edit("labels.pool", "blue", "amiType", "AL2_ARM_64", "instanceTypes", []string{"m7g.large"}, "drain.surge", true).Preview().Succeeds("default/intel-").Omits("default/blue", "unless drain.surge")
		s.edit("taints", dedicated).Preview().Succeeds("does not tolerate the taint dedicated=shop:NoSchedule")

		s.API.Inject(kube.Fault{Status: 500})
		s.stack.Preview().Succeeds("will roll onto a new group", "the cluster answers with an error")
	})
}

// The plain resource beside it is the oracle.
func TestUnknownInputsPreviewAsOnThePlainResource(t *testing.T) {
	s := begin(t, lab.Options{})
	template := s.AWS.AddLaunchTemplate("nodes", awssim.TemplateVersion{HopLimit: 2})
	group := s.NodeGroup().With("launchTemplate", lab.Map{"id": template, "version": "1"})
	s.stack.Set("plain", group).Set("workers", group.As(lab.RollingType)).Up().Succeeds()
	s.stack.Set("later", s.NodeGroup())
	const unknown = "${later.status}"
	replaced := func(output, name string) bool {
		return regexp.MustCompile(`aws:eks:NodeGroup ` + name + ` replace`).MatchString(output)
	}

	for path, c := range map[string]struct {
		value    any
		replaces bool
	}{
		"launchTemplate.version":    {unknown, false},
		"labels.team":               {unknown, false},
		"tags.team":                 {unknown, false},
		"tags":                      {"${later.tagsAll}", false},
		"scalingConfig.desiredSize": {"${later.diskSize}", false},
		"scalingConfig.maxSize":     {"${later.diskSize}", false},
		"nodeRoleArn":               {unknown, true},
		"subnetIds":                 {[]string{"subnet-a", unknown}, true},
		"clusterName":               {unknown, true},
	} {
		edited := group.With(path, c.value)
		result := s.stack.Set("plain", edited).Set("workers", edited.As(lab.RollingType).With("rollOnVersionChange", false)).Preview().Succeeds()
		require.Equal(t, c.replaces, replaced(result.Output, "plain"), "%s:\n%s", path, result.Output)
		require.Equal(t, c.replaces, replaced(result.Output, "workers"), "%s:\n%s", path, result.Output)
		if c.replaces {
			result.Says(path + " may change")
		}
	}
}

func TestUpdatePlansHoldWhenInputsAreUnknown(t *testing.T) {
	s := rolling(t, "tags.team", "shop")
	s.stack.Setenv("PULUMI_EXPERIMENTAL", "true")
	plan := filepath.Join(s.Dir, "plan.json")

	for i, edit := range [][]any{
		{"tags", "${%s.tagsAll}"},
		{"scalingConfig.maxSize", "${%s.diskSize}"},
		{"scalingConfig.maxSize", "${%s.diskSize}"}, // which turns out to be the same
		{"rotation", "${%s.status}"},
	} {
		later := fmt.Sprint("later", i)
		s.stack.Set(later, with(s.NodeGroup(), "scalingConfig.desiredSize", 0))
		s.edit(edit[0], fmt.Sprintf(edit[1].(string), later)).Preview("--save-plan", plan).Succeeds()
		s.stack.Up("--plan", plan).Succeeds()
	}

	require.NotContains(t, s.GroupNames(), s.first)
	s.expectSettled()
}

// The plugin's list of replacing inputs decides the hash, the checks before a roll and
// what preview gives as its cause. This holds it against the real provider's Diff.
func TestOurListOfReplacingInputsIsTheProviders(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"v6", "v7"} {
		t.Run(version, func(t *testing.T) {
			s := begin(t, lab.Options{AWSv7: version == "v7"})
			s.AWS.AddLaunchTemplate("nodes", awssim.TemplateVersion{})
			base := with(s.NodeGroup(), "instanceTypes", []string{"m5.large", "m5a.large"}, "diskSize", 30, "capacityType", "SPOT",
				"remoteAccess", lab.Map{"ec2SshKey": "ops", "sourceSecurityGroupIds": []string{"sg-1", "sg-2"}})
			s.deploy(base.As(lab.RollingType).With("drain.skip", true))
			state := s.stack.Export().OfType(":NodeGroup")[0]
			edits := [][]any{
				{"amiType", lab.AL2023}, {"amiType", nil}, {"capacityType", "ON_DEMAND"}, {"capacityType", nil}, {"clusterName", "other"},
				{"diskSize", 40}, {"diskSize", nil}, {"forceUpdateVersion", true}, {"labels.team", "shop"}, {"tags.team", "shop"},
				{"instanceTypes", []string{"m5a.large", "m5.large"}}, {"instanceTypes", nil},
				{"launchTemplate", lab.Map{"name": "nodes", "version": "1"}, "diskSize", nil, "remoteAccess", nil},
				{"nodeRepairConfig.enabled", true}, {"nodeRoleArn", "arn:aws:iam::123456789012:role/next"},
				{"releaseVersion", "1.32.0-20250103"}, {"version", "1.32"},
				{"remoteAccess", nil}, {"remoteAccess.ec2SshKey", "dev"},
				{"remoteAccess.sourceSecurityGroupIds", []string{"sg-2", "sg-1"}}, {"remoteAccess.sourceSecurityGroupIds", []string{"sg-1"}},
				{"scalingConfig.maxSize", 9}, {"subnetIds", []string{"subnet-c", "subnet-b", "subnet-a"}}, {"subnetIds", []string{"subnet-a"}},
				{"taints", dedicated}, {"updateConfig.maxUnavailable", 2},
			}
			if version == "v7" {
				edits = append(edits, []any{"region", otherRegion}, []any{"region", lab.Region})
			}
			for _, edit := range edits {
				edited := with(base, edit...)
				replaces := len(s.ProviderDiff(state, edited.With("nodeGroupNamePrefix", state.Inputs["nodeGroupNamePrefix"]).Properties).GetReplaces()) > 0
				output := s.stack.Set("workers", edited.As(lab.RollingType).With("drain.skip", true)).Preview().Succeeds().Output
				named := regexp.MustCompile(`will roll onto a new group: ` + strings.Split(edit[0].(string), ".")[0] + `\S*(: .* -> | changed)`).MatchString(output)
				require.Equal(t, replaces, named, "%v:\n%s", edit, output)
			}
		})
	}
}
