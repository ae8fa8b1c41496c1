package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

func TestACanaryThatFailsDuringThePause(t *testing.T) {
	s := rolling(t)
	s.guard("api", lab.OnePerNode)
	s.Mark()
	s.migrate("drain.pauseAfter", 1).Up().Fails("paused")
	s.NeverReadyOn("api", lab.AL2023)
	s.awaitReadyExactly("api", 2)

	s.edit("drain.pauseAfter", nil, "drain.stallTimeout", "3s").UpUntilStuck("Deployment default/api: 2 of 3")
	require.Equal(t, 1, s.evictions())

	s.revert().Up().Succeeds()
	s.expectRolledOnto(lab.AL2)
}

func TestAnOrderedStatefulSetWithABrokenFirstPod(t *testing.T) {
	s := rolling(t, "updateConfig.maxUnavailable", 3)
	s.StatefulSet("db", 3, lab.OnePerNode)
	heal := s.Kubelets.KeepUnready(func(pod *corev1.Pod, _ *corev1.Node) bool { return pod.Name == "db-0" })
	s.awaitReadyExactly("db", 2)
	s.Mark()

	s.migrate("drain.stallTimeout", shortStall).UpUntilStuck("would not bring it back while db-0 is not Ready")
	s.ExpectFloor("db", 2)

	heal()
	s.edit("drain.stallTimeout", longStall).Up().Succeeds()
	s.expectRolledOnto(lab.AL2023)
	s.ExpectFloor("db", 2)
}

func TestARevertRecoversOneReplicaUnderABudgetOfOne(t *testing.T) {
	s := rolling(t)
	s.Deployment("solo", 1, lab.Recreates)
	s.Budget("solo", lab.MaxUnavailable(1))
	s.NeverReadyOn("solo", lab.AL2023)
	s.Mark()
	s.migrate("drain.stallTimeout", "3s").UpUntilStuck("Deployment default/solo: 0 of 1 pods are Ready")

	s.revert().Edit("workers", "drain.stallTimeout", "30s").Up().Succeeds()

	s.expectRolledOnto(lab.AL2)
	require.Equal(t, 1, s.Record("solo").Ready())
}
