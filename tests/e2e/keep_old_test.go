package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

// The way back to the old group itself.

// paste runs the line of a stop that has a text, as somebody would who then gives an answer.
func (s *story) paste(stop lab.Result, text, answer string) (output string, err error) {
	s.t.Helper()
	lines := strings.Split(stop.Output, "\n")
	i := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, text) })
	require.GreaterOrEqual(s.t, i, 0, stop.Output)
	shell := exec.CommandContext(s.t.Context(), "sh", "-c", lines[i])
	shell.Dir, shell.Env, shell.Stdin = s.stack.Dir, s.stack.Env(), strings.NewReader(answer)
	out, err := shell.CombinedOutput()
	return string(out), err
}

func (s *story) keepOld(stop lab.Result) {
	s.t.Helper()
	output, err := s.paste(stop, " keep-old --stack ", "yes\n")
	require.NoError(s.t, err, output)
}

func (s *story) expectKeepOldRefused(stop lab.Result, answer, says string) {
	s.t.Helper()
	output, err := s.paste(stop, " keep-old --stack ", answer)
	require.Error(s.t, err, output)
	require.Contains(s.t, output, says)
}

func (s kindStory) expectOnlyTheFirstGroup() {
	s.t.Helper()
	require.Equal(s.t, []string{s.first}, s.GroupNames())
	require.Len(s.t, s.Nodes(), 3)
	require.Empty(s.t, s.Group().ASG.Suspended)
	require.Empty(s.t, s.Group().Taints)
	s.expectUnharmed()
	s.ExpectNoLeftovers()
	s.expectSettled()
}

func TestARevertAfterAClusterUpgradeKeepsTheOldGroup(t *testing.T) {
	s := asManaged(begin(t, lab.Options{PulumiCloud: true}))
	s.deploy(s.workers("amiType", lab.AL2023, "version", "1.32")).withWorkloads()
	s.EKS.SetVersion("1.33")
	s.edit("version", "1.33", "drain.pauseAfter", 1).Up().Fails("paused")

	stop := s.edit("version", "1.32").Up().Fails(rolledBack, "keep-old --stack 'acme/dev'")
	s.expectBack()
	s.keepOld(stop)
	s.stack.Up().Succeeds()

	s.expectOnlyTheFirstGroup()
}

func TestKeepOldIsOneCommandAndOneUpdateInWaves(t *testing.T) {
	forBothKinds(t, func(t *testing.T, s kindStory) {
		s.deploy(s.workers("drain.maxExtraNodes", 1)).withWorkloads()
		stop := s.migrate("drain.pauseAfter", 2).Up().Fails("paused")
		before := s.stack.Run("stack", "export").Output

		s.expectKeepOldRefused(stop, "", "nothing was changed")
		s.keepOld(stop)
		s.revert().Up().Succeeds().Omits("Pulumi will not delete it")

		s.expectOnlyTheFirstGroup()
		saved, _ := filepath.Glob(filepath.Join(s.stack.Dir, "eksroll-state-*.json"))
		require.Len(t, saved, 1)
		text, err := os.ReadFile(saved[0])
		require.NoError(t, err)
		require.JSONEq(t, before, string(text))
	})
}

func TestKeepOldAfterACreationThatFailed(t *testing.T) {
	leaveToSoak(t)
	s := asManaged(rolling(t).withWorkloads())
	breakAL2023(s.story, awssim.NeverJoin)
	s.migrate().Up().Fails()

	s.keepOld(lab.Result{Output: filepath.Join(s.PluginDir(), "pulumi-resource-eksroll") + " keep-old --stack dev workers"})
	s.revert().Up().Succeeds().Omits("Pulumi will not delete it")

	s.expectOnlyTheFirstGroup()
}

func TestKeepOldRefusesWhileAnUpdateRuns(t *testing.T) {
	s := asManaged(rolling(t).withWorkloads())
	stop := s.migrate("drain.pauseAfter", 1).Up().Fails("paused")
	run := s.edit("drain.pauseAfter", nil, "drain.soak", longSoak).StartUp().AwaitOutput("soaking")

	s.expectKeepOldRefused(stop, "yes\n", "If an update is running")

	s.awaitPluginExit(run.Kill())
	s.stack.Run("cancel", "--yes").Succeeds()
	s.keepOld(stop)
	s.revert().Up().Succeeds().Omits("soaking")
	s.expectOnlyTheFirstGroup()
}

func TestKeepOldRefusesOnceTheOldInstancesAreGivenUp(t *testing.T) {
	leaveToSoak(t)
	s := rolling(t, "scalingConfig.desiredSize", 1)
	s.stack.Set("later", s.RollingNodeGroup()).EditOption("later", "dependsOn", []string{"${workers}"}).Up().Succeeds()

	stop := s.migrate().Edit("later", "amiType", lab.AL2023).Edit("later", "drain.pauseAfter", 0).Up().Fails("paused")

	stop.Output = strings.ReplaceAll(stop.Output, "::later", "::workers")
	s.expectKeepOldRefused(stop, "yes\n", "has given up its instances")
}
