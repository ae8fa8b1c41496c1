package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

func TestAReleasePublishedDuringACanaryStartsNoThirdGroup(t *testing.T) {
	s := begin(t, lab.Options{})
	daysAgo := func(days int) time.Time { return time.Now().UTC().AddDate(0, 0, -days) }
	publish := func(age int) (release string) {
		date := daysAgo(age).Format("20060102")
		s.AWS.PublishAmazonLinux("/aws/service/eks/optimized-ami/1.32/amazon-linux-2023/x86_64/standard", "1.32.3-"+date,
			awssim.Image{ID: "ami-" + date, Name: "amazon-eks-node-al2023-x86_64-standard-1.32-v" + date, CreatedAt: daysAgo(age)})
		return "1.32.3-" + date
	}
	ask := func(amiType, argument, value string) *lab.Stack {
		s.stack.Variables = lab.Map{"release": invoke("getRecommendedRelease", lab.Map{"amiType": amiType, "kubernetesVersion": "1.32", argument: value})}
		return s.stack
	}
	publish(60)
	publish(40)
	aged, canary := publish(20), publish(3)
	ask(lab.AL2023, "minAge", "7d")
	s.deploy(with(s.RollingNodeGroup(), "amiType", lab.AL2023, "releaseVersion", "${release.releaseVersion}")).withWorkloads()
	require.Equal(t, aged, s.Group().ReleaseVersion)

	ask(lab.AL2023, "asOf", daysAgo(2).Format(time.DateOnly))
	s.edit("drain.pauseAfter", 1).Up().Fails("paused")
	tried := s.newest().Name
	publish(0)
	s.edit("drain.pauseAfter", nil).Up().Succeeds()
	require.Equal(t, []string{tried, canary}, []string{s.Group().Name, s.Group().ReleaseVersion})

	ask(lab.AL2023, "minAge", "a week").Preview().Fails(`minAge: "a week" is not an age`)
	heal := s.AWS.Deny("ssm:GetParametersByPath")
	ask(lab.AL2023, "minAge", "7d").Preview().Fails("needs the IAM permission ssm:GetParametersByPath")
	lift := s.AWS.Deny("ec2:DescribeImages")
	ask(lab.AL2023, "region", lab.Region).Preview().Succeeds()
	heal()
	lift()

	// Windows has its past in EC2, where a stranger's image may bear the same name.
	const series = "Windows_Server-2022-English-Core-EKS_Optimized-1.32"
	for id, age := range []int{90, 60, 30, 20, 1} {
		date := daysAgo(age).Format("2006.01.02")
		image := awssim.Image{ID: fmt.Sprint("ami-windows", id), Name: series + "-" + date, CreatedAt: daysAgo(age), ThirdParty: age == 20}
		s.AWS.SetImage(image)
		s.AWS.SetParameter("/aws/service/ami-windows-latest/"+series, `{"release_version": "1.32-`+date+`"}`)
		s.AWS.SetParameter("/aws/service/ami-windows-latest/"+series+"/image_id", image.ID)
	}
	s.stack = s.Stack()
	s.stack.Exports["image"] = "${release.imageId}"
	ask("WINDOWS_CORE_2022_x86_64", "minAge", "7d").Up().Succeeds()
	require.Equal(t, "ami-windows2", s.stack.Outputs()["image"])
}

func TestAReleaseIsPromotedOnlyOnceItRuns(t *testing.T) {
	const first, next = "1.32.3-20250101", "1.32.3-20250202"
	s := begin(t, lab.Options{})
	for _, release := range []string{first, next} {
		s.AWS.PublishAmazonLinux("/aws/service/eks/optimized-ami/1.32/amazon-linux-2023/x86_64/standard", release,
			awssim.Image{ID: "ami-" + release[7:], Name: "amazon-eks-node-al2023-x86_64-standard-1.32-v" + release[7:], CreatedAt: time.Now().Add(-time.Hour)})
	}
	s.stack.Variables = lab.Map{"other": invoke("getRecommendedRelease", lab.Map{"amiType": lab.AL2023, "kubernetesVersion": "1.32", "exclude": []string{next}})}
	s.stack.Project = lab.Map{"config": lab.Map{"release": lab.Map{"type": "string"}}}
	s.stack.Config[lab.ProjectName+":release"] = first
	s.stack.Exports["runningRelease"], s.stack.Exports["other"] = "${workers.runningRelease}", "${other.releaseVersion}"
	s.deploy(with(s.RollingNodeGroup(), "amiType", lab.AL2023, "releaseVersion", "${release}", "scalingConfig.desiredSize", 1))
	require.Equal(t, first, s.stack.Outputs()["other"])
	s.stack.Run("stack", "init", "prod", "--copy-config-from", lab.StackName, "--no-select").Succeeds()
	promote := func() (verdict string, releases []string) {
		s.stack.Run("version").Succeeds() // writes the program out
		script := exec.CommandContext(t.Context(), "sh", filepath.Join(s.Repo, "examples", "ci", "promote.sh"), next, lab.StackName, "prod")
		script.Dir, script.Env = s.stack.Dir, s.stack.Env()
		output, _ := script.Output()
		for _, g := range s.EKS.Groups() {
			releases = append(releases, g.ReleaseVersion)
		}
		return strings.TrimSpace(string(output)), releases
	}

	s.edit("drain.windows", windowIn(10*time.Hour))
	verdict, releases := promote()
	require.Equal(t, []any{"waiting for dev", []string{first}}, []any{verdict, releases})

	s.edit("drain.windows", nil, "drain.pauseAfter", 0)
	verdict, releases = promote()
	require.Equal(t, []any{"", []string{first, next}}, []any{verdict, releases})
	s.stack.Config[lab.ProjectName+":release"] = next
	s.stack.Up("--exclude", drainURN, "--exclude", groupURN).Succeeds()
	require.Equal(t, first, s.stack.Outputs()["runningRelease"])

	s.edit("drain.pauseAfter", nil)
	verdict, releases = promote()
	require.Equal(t, []any{"done", []string{next, next}}, []any{verdict, releases})
}
