package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

// useCIExample makes the stack's program that of examples/ci, with the edits given as old, new, ...
func (s *story) useCIExample(edits ...string) {
	s.t.Helper()
	example, err := os.ReadFile(filepath.Join(s.Repo, "examples", "ci", "Pulumi.yaml"))
	require.NoError(s.t, err)
	s.stack.Project = nil
	require.NoError(s.t, yaml.Unmarshal([]byte(strings.NewReplacer(edits...).Replace(string(example))), &s.stack.Project))
	s.stack.Project["name"] = lab.ProjectName
	for _, key := range []string{"clusterName", "nodeRoleArn", "subnetIds"} {
		s.stack.Config[lab.ProjectName+":"+key] = s.NodeGroup().Properties[key]
	}
	s.stack.Run("version").Succeeds() // writes the program out
}

// ciStage runs the example's script, and returns its log. It is to succeed with the verdict, or to fail if that is empty.
func (s *story) ciStage(stage, verdict string) string {
	s.t.Helper()
	var stdout, log strings.Builder
	script := exec.CommandContext(s.t.Context(), "sh", filepath.Join(s.Repo, "examples", "ci", "roll.sh"), stage, "--stack", lab.StackName)
	script.Dir, script.Env, script.Stdout, script.Stderr = s.stack.Dir, s.stack.Env(), &stdout, &log
	err := script.Run()
	require.Equal(s.t, verdict == "", err != nil, "%v\n%s", err, &log)
	require.Equal(s.t, verdict, strings.TrimSpace(stdout.String()), log.String())
	return log.String()
}

func TestTheCIScriptRollsACanaryAndFinishes(t *testing.T) {
	s := begin(t, lab.Options{})
	s.useCIExample(lab.AL2023, lab.AL2)
	s.ciStage("canary", "done")
	s.first = s.Group().Name
	s.withWorkloads()

	s.useCIExample()
	s.Budget("web", lab.MinAvailable(3))
	s.expectNoWrites(func() { require.Contains(t, s.ciStage("canary", ""), "[disruption-budget] default/web") })
	s.Budget("web", lab.MinAvailable(2))
	s.ciStage("preview", "ready")

	// No preview can foresee this, and Pulumi exits as it does for a pause.
	heal := breakAL2023(s, awssim.NeverJoin)
	require.Contains(t, s.ciStage("canary", ""), "workers: stopped")
	heal()

	require.Contains(t, s.ciStage("canary", "paused"), "workers: paused, 1 nodes drained, 2 left")
	s.expectFirstStanding()
	require.Equal(t, 2, s.podsOn(s.first, "web"))
	events, err := s.Kube.CoreV1().Events("").List(t.Context(), metav1.ListOptions{FieldSelector: "source=eksroll,reason=RollPaused"})
	require.NoError(t, err)
	require.NotEmpty(t, events.Items, "docs/ci.md finds them by their source")

	s.ciStage("finish", "done")
	s.stack.Config[lab.ProjectName+":pauseAfter"] = 1000000 // as the script left it, in a file that the lab writes anew
	s.expectRolledOnto(lab.AL2023)
}

func TestTheNightlyWorkflowRollsAndSummarizes(t *testing.T) {
	s := rolling(t).withWeb()
	text, err := os.ReadFile(filepath.Join(s.Repo, "examples", "ci", "nightly.yml"))
	require.NoError(t, err)
	var workflow struct {
		Jobs struct {
			Roll struct{ Steps []struct{ Name, Run string } }
		}
	}
	require.NoError(t, yaml.Unmarshal(text, &workflow))
	role := s.AWS.AddRole("nightly")
	s.Grant(role.Name, lab.Everything)
	tokens := s.serve(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer job" && r.FormValue("audience") == "sts.amazonaws.com" {
			_, _ = w.Write([]byte(`{"value": "token"}`))
		}
	})
	night := func() (summary string, failure error) {
		s.stack.Run("version").Succeeds() // writes the program out
		temp := t.TempDir()
		for _, step := range workflow.Jobs.Roll.Steps {
			shell := exec.CommandContext(t.Context(), "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step.Run)
			shell.Dir, shell.Env = s.stack.Dir, append(s.stack.Env(), "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_ROLE_ARN="+role.ARN, "STACK="+lab.StackName,
				"ACTIONS_ID_TOKEN_REQUEST_URL="+tokens+"/?v=2", "ACTIONS_ID_TOKEN_REQUEST_TOKEN=job", "RUNNER_TEMP="+temp, "GITHUB_STEP_SUMMARY="+temp+"/summary")
			if output, err := shell.CombinedOutput(); err != nil {
				failure = fmt.Errorf("%s: %w\n%s", step.Name, err, output)
			}
		}
		written, err := os.ReadFile(temp + "/summary")
		require.NoError(t, err)
		return string(written), failure
	}

	s.migrate()
	s.Budget("web", lab.MinAvailable(3))
	summary, err := night()
	require.ErrorContains(t, err, "Roll: ")
	require.Contains(t, summary, "- `disruption-budget` default/web", err)

	s.Budget("web", lab.MinAvailable(2))
	summary, err = night()
	require.NoError(t, err)
	require.Contains(t, summary, "### workers: done\n3 nodes drained, 0 left.")
	require.True(t, slices.ContainsFunc(s.AWS.Writes(), func(c awssim.Call) bool { return c.Identity == role.Name }))
	s.expectRolledOnto(lab.AL2023)
}
