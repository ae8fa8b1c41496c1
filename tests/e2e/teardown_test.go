package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

// A destroy that waited for a budget here would outlast the lab's patience: stallTimeout is 15 minutes.
func TestDestroyNeverHangs(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		arrange func(*story)
		flags   []string
		says    string
	}{
		"with nowhere to go":    {func(*story) {}, nil, "no other node is Ready and schedulable"},
		"running the program":   {func(*story) {}, []string{"--run-program"}, "no other node is Ready and schedulable"},
		"with somewhere to go":  {func(s *story) { s.EKS.AddUnmanagedNode() }, nil, "PodDisruptionBudget default/web"},
		"in mid-roll":           {func(s *story) { s.stall(); s.edit("drain", nil) }, nil, "no other node is Ready and schedulable"},
		"out of reach":          {func(s *story) { s.EKS.MakePrivate() }, nil, "Deleting the group without a drain"},
		"with the cluster gone": {func(s *story) { s.EKS.MakeGone() }, nil, "deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			s := rolling(t).withWorkloads()
			s.Budget("web", lab.MinAvailable(3))
			c.arrange(s)

			s.stack.Destroy(c.flags...).Succeeds(c.says)

			require.Empty(t, s.stack.Export().OfType(":NodeGroup"))
		})
	}
}

func TestSkipDrainVariable(t *testing.T) {
	s := rolling(t).withWorkloads()
	requests := len(s.API.Requests())
	targeted := []string{"--target", lab.URN("workers", lab.RollingType), "--target-dependents"}

	s.stack.Destroy(targeted...).Fails("`destroy --target`", "EKSROLL_SKIP_DRAIN=1")
	s.stack.Setenv("EKSROLL_SKIP_DRAIN", "1").Destroy(targeted...).Succeeds()

	require.Empty(t, s.GroupNames())
	require.Len(t, s.API.Requests(), requests)
}

func TestRemovingOneGroupDrainsItGently(t *testing.T) {
	s := rolling(t, "labels.pool", "workers").withWorkloads()
	s.Deployment("pinned", 1, lab.NodeSelector("pool", "workers"))
	s.stack.Set("other", s.RollingNodeGroup()).Up().Succeeds()

	s.stack.Remove("workers").Up().Succeeds("These pods were not moved", "default/pinned-")

	s.ExpectFloor("web", 2)
	s.ExpectFloor("api", 2)
	require.Len(t, s.Deletions()[0].Pods, 1)
	s.ExpectNoLeftovers()
}

func TestATeardownCanBeTakenBack(t *testing.T) {
	s := rolling(t, "drain.surge", true)
	s.Deployment("api", 3, lab.OnePerNode)
	s.stack.Set("other", s.RollingNodeGroup()).Up().Succeeds()
	workers := s.stack.Resources["workers"]
	s.Mark()

	starts := s.HoldStarts("api")
	s.stack.Remove("workers").StartUp().Await("a surge", func() bool { return len(s.Pods("api")) == 4 }).Kill().Wait()
	s.stack.Run("cancel", "--yes").Succeeds()
	require.NotEmpty(t, s.Leftovers())
	starts.LetAll()
	s.stack.Set("workers", workers).Up().Succeeds()

	s.expectFirstStanding()
	s.ExpectNoLeftovers()
	s.Eventually("the ReplicaSet to take its pod back", func() bool { return len(s.Pods("api")) == 3 })
	s.stack.Preview("--expect-no-changes").Succeeds()
}

func TestATeardownDrainsWhatItCan(t *testing.T) {
	s := rolling(t, "drain.stallTimeout", "12s")
	s.Deployment("broken", 3, lab.OnePerNode)
	s.Deployment("crowded", 3, lab.OnePerNode, func(w *lab.Workload) {
		w.Pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].TopologyKey = corev1.LabelTopologyZone
	})
	s.withWorkloads()
	for range 3 {
		s.EKS.AddUnmanagedNode() // all in one zone, so that a pod of crowded stays Pending
	}
	s.NeverReadyOn("broken", lab.AL2023)
	s.EKS.Untag(s.first, "eksroll.io/owner")
	s.API.Inject(kube.Fault{Delay: 7 * time.Second, Times: 1})

	s.stack.Destroy().Succeeds("These pods were not moved", "default/broken-", "default/crowded-")

	s.ExpectFloor("web", 2)
	s.ExpectFloor("api", 2)
	for _, pod := range s.Deletions()[0].Pods {
		require.Regexp(t, "^default/(broken|crowded)-", pod)
	}
}

func TestARenameWithNoAliasWaitsForTheNewNodes(t *testing.T) {
	s := rolling(t, "drain.stallTimeout", shortStall).withWorkloads()
	heal := s.EKS.Break(awssim.StartupTaint, awssim.AnyGroup)

	s.stack.Set("renamed", s.stack.Resources["workers"]).Remove("workers")
	s.stack.Up().Fails(s.first+" is still running", "still has the taint "+awssim.StartupTaintKey)
	s.stack.Up().Fails(s.first + " is still running")
	require.Zero(t, s.evictions())

	heal()
	s.stack.Up().Succeeds()
	s.expectRolledOnto(lab.AL2)
}
