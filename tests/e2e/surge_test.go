package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/judge"
)

func TestSurgeGoesAtTheDeploymentsOwnPace(t *testing.T) {
	s := rolling(t, "drain.surge", true, "updateConfig.maxUnavailable", 3)
	for _, name := range []string{"steady", "scaled"} {
		s.Deployment(name, 6) // its maxSurge of 25% is two pods
		s.Budget(name, lab.MaxUnavailable(1))
	}
	s.Mark()
	scale := func(replicas int) { // as an HPA would
		patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas)
		_, err := s.Kube.AppsV1().Deployments("default").Patch(t.Context(), "scaled", types.MergePatchType, patch, metav1.PatchOptions{})
		require.NoError(t, err)
	}

	starts := s.HoldStarts("steady", "scaled")
	run := s.migrate().StartUp().Await("two replacements at once", func() bool { return len(s.Pods("steady")) == 8 && len(s.Pods("scaled")) == 8 })
	scale(4)
	starts.LetAll()
	run.Await("an eviction", s.evicting)
	scale(7)
	run.Wait().Succeeds()

	s.expectRolledOnto(lab.AL2023)
	s.ExpectFloor("steady", 6)
	s.ExpectMoves("steady", 6)
	require.LessOrEqual(t, slices.MaxFunc(s.Record("steady").Timeline, func(a, b judge.Sample) int { return a.Ready - b.Ready }).Ready, 8)
	s.ExpectFloor("scaled", 4)
	s.AwaitReady("scaled", 7)
}

func TestAResourceQuotaDoesNotStallASurge(t *testing.T) {
	s := begin(t, lab.Options{Controllers: []string{"resourcequota"}})
	s.deploy(with(s.RollingNodeGroup(), "drain.surge", true, "drain.stallTimeout", longStall, "updateConfig.maxUnavailable", 3))
	for name, pods := range map[string]string{"full": "6", "tight": "7"} {
		_, err := s.Kube.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		require.NoError(t, err)
		s.Deployment(name, 6, lab.InNamespace(name), lab.StopsIn(2*time.Second))
		quotas := s.Kube.CoreV1().ResourceQuotas(name)
		_, err = quotas.Create(t.Context(), &corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Name: "pods"}, Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse(pods)}},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		s.Eventually("the quota to be in force", func() bool {
			quota, err := quotas.Get(t.Context(), "pods", metav1.GetOptions{})
			return err == nil && quota.Status.Used.Pods().Value() == 6
		})
	}
	s.Mark()

	s.migrate().Up().Succeeds("Deployment full/full cannot start an extra pod within ResourceQuota full/pods").Omits("Deployment tight/tight cannot")

	s.expectRolledOnto(lab.AL2023)
	s.ExpectFloor("tight", 6)
	s.ExpectFloor("full", 5)
}
