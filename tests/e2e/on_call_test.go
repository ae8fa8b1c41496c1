package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

// request annotates a node, or with "" takes the annotation off.
func (s *story) request(node, value string) {
	s.EditNode(node, func(n *corev1.Node) {
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, "eksroll.io/request", value)
		if value == "" {
			delete(n.Annotations, "eksroll.io/request")
		}
	})
}

// leaseIn returns the Lease of a roll that is in a phase, or nil.
func (s *story) leaseIn(phase string) *coordinationv1.Lease {
	for _, lease := range s.leases() {
		if lease.Annotations["eksroll.io/phase"] == phase {
			return &lease
		}
	}
	return nil
}

func TestSomeoneOnCallHoldsAndAborts(t *testing.T) {
	forBothKinds(t, func(t *testing.T, s kindStory) {
		s.deploy(s.workers()).withWeb()
		report, starts, node := s.reportsToCI(), s.HoldStarts("web"), s.group(s.first).Nodes[2]
		for _, variable := range [][2]string{{"GITHUB_ACTIONS", "true"}, {"GITHUB_REPOSITORY", "shop/infra"}, {"GITHUB_RUN_ID", "7"}} {
			s.stack.Setenv(variable[0], variable[1])
		}

		run := s.migrate().StartUp().Await("an eviction", s.evicting)
		s.request(node, "stop")
		run.AwaitOutput(`eksroll.io/request="stop", which is neither hold nor abort`)
		starts.LetAll()
		s.AwaitReady("web", 3)
		run.Await("the Lease to show the hold", func() bool { return s.leaseIn("on-hold") != nil })
		lease := s.leaseIn("on-hold")
		require.Regexp(t, `^stack lab/dev, from https://\S+/shop/infra/actions/runs/7`, *lease.Spec.HolderIdentity)
		require.Equal(t, "replacing node group "+s.first+" with "+s.newest().Name, lease.Annotations["eksroll.io/roll"])
		require.Contains(t, lease.Annotations["eksroll.io/progress"], "0 of 3 nodes drained")
		require.Contains(t, lease.Annotations["eksroll.io/blockers"], node)
		require.Contains(t, lease.Annotations["eksroll.io/ledger"], "web")
		run.Await("a heartbeat", func() bool { return s.leaseIn("on-hold").Spec.RenewTime.After(lease.Spec.RenewTime.Time) })
		run.Interrupt().Wait().Fails("roll interrupted")
		require.Nil(t, s.leaseIn("stopped").Spec.HolderIdentity)
		require.Equal(t, 1, s.evictions())

		s.request(node, "hold")
		s.stack.Preview().Succeeds("is on hold")
		s.request(node, "abort")
		s.stack.Up().Fails(rolledBack, "kubectl annotate node "+node+" eksroll.io/request-")
		require.Equal(t, []string{"abort-requested"}, report("workers").codes())
		require.Equal(t, 3, s.podsOn(s.first, "web"))
		require.Len(t, s.events("Uncordoned"), 3)
		require.Contains(t, s.leaseIn("rolled-back").Annotations["eksroll.io/blockers"], node)
		s.retry().Fails(rolledBack)
		s.revert().Up().Fails("the roll has not begun", "eksroll.io/request=abort")

		s.request(node, "")
		s.stack.Up().Succeeds()
		for _, reason := range []string{"RollStarted", "RollStopped", "RollbackStarted", "RolledBack", "RollFinished"} {
			require.Contains(t, s.events(reason)["Lease/"+lease.Name], "stack lab/dev", reason)
		}
		s.expectRolledOnto(s.firstImage)
	})
}

func TestTwoStacksDrainOneAtATime(t *testing.T) {
	s := rolling(t, "updateConfig.maxUnavailable", 3, "labels.stack", "one")
	other := &story{Lab: s.Lab, t: t, stack: s.Stack()}
	other.stack.Set("others", with(s.RollingAutoScalingGroup(), "updateConfig.maxUnavailable", 3)).Up().Succeeds()
	s.StatefulSet("db", 6, lab.OnePerNode)
	s.Deployment("web", 6, lab.OnePerNode, lab.NeverSurges)
	s.Mark()
	report, starts := other.reportsToCI(), s.HoldStarts("db", "web")

	holder := s.migrate().StartUp().Await("an eviction", func() bool { return s.evicting() && s.leaseIn("draining") != nil })
	waiter := other.stack.Edit("others", "launchTemplate.version", "2").StartUp().AwaitOutput("another run is draining nodes in this cluster: stack lab/dev")
	waiter.Await("its report", func() bool { return report("others").Outcome == "waiting" })
	holder.Lose().Wait()
	starts.LetAll()
	waiter.Wait().Succeeds()
	require.Equal(t, "done", report("others").Outcome)
	dead := s.leaseIn("draining")
	require.NotNil(t, dead)
	require.Greater(t, time.Since(dead.Spec.RenewTime.Time), 10*time.Second, "the heartbeat of the dead run is stale")

	s.stack.Run("cancel", "--yes").Succeeds()
	s.stack.Up().Succeeds()
	s.ExpectFloor("db", 5)
	s.ExpectFloor("web", 5)
	s.ExpectGroupsEmptyWhenDeleted()
	s.ExpectNoLeftovers()
}

func TestExpiredCredentialsStopTheRollAtOnce(t *testing.T) {
	s := rolling(t).withWeb()
	report, starts := s.reportsToCI(), s.HoldStarts("web")

	run := s.migrate("drain.rollback", true).StartUp().Await("an eviction", s.evicting)
	renew := s.AWS.ExpireCredentials()
	run.Wait().Fails("roll stopped: its credentials have expired").Omits("rolling back")
	require.Equal(t, []string{"credentials-expired"}, report("workers").codes())

	renew()
	starts.LetAll()
	s.stack.Up().Succeeds()
	s.expectRolledOnto(lab.AL2023)
}

func TestColleaguesDeployAroundAStoppedRoll(t *testing.T) {
	s := rolling(t).withWeb()
	roles := func() int { return len(s.stack.Export().OfType(":Role")) }
	s.stack.Set("unwanted", named("aws:iam:Role", "unwanted")).Up().Succeeds()
	s.migrate("drain.pauseAfter", 1).Up().Fails("paused")
	before := roles()

	s.request(s.group(s.first).Nodes[2], "hold")
	s.stack.Set("hotfix", named("aws:iam:Role", "hotfix")).EditOption("hotfix", "dependsOn", []string{"${workers}"})
	stop := s.edit("drain.pauseAfter", nil).Remove("unwanted").Up().Fails("paused: it is on hold", "other deletions")
	require.Equal(t, before+1, roles())

	stop.Output = strings.ReplaceAll(stop.Output, "--exclude-dependents", "--exclude-dependents --yes --non-interactive --stack "+lab.StackName)
	output, err := s.paste(stop, "pulumi up --exclude", "")
	require.NoError(t, err, output)
	s.stack.Up("--target", lab.URN("unwanted", "aws:iam/role:Role")).Succeeds()
	require.Equal(t, before, roles())
	require.Equal(t, 1, s.evictions())
	s.expectFirstStanding()
}
