package e2e

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

func TestSurgeMovesOneReplicaWithoutAGap(t *testing.T) {
	s := rolling(t, "drain.surge", true)
	s.Deployment("solo", 1)
	s.Deployment("guarded", 1)
	s.Budget("guarded", lab.MinAvailable(1))
	s.Mark()

	starts := s.HoldStarts("solo", "guarded")
	s.migrate().StartUp().Await("a surge", func() bool { return len(s.Pods("solo", "guarded")) > 2 }).Interrupt().Wait().Fails()
	starts.LetAll()
	s.stack.Up().Succeeds()

	s.expectRolledOnto(lab.AL2023)
	for _, workload := range []string{"solo", "guarded"} {
		s.ExpectFloor(workload, 1)
		require.LessOrEqual(t, s.Record(workload).Moves, 2, "the interrupt gives up the replacement that is starting")
		require.Len(t, s.Pods(workload), 1)
	}
}

func TestAnOperatorMovesThePodsThatItsWebhookKeeps(t *testing.T) {
	t.Parallel()
	for _, budgeted := range []bool{false, true} {
		t.Run(map[bool]string{false: "no budget", true: "a budget of zero"}[budgeted], func(t *testing.T) {
			s := rolling(t, "updateConfig.maxUnavailable", 3)
			s.StatefulSet("kafka", 3, lab.OnePerNode)
			if budgeted {
				s.Budget("kafka", lab.MaxUnavailable(0))
			}
			refuseEvictions(s, func(pod corev1.Pod) {
				time.Sleep(time.Second)
				_ = s.Kube.CoreV1().Pods(pod.Namespace).Delete(context.Background(), pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
			})
			s.Mark()

			s.migrate().Up().Succeeds()

			s.expectRolledOnto(lab.AL2023)
			s.ExpectFloor("kafka", 2)
			s.ExpectMoves("kafka", 3)
		})
	}
}

func TestAStatefulSetMovesOneAtATimeWhateverItsBudgetAllows(t *testing.T) {
	s := rolling(t, "updateConfig.maxUnavailable", 3)
	s.StatefulSet("db", 3, lab.OnePerNode)
	s.Budget("db", lab.MaxUnavailable(3))
	s.Mark()

	s.migrate().Up().Succeeds()

	s.expectRolledOnto(lab.AL2023)
	s.ExpectFloor("db", 2)
	s.ExpectMoves("db", 3)
}

func TestALateEvictionSparesThePodThatHasTakenTheName(t *testing.T) {
	s := rolling(t)
	s.StatefulSet("db", 1)
	s.Deployment("slow", 1)
	starts, first := s.HoldStarts("slow"), s.Pods("db")[0].UID // which keeps the roll going until the request lands
	nameIsTaken := make(chan struct{})
	s.API.Inject(kube.Fault{
		Match:  func(r kube.Request) bool { return r.IsEviction() && strings.Contains(r.Path, "/db-0/") },
		Before: func() { <-nameIsTaken }, After: starts.LetAll,
	})
	s.Mark()

	run := s.migrate("updateConfig.maxUnavailable", 3).StartUp().Await("both evictions", func() bool { return s.evictions() >= 2 })
	require.NoError(t, s.Kube.CoreV1().Pods("default").Delete(t.Context(), "db-0", metav1.DeleteOptions{}))
	run.Await("the next db-0", func() bool {
		return slices.ContainsFunc(s.Pods("db"), func(p corev1.Pod) bool { return p.UID != first })
	})
	close(nameIsTaken)

	run.Wait().Succeeds()
	s.ExpectMoves("db", 1)
}

func TestPodsThatTolerateTheCordonEndOnTheNewNodes(t *testing.T) {
	s := rolling(t).withWorkloads()
	s.Deployment("limpet", 2, lab.TolerateEverything, lab.OnePerNode)
	s.Deployment("homesick", 1, homesick, tolerating(corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}))
	s.Mark()

	s.migrate().Up().Succeeds()

	s.expectRolledOnto(lab.AL2023)
	s.ExpectFloor("limpet", 1)
	s.ExpectFloor("homesick", 1)
	s.ExpectMoves("homesick", 1)
}

func TestNodesThatComeAndGoInMidRoll(t *testing.T) {
	s := rolling(t, "scalingConfig.desiredSize", 4)
	s.Deployment("api", 4, lab.OnePerNode)
	starts := s.HoldStarts("api")
	s.Mark()
	old := s.group(s.first).Nodes

	run := s.migrate().StartUp().Await("an eviction", s.evicting)
	s.MakeUnreachable(old[1])
	s.EKS.Vanish(old[2])
	s.EKS.Scale(s.first, 4)
	joiner := s.group(s.first).Nodes[3]
	run.Await("the joiner's cordon", func() bool {
		return slices.ContainsFunc(s.Nodes(s.first), func(n corev1.Node) bool { return n.Name == joiner && n.Spec.Unschedulable })
	})
	starts.LetAll()
	run.Wait().Succeeds("drained "+joiner, " off "+old[1])

	s.ExpectFloor("api", 1) // one step of ours, and two lost with their nodes
	s.ExpectMoves("api", 4)
	s.AwaitReady("api", 4)
	s.ExpectNoLeftovers()
}

func TestRidesOutAFaultyAPIServer(t *testing.T) {
	s := rolling(t).withWorkloads()
	requests := 0
	everyThird := func(kube.Request) bool { requests++; return requests%3 == 0 }
	s.API.Inject(kube.Fault{Match: everyThird, Status: 500, Times: 20})
	s.API.Inject(kube.Fault{Match: kube.Request.IsEviction, Status: 429, RetryAfterSeconds: 1, Times: 3})

	run := s.migrate().StartUp().AwaitOutput("(1 of 3)")
	s.AWS.ExpireTokens()
	s.API.DropWatches()
	run.Wait().Succeeds()

	s.expectRolledOnto(lab.AL2023)
	s.ExpectMoves("api", 3)
}

func TestTwoGroupsShareOneFloor(t *testing.T) {
	s := begin(t, lab.Options{})
	pool := with(s.RollingNodeGroup(), "updateConfig.maxUnavailable", 3, "drain.stallTimeout", longStall, "drain.force", true)
	s.stack.Set("a", pool).Set("b", pool).Up().Succeeds()
	s.Deployment("api", 6, lab.OnePerNode)
	s.Mark()

	s.stack.Edit("a", "amiType", lab.AL2023).Edit("b", "amiType", lab.AL2023).Up().Succeeds().Omits("drain.force overrides")

	s.ExpectFloor("api", 5)
	s.ExpectMoves("api", 6)
	s.ExpectGroupsEmptyWhenDeleted()
	s.ExpectNoLeftovers()
}

func TestSettleAndTheMarksOnNodes(t *testing.T) {
	const excluded, noScaleDown = corev1.LabelNodeExcludeBalancers, "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	s := rolling(t, "drain.settle", "2s")
	s.guard("web", lab.OnePerNode)
	s.Budget("web", lab.MinAvailable(2))
	s.Mark()
	release := breakAL2023(s, awssim.StayNotReady)
	run := s.migrate("drain.pauseAfter", 1).StartUp().AwaitOutput("nodes ready for pods")
	theirs := s.newest().Nodes[0]
	s.EditNode(theirs, func(n *corev1.Node) { metav1.SetMetaDataAnnotation(&n.ObjectMeta, noScaleDown, "true") })
	release()
	run.Wait().Fails("paused")

	var inTurn []string
	for _, node := range s.Nodes(s.first) {
		if node.Labels[excluded] != "" {
			inTurn = append(inTurn, node.Name)
		}
	}
	require.Len(t, inTurn, 1, "a node leaves the load balancers when its turn comes")
	for _, node := range s.Nodes() {
		require.Equal(t, "true", node.Annotations[noScaleDown])
	}
	require.NotContains(t, s.group(s.first).ASGTags, "k8s.io/cluster-autoscaler/enabled")
	require.Contains(t, s.newest().ASGTags, "k8s.io/cluster-autoscaler/enabled")

	s.edit("drain.pauseAfter", nil, "updateConfig.maxUnavailable", 3).Up().Succeeds()
	evictions := slices.DeleteFunc(s.API.Requests(), func(r kube.Request) bool { return !r.IsEviction() })
	require.Len(t, evictions, 3)
	require.GreaterOrEqual(t, evictions[2].At.Sub(evictions[1].At), 2*time.Second)
	require.Len(t, s.Leftovers(), 1, "the annotation that was not ours stays")
	require.Contains(t, s.Leftovers()[0], theirs)
}
