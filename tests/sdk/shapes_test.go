package sdk_test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

// shapes runs python/shapes.py in one lab.
type shapes struct {
	*lab.Lab
	t       *testing.T
	program program
	reports string
}

func newShapes(t *testing.T) *shapes {
	s := &shapes{Lab: labWithInstalledPlugin(t, lab.Options{AWSv7: true}), t: t, program: pythonProgram(t, "shapes.py"), reports: t.TempDir()}
	s.program.env = append(s.program.env, "EKSROLL_REPORT="+s.reports)
	return s
}

// Each shape is that of a public program which once lost something, or was told nothing.
func TestShapesOfRealPrograms(t *testing.T) {
	t.Parallel()
	s := newShapes(t)
	s.expect("succeeded", workers(), stage{"plain": true})
	s.Deployment("web", 3, lab.OnePerNode, lab.NeverSurges)
	s.importOption()
	s.adoptionWithChildren()
	s.renameWithNoAlias()
	s.strictPreviewByAViewer()
	s.pausedRoll()
	s.releaseAsOfADate()
	s.emptyPoolsOnTheLatestTemplate()
	s.clusterUpgrade()
}

func TestASelfManagedGroupIsAdoptedAndRolled(t *testing.T) {
	t.Parallel()
	s := newShapes(t)
	onVersion := func(version string) stage {
		return stage{"selfManaged": true, "launchTemplate": lab.Map{"id": s.LaunchTemplate(), "version": version}}
	}
	s.expect("succeeded", workers(), onVersion("1"), stage{"plain": true})
	s.Deployment("web", 3, lab.OnePerNode)
	s.Mark()

	writes := len(s.AWS.Writes())
	s.expect("succeeded", workers(), onVersion("1"))
	assert.Empty(t, s.AWS.Writes()[writes:])

	s.expect("succeeded", workers(), onVersion("2"))
	assert.Equal(t, "shop", s.Group().ASG.Tags["team"].Value)
	s.ExpectFloor("web", 2)
	s.ExpectMoves("web", 3)
	s.ExpectInstancesEmptyWhenTerminated()
}

func workers() stage {
	return stage{"stack": "workers", "names": []string{"workers"}, "nodes": 3, "children": true}
}

func (s *shapes) importOption() {
	id := s.Name + ":" + s.Group().Name
	printed := s.expect("succeeded", workers(), stage{"stack": "importer", "children": false, "import": id, "command": "preview"})
	assert.Contains(s.t, printed, "the `import` option, that has no effect")
	assert.Contains(s.t, printed, "aws:eks/nodeGroup:NodeGroup 'workers' "+id)
}

func (s *shapes) adoptionWithChildren() {
	writes := len(s.AWS.Writes())
	s.expect("succeeded", workers())
	assert.Empty(s.t, s.AWS.Writes()[writes:])
	assert.Equal(s.t, "shop", s.Group().ASGTags["team"])
	assert.Contains(s.t, s.Group().ASG.Schedules, "night")
}

func (s *shapes) renameWithNoAlias() {
	printed := s.expect("succeeded", workers(), stage{"names": []string{"pool"}, "command": "preview"})
	assert.Contains(s.t, printed, `aliases: ["urn:pulumi:workers::shop::eksroll:index:RollingNodeGroup::workers"]`)
}

func (s *shapes) strictPreviewByAViewer() {
	s.Grant("viewer", rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list", "watch"}})
	strict, edit := *s, stage{"amiType": lab.AL2023, "kubeconfig": s.KubeconfigAs("viewer"), "command": "preview"}
	strict.program.env = append(slices.Clone(s.program.env), "EKSROLL_STRICT_PREVIEW=1")

	s.Budget("web", lab.MinAvailable(3))
	assert.Contains(s.t, strict.expect("failed", workers(), edit), "PodDisruptionBudget default/web allows no disruption")
	s.report("will-stop")

	s.Budget("web", lab.MinAvailable(2))
	assert.Contains(s.t, strict.expect("succeeded", workers(), edit), "3 pods will move")
}

func (s *shapes) releaseAsOfADate() {
	for _, month := range []time.Month{time.June, time.July} {
		published := time.Date(2025, month, 10, 0, 0, 0, 0, time.UTC)
		date := published.Format("20060102")
		s.AWS.PublishAmazonLinux("/aws/service/eks/optimized-ami/1.32/amazon-linux-2023/x86_64/standard", "1.32.3-"+date,
			awssim.Image{ID: "ami-" + date, Name: "amazon-eks-node-al2023-x86_64-standard-1.32-v" + date, CreatedAt: published})
	}
	printed := s.expect("succeeded", workers(), stage{"amiType": lab.AL2023, "asOf": "2025-06-30", "command": "preview"})
	assert.Contains(s.t, printed, "-> 1.32.3-20250610")
}

func (s *shapes) clusterUpgrade() {
	s.EKS.SetVersion("1.33")
	printed := s.expect("succeeded", workers(), stage{"amiType": lab.AL2023, "command": "preview"})
	assert.Contains(s.t, printed, "the nodes run Kubernetes 1.32 and the cluster 1.33")
}

func (s *shapes) pausedRoll() {
	old, edit := s.Group().Name, stage{"amiType": lab.AL2023}
	s.Mark()
	paused := s.expect("failed", workers(), edit)
	successor, report := s.EKS.Groups()[1], s.report("paused")
	assert.Contains(s.t, paused, "the new group "+successor.Name+" runs 1 pod: default/web-")
	assert.Equal(s.t, []string{"amiType: " + lab.AL2 + " -> " + lab.AL2023}, report.Cause)

	requests := s.API.Requests()
	firstMove := requests[slices.IndexFunc(requests, kube.Request.IsEviction)].At
	assert.WithinRange(s.t, successor.ASG.Tags["team"].WrittenAt, requests[0].At, firstMove)
	assert.WithinRange(s.t, successor.ASG.Schedules["night"].WrittenAt, requests[0].At, firstMove)

	preview := s.expect("succeeded", workers(), edit, stage{"command": "preview"})
	for _, line := range []string{"The roll from " + old + " onto " + successor.Name + " is paused", "1 drained, 2 left", "Nothing blocks it now", "pauses again"} {
		assert.Contains(s.t, preview, line)
	}
	report = s.report("will-roll")
	assert.Equal(s.t, successor.Name, report.Groups.New)
	assert.Equal(s.t, [2]int{1, 2}, [2]int{report.Nodes.Drained, report.Nodes.Left})

	s.expect("succeeded", workers(), edit, stage{"pauseAfter": 100})
	s.report("done")
	expectMigrated(s.t, s.Lab)
}

func (s *shapes) emptyPoolsOnTheLatestTemplate() {
	const stem = "production-general-purpose-spot-pool"
	template := s.AWS.AddLaunchTemplate("pools", awssim.TemplateVersion{HopLimit: 2})
	pools := stage{
		"stack": "pools", "names": []string{stem + "-0", stem + "-1"}, "nodes": 0,
		"amiType": lab.AL2023, "launchTemplate": lab.Map{"id": template, "version": "$Latest"},
	}
	s.expect("succeeded", pools)
	before := s.GroupNames()[1:]

	s.AWS.AddTemplateVersion(template, awssim.TemplateVersion{HopLimit: 3})
	preview := s.expect("succeeded", pools, stage{"command": "preview"})
	assert.Contains(s.t, preview, "will roll onto a new group: launchTemplate.version: 1 -> 2")
	assert.Contains(s.t, preview, "its image is never tried")

	s.expect("succeeded", pools)
	after := slices.Sorted(slices.Values(s.GroupNames()[1:]))
	require.Len(s.t, after, 2)
	for i, end := range []string{"pool-0-", "pool-1-"} {
		assert.Contains(s.t, after[i], end)
		assert.NotContains(s.t, before, after[i])
		assert.Contains(s.t, preview, "Name: "+after[i][:len(after[i])-26]+"<unique>") // the AWS provider appends 26 characters
	}
}

// expect runs a stage, an update with a canary of one node unless it says otherwise, and checks how it ended.
func (s *shapes) expect(ending string, changes ...stage) string {
	s.t.Helper()
	printed := s.program.say(s.t, s.Lab, append([]stage{{"command": "up", "pauseAfter": 1}}, changes...)...)
	require.True(s.t, strings.HasSuffix(printed, "\n"+ending+"\n"), printed)
	return printed
}

type rollReport struct {
	Component, Outcome string
	Cause              []string
	Groups             struct{ New string }
	Nodes              struct{ Drained, Left int }
}

// report reads that of the stack called workers, and checks its outcome.
func (s *shapes) report(outcome string) (report rollReport) {
	s.t.Helper()
	files, err := filepath.Glob(filepath.Join(s.reports, "workers-*.json"))
	require.NoError(s.t, err)
	for _, file := range files {
		var candidate rollReport
		require.NoError(s.t, json.Unmarshal([]byte(read(s.t, file)), &candidate))
		if strings.HasPrefix(candidate.Component, "urn:pulumi:workers::") {
			report = candidate
		}
	}
	require.Equal(s.t, outcome, report.Outcome)
	return report
}
