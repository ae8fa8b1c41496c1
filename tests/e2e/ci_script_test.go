package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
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
