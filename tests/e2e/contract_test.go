package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

// A runReport is the part of the EKSROLL_REPORT file that stories look at.
type runReport struct {
	Outcome string
	Cause   []string
	Groups  struct {
		Old []string
		New string
	}
	Nodes    struct{ Drained, Left int }
	Pods     struct{ MovedNames, LostNames []string }
	Gaps     []struct{ Object string }
	Blockers []struct{ Code, Object string }

	SoakSecondsLeft int
	Gates           []struct{ Gate, Verdict, Detail string }
	Hooks           []struct{ Verdict string }
	JSON            string `json:"-"`
}

func (r runReport) codes() (codes []string) {
	for _, b := range r.Blockers {
		codes = append(codes, b.Code)
	}
	return slices.Compact(codes)
}

// reportsToCI has the runs to come keep reports. The function reads a component's, and holds it to the
// published schema. It gives the zero value until there is one.
func (s *story) reportsToCI() (read func(component string) runReport) {
	dir := filepath.Join(s.t.TempDir(), "reports", "not yet made")
	s.stack.Setenv("EKSROLL_REPORT", dir)
	published, err := os.ReadFile(filepath.Join(s.Repo, "docs", "report.schema.json"))
	require.NoError(s.t, err)
	// The published schema leaves room for later fields. This one catches a field that it lacks.
	schema, err := jsonschema.CompileString("report", strings.ReplaceAll(string(published), `"type": "object",`, `"type": "object", "additionalProperties": false,`))
	require.NoError(s.t, err)
	return func(component string) (report runReport) {
		s.t.Helper()
		files, err := filepath.Glob(filepath.Join(dir, component+"-*.json"))
		require.NoError(s.t, err)
		if len(files) == 0 {
			return report
		}
		require.Len(s.t, files, 1)
		text, err := os.ReadFile(files[0])
		require.NoError(s.t, err)
		var document any
		require.NoError(s.t, json.Unmarshal(text, &document))
		require.NoError(s.t, schema.Validate(document), "%s", text)
		require.NoError(s.t, json.Unmarshal(text, &report))
		report.JSON = string(text)
		return report
	}
}

// events returns the messages of one reason, by the kind and name of their object.
func (s *story) events(reason string) map[string]string {
	s.t.Helper()
	list, err := s.Kube.CoreV1().Events("").List(s.t.Context(), metav1.ListOptions{FieldSelector: "source=eksroll,reason=" + reason})
	require.NoError(s.t, err)
	messages := map[string]string{}
	for _, event := range list.Items {
		messages[event.InvolvedObject.Kind+"/"+event.InvolvedObject.Name] = event.Message
	}
	return messages
}

func TestARollCanBeRunWithoutReadingItsLog(t *testing.T) {
	s := rolling(t).withWorkloads()
	report := s.reportsToCI()
	s.stack.Setenv("EKSROLL_STRICT_PREVIEW", "1")
	cause := []string{"amiType: " + lab.AL2 + " -> " + lab.AL2023}

	s.stack.Preview().Succeeds()
	require.Equal(t, "none", report("workers").Outcome)

	s.Job("backup")
	s.migrate("drain.pauseAfter", 1).Preview().Succeeds(cause[0], "Name: workers-")
	require.Equal(t, "will-roll", report("workers").Outcome, "a Job ends by itself")
	require.Equal(t, cause, report("workers").Cause)
	s.Finish("backup")

	heal := s.API.Inject(kube.Fault{Status: 403})
	s.stack.Preview().Fails("EKSROLL_STRICT_PREVIEW is set, and this preview cannot tell")
	require.Equal(t, "unknown", report("workers").Outcome)
	heal()

	s.stack.Up().Fails("paused by drain.pauseAfter")
	paused, next := report("workers"), s.newest().Name
	require.Equal(t, "paused", paused.Outcome)
	require.Equal(t, []string{s.first}, paused.Groups.Old)
	require.Equal(t, next, paused.Groups.New)
	require.Equal(t, struct{ Drained, Left int }{1, 2}, paused.Nodes)
	require.Len(t, paused.Pods.MovedNames, s.podsOn(next, "web")+s.podsOn(next, "api"))
	s.stack.Up().Fails("the new group "+next+" runs", paused.Pods.MovedNames[0])

	why := `Pulumi \(stack lab/dev, from \S+\) is replacing node group ` + s.first + " with " + next + `\.$`
	for _, node := range s.Nodes(s.first) {
		require.Regexp(t, "^Cordoned by eksroll. "+why, s.events("Cordoned")["Node/"+node.Name])
		require.Contains(t, s.events("RollPaused"), "Node/"+node.Name)
	}
	require.Len(t, s.events("Drained"), 1)
	require.Regexp(t, `^Evicted pod web-\S+ from node ip-\S+\. `+why, s.events("PodMoved")["Deployment/web"])

	s.expectNoWrites(func() {
		s.stack.Preview().Succeeds("The roll from "+s.first+" onto "+next+" is paused ("+cause[0]+").",
			"Nodes: 1 drained, 2 left", "Nothing blocks it now.", "The next `pulumi up` pauses again")
	})
	s.Budget("web", lab.MinAvailable(3))
	s.edit("drain.pauseAfter", nil).Preview().Fails(
		"PodDisruptionBudget default/web allows no disruption", "drains the nodes that are left", "the roll would stop")
	require.Equal(t, "will-stop", report("workers").Outcome)
	require.Equal(t, []string{"disruption-budget"}, report("workers").codes())

	s.interruptWhenBlocked("PodDisruptionBudget default/web allows no disruption")
	require.Equal(t, "stopped", report("workers").Outcome)
	require.Contains(t, report("workers").codes(), "disruption-budget")
	require.Contains(t, s.events("RollStopped")["Node/"+s.group(s.first).Nodes[0]], "PodDisruptionBudget default/web")
	require.Equal(t, cause, report("workers").Cause)

	s.Budget("web", lab.MinAvailable(2))
	s.API.Inject(kube.Fault{Status: 403, Match: func(r kube.Request) bool { return strings.Contains(r.Path, "/events") }})
	run := s.stack.StartUp().Await("the report", func() bool { return report("workers").Outcome == "rolling" })
	require.Equal(t, 1, diagnostics(run.Wait().Succeeds(), "does not let this identity create events"))
	require.Equal(t, "done", report("workers").Outcome)
	s.expectRolledOnto(lab.AL2023)

	s.edit("drain.stallTimeout", "soon").Up().Fails("drain.stallTimeout")
	require.Equal(t, "stopped", report("workers").Outcome)
	require.Equal(t, []string{"error"}, report("workers").codes())
}

func TestAnIdentityThatMayOnlyViewGetsTheWholeForecast(t *testing.T) {
	s := rolling(t).withWorkloads()
	s.Grant("viewer", rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list", "watch"}})
	s.stack.Setenv("EKSROLL_STRICT_PREVIEW", "1")

	s.migrate("kubeconfig", s.KubeconfigAs("viewer")).Preview().Succeeds("6 pods will move", "patch nodes, create pods/eviction, ", "so `pulumi up` needs another")
	s.Deployment("intel", 1, lab.NodeSelector(corev1.LabelArchStable, "amd64"))
	s.edit("amiType", "AL2_ARM_64", "instanceTypes", []string{"m7g.large"}).Preview().Fails("default/intel-", "the roll would stop")
	s.stack.Up().Fails("the roll has not begun", "patch nodes")
}

func TestPreviewTellsWhatWillHappenToNodes(t *testing.T) {
	s := begin(t, lab.Options{})
	template := s.AWS.AddLaunchTemplate("nodes", awssim.TemplateVersion{HopLimit: 2})
	s.deploy(with(s.RollingNodeGroup(), "amiType", lab.AL2023, "launchTemplate", lab.Map{"id": template, "version": "$Latest"}, "rollOnVersionChange", false)).withWorkloads()
	const inPlace = " replace the nodes in place"

	s.edit("releaseVersion", "1.32.3-20250610").Preview().Succeeds(
		"releaseVersion: 1.32.0-20250103 -> 1.32.3-20250610: EKS will"+inPlace, "$Latest: EKS may"+inPlace)
	s.edit("releaseVersion", nil, "rollOnVersionChange", nil).Up().Succeeds()
	require.Equal(t, s.first, s.Group().Name)
	s.expectSettled()

	s.AWS.AddTemplateVersion(template, awssim.TemplateVersion{HopLimit: 3})
	heal := s.AWS.Deny("ec2:DescribeLaunchTemplateVersions")
	s.stack.Preview().Succeeds("the template could not be read")
	s.stack.Up().Fails("the template could not be read")
	heal()
	s.stack.Preview().Succeeds("will roll onto a new group: launchTemplate.version: 1 -> 2.")
	s.stack.Up().Succeeds()
	s.expectRolledOnto(lab.AL2023)
	require.False(t, slices.ContainsFunc(s.AWS.Calls(), func(c awssim.Call) bool { return c.Action == "eks:UpdateNodegroupVersion" }))

	s.EKS.SetVersion("1.33")
	s.stack.Preview().Succeeds("version: the nodes run Kubernetes 1.32 and the cluster 1.33, and nothing in the program moves them")
	s.edit("rotation", "1", "scalingConfig.desiredSize", 0, "drain.pauseAfter", 1).Preview().Succeeds("its image is never tried").Omits("nothing in the program")
}
