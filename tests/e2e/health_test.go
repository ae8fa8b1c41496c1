package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

func TestTaintsThatTheGroupDeclares(t *testing.T) {
	s := rolling(t, "taints", []lab.Map{
		{"key": awssim.StartupTaintKey, "value": "true", "effect": "NO_EXECUTE"}, {"key": "startup-batch", "effect": "NO_SCHEDULE"},
	})
	liftAsCilium := func(group string) {
		for _, node := range s.group(group).Nodes {
			s.EditNode(node, func(n *corev1.Node) {
				n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == awssim.StartupTaintKey })
			})
		}
	}
	liftAsCilium(s.first)
	s.guard("batch", func(w *lab.Workload) {
		w.Pod.Spec.Tolerations = []corev1.Toleration{{Key: "startup-batch", Operator: corev1.TolerationOpExists}}
	})
	s.Mark()

	s.migrate().Preview().Succeeds("3 pods will move").Omits("does not tolerate")
	run := s.stack.StartUp().AwaitOutput("still has the taint " + awssim.StartupTaintKey)
	liftAsCilium(s.newest().Name)

	run.Wait().Succeeds()
	s.expectRolledOnto(lab.AL2023)
}

func TestALoadBalancerThatAWSDoesNotKnowAndAMarkedAutoscaler(t *testing.T) {
	const delay = 10 * time.Second
	s := rolling(t, "updateConfig.maxUnavailable", 3).withWorkloads()
	s.Deployment("cluster-autoscaler", 1, lab.InNamespace("kube-system"), lab.Annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"))
	_, err := s.Kube.CoreV1().Services("default").Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "front"},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 443}}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	s.migrate().Preview().Succeeds("waiting for their targets adds about 10m", "AWS lists no load balancer with its host name").Omits("evictHeldPods")
	balanced := func(n corev1.Node) bool { return !metav1.HasLabel(n.ObjectMeta, corev1.LabelNodeExcludeBalancers) }

	s.edit("drain.loadBalancerDelay", delay.String())
	run := s.stack.StartUp().Await("the last old node to leave", func() bool { return !slices.ContainsFunc(s.Nodes(s.first), balanced) })

	readyAt := s.Nodes(s.newest().Name)[0].Status.Conditions[0].LastTransitionTime
	require.GreaterOrEqual(t, time.Since(readyAt.Time), delay)
	run.Wait().Succeeds()
	s.expectRolledOnto(lab.AL2023)
}
