package e2e

// No second path goes round the floors.

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

func TestARefusedEvictionIsNotRepeatedPastTheFloor(t *testing.T) {
	s := rolling(t)
	s.guard("api", lab.OnePerNode)
	s.Mark()
	relent := s.API.Inject(kube.Fault{Match: kube.Request.IsEviction, Status: 429})

	run := s.migrate().StartUp().Await("an eviction", s.evicting)
	last := s.group(s.first).Nodes[2]
	s.Kubelets.KeepUnready(func(_ *corev1.Pod, node *corev1.Node) bool { return node.Name == last })
	run.AwaitOutput("can spare no more")
	relent()

	run.Wait().Succeeds()
	s.expectRolledOnto(lab.AL2023)
}

func TestPodsThatCannotLeaveKeepTheirGroup(t *testing.T) {
	s := rolling(t, "updateConfig.maxUnavailable", 3)
	s.guard("limpet", lab.TolerateEverything, homesick)
	s.Budget("limpet", lab.MinAvailable(2))
	s.Deployment("nailed", 2, func(w *lab.Workload) { w.Pod.Spec.NodeName = s.group(s.first).Nodes[0] })
	s.Budget("nailed", lab.MinAvailable(1))
	s.Mark()

	s.migrate().Up().Fails("Deployment default/nailed pins it to this node by spec.nodeName", "Nothing was created")
	s.ExpectMoves("nailed", 0)
	require.NoError(t, s.Kube.AppsV1().Deployments("default").Delete(t.Context(), "nailed", metav1.DeleteOptions{}))
	s.Eventually("its pods to go", func() bool { return len(s.Pods("nailed")) == 0 })
	s.stack.Up().Fails("some pods keep coming back", "Deployment default/limpet tolerates the cordon")

	s.expectFirstStanding()
	s.expectUnharmed()
}

func TestARevertWithThePauseStillSet(t *testing.T) {
	s := rolling(t).withWorkloads()
	s.migrate("drain.pauseAfter", 1).Up().Fails("paused")
	var suspects []string
	for _, pod := range s.Pods() {
		if s.groupOf(pod) != s.first {
			suspects = append(suspects, pod.Name)
		}
	}
	before := len(s.API.Requests())

	s.revert().Preview().Succeeds("Pace:").Omits("a pause after")
	s.stack.Up().Succeeds()

	s.expectRolledOnto(lab.AL2)
	for _, r := range s.API.Requests()[before:] {
		if r.IsEviction() {
			require.Contains(t, suspects, strings.Split(r.Path, "/")[6], "the first pod to move")
			break
		}
	}
}

func TestPulumiRunsOnTheGroupThatItRolls(t *testing.T) {
	s := rolling(t).withWorkloads()
	s.Job("ci")
	runner := s.Pods("ci")[0].Name
	s.stack.Setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1").Setenv("HOSTNAME", runner)

	s.migrate().Preview().Succeeds("Pulumi runs in default/" + runner)
	s.stack.Up().Fails("only default/"+runner+" is left", "from the next pod")
	require.Zero(t, s.podsOn(s.first, "web")+s.podsOn(s.first, "api"))

	s.Finish("ci")
	s.stack.Setenv("HOSTNAME", "the-next-runner").Up().Succeeds()
	s.expectRolledOnto(lab.AL2023)
}

func TestPreviewTellsWhatOthersMayDo(t *testing.T) {
	s := rolling(t).withWorkloads()
	s.EKS.AddUnmanagedNode(func(n *corev1.Node) { metav1.SetMetaDataLabel(&n.ObjectMeta, "karpenter.sh/nodepool", "default") })

	s.edit("subnetIds", []string{"subnet-a", "subnet-b"}, "drain.pauseAfter", 1).Preview().Succeeds(
		"the old nodes are also in "+lab.Region+"c, where the new group has no subnet", "Karpenter may consolidate")
}

func (s *story) groupOf(pod corev1.Pod) string {
	node, err := s.Kube.CoreV1().Nodes().Get(s.t.Context(), pod.Spec.NodeName, metav1.GetOptions{})
	require.NoError(s.t, err)
	return node.Labels[awssim.GroupLabel]
}
