package e2e

// No edit does harm under default settings.

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

func TestAVersionEditHeedsTheGates(t *testing.T) {
	s := rolling(t, "amiType", lab.AL2023).withWorkloads()
	s.AWS.SetAlarm("errors", awssim.Alarm, "")
	s.edit("releaseVersion", "1.32.0-20250601", "drain.gates", gates(lab.Map{"alarm": "errors"})).Setenv("EKSROLL_STRICT_PREVIEW", "1")

	s.stack.Preview().Fails("will roll", "Kubernetes: 1.32 -> 1.32. Release: 1.32.0-20250103 -> 1.32.0-20250601.")
	s.stack.Up().Fails("a gate fails")

	s.expectFirstStanding()
	require.Zero(t, s.evictions())
}

func TestPreviewTellsOfAnUpgradeThatARotationBrings(t *testing.T) {
	s := rolling(t, "amiType", lab.AL2023)
	s.EKS.SetVersion("1.33")

	s.edit("rotation", "may").Preview().Succeeds("Kubernetes: 1.32 -> 1.33")
	s.edit("rotation", nil, "releaseVersion", "1.32.0-20250601").Preview().Fails("rollOnVersionChange: false")
}

func TestNoEditTakesADaemonSetOffUnasked(t *testing.T) {
	s := rolling(t, "labels.logs", "on")
	s.DaemonSet("shipper", lab.NodeSelector("logs", "on"), func(w *lab.Workload) { w.Pod.Spec.Tolerations = nil })
	s.Mark()
	const accepts = `drain.evictHeldPods: ["default/shipper"]`

	s.edit("labels.logs", "off").Preview().Fails("labels:", accepts)
	s.expectNoWrites(func() { s.stack.Up().Fails("labels:", accepts) })

	s.edit("labels.logs", "on", "taints", []lab.Map{{"key": "gpu", "effect": "NO_EXECUTE"}}).Preview().Succeeds("will roll", accepts)
	s.stack.Up().Fails("does not tolerate their taints", accepts)
	s.ExpectFloor("shipper", 3)

	s.edit("drain.evictHeldPods", []string{"default/shipper"}).Up().Succeeds()
	s.expectRolledOnto(lab.AL2)
}

func TestASingleReplicaMovesWithNoGapByDefault(t *testing.T) {
	s := rolling(t)
	report := s.reportsToCI()
	s.Deployment("ingress", 1)
	s.Deployment("cache", 1)
	s.Budget("cache", lab.MinAvailable(1))
	s.StatefulSet("db", 1)
	s.Mark()

	s.migrate().Setenv("EKSROLL_STRICT_PREVIEW", "1").Preview().Succeeds("StatefulSet default/db: it is a single replica")
	require.Len(t, report("workers").Gaps, 1)
	s.stack.Up().Succeeds()

	s.ExpectFloor("ingress", 1)
	s.ExpectFloor("cache", 1)
	s.expectRolledOnto(lab.AL2023)
}

func TestStatefulSetsThatShareABudgetAreNeverDownTogether(t *testing.T) {
	s := rolling(t, "updateConfig.maxUnavailable", 3)
	for _, name := range []string{"a", "b"} {
		s.StatefulSet(name, 1, func(w *lab.Workload) { w.Pod.Labels["role"] = "db" })
	}
	s.Budget("db", lab.MaxUnavailable(1), func(b *policyv1.PodDisruptionBudget) { b.Spec.Selector.MatchLabels = map[string]string{"role": "db"} })
	s.API.Inject(kube.Fault{Match: kube.Request.IsEviction, Delay: 300 * time.Millisecond})
	s.Mark()

	s.migrate().Up().Succeeds()

	first, second := s.Record("a").Timeline, s.Record("b").Timeline
	if second[1].At.Before(first[1].At) {
		first, second = second, first
	}
	require.True(t, second[1].At.After(first[2].At), "the second went before the first was back")
}
