package sim

// What is refused before a group is created, and what is not.

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

const refused = "Nothing was created"

func TestAMessyClusterTakesOneRefusalAndOneRun(t *testing.T) {
	Tell(t, func(t *testing.T, w *World) {
		stack, workers := w.Deployed(func(c *Component) { c.Size, c.Max = 12, 12 })
		w.together(func() {
			w.Run(&Workload{Name: "web", Replicas: 24, Step: 6})
			w.Run(&Workload{Name: "debug", Kind: Bare, Replicas: 1, HostPath: "/data"})
			w.Run(&Workload{Name: "cache", Replicas: 2, HostPath: "/data"})
			w.Run(&Workload{Name: "precious", Replicas: 1, Annotations: map[string]string{"karpenter.sh/do-not-disrupt": "true"}})
			w.Run(&Workload{Name: "agent", Kind: DaemonSet, Selects: map[string]string{PoolLabel: "workers"}})
		})
		workers.Image, workers.Pool = 2, "general"
		const block = `  drain: {evictBarePods: true, evictHeldPods: ["shop/agent", "shop/cache", "shop/debug", "shop/precious"]}`

		stack.Preview().Succeeds(t, "These are sure to stop the roll, so `pulumi up` will create nothing", block)
		require.Zero(t, stack.Up().Fails(t, refused, block).Writes)

		workers.Drain = Settings{"evictBarePods": true, "evictHeldPods": []string{"shop/agent", "shop/cache", "shop/debug", "shop/precious"}}
		stack.Up().Succeeds(t)
		stack.ExpectAtRest()
	})
}

func TestAReplacementThatWouldNotBeAdmittedIsRefusedUnlessForced(t *testing.T) {
	act(t, func(s scene) {
		s.Run(&Workload{Namespace: "vault", Name: "vault", Kind: StatefulSet, Replicas: 1})
		s.Restrict("vault", true)

		s.migrate().Up().Fails(t, refused, "violates PodSecurity")
		require.Len(t, s.Sizes(s.workers), 1)

		s.set("force", true, "pauseAfter", 0).Up().Fails(t, "paused")
	})
}

func TestWhatTimeOrABudgetCanEndIsNotRefused(t *testing.T) {
	act(t, func(s scene) {
		s.Run(&Workload{Name: "db", Kind: StatefulSet, Replicas: 1, MinAvailable: 1})
		s.Run(&Workload{Name: "import", Kind: Job, Replicas: 1, RunsFor: recovery})

		s.migrate().Preview().Succeeds(t, "would hold up the roll", "shop/db", "shop/import").Omits(t, "sure to stop")
		s.expectStall(s.stack.Up(), "PodDisruptionBudget shop/db")
	})
}

func TestAStopNamesTheBlockersOfTheNodesThatAreYetToCome(t *testing.T) {
	act(t, func(s scene) {
		s.migrate("pauseAfter", 0, "maxExtraNodes", 1)
		s.Run(&Workload{Name: "db", Kind: StatefulSet, Replicas: 3, OnePerNode: true, MinAvailable: 3})
		s.stack.Up().Fails(t, "paused")
		s.Run(&Workload{Name: "notes", Replicas: 1, HostPath: "/data", Selects: map[string]string{corev1.LabelHostname: s.nodesOf(s.first)[2].Name}})

		s.expectStall(s.set("pauseAfter", nil).Up(), "shop/db", "These would be in the way next:\n  shop/notes-", `evictHeldPods: ["shop/notes"]`)
	})
}

func TestAnAccountWithRoomForPartIsToldTheWavesThatFit(t *testing.T) {
	for says, limits := range map[string]Limits{
		"vCPU quota L-1216C47A has room for 2 more nodes, and the new group needs 6. Set drain.maxExtraNodes: 2": {VCPUs: 8 * nodeVCPUs},
		"free addresses for 3 more nodes, at 15 for each, and the new group needs 6. Set drain.maxExtraNodes: 3": {Addresses: 3*nodeAddresses + 7},
	} {
		act(t, func(s scene) {
			web := s.runWeb()
			s.Limit(limits)

			s.migrate().Preview().Succeeds(t, says)
			s.stack.Up().Fails(t, refused, says)
			s.set("maxExtraNodes", 4).Up().Fails(t, refused, "too few for waves of 4")

			s.set("maxExtraNodes", 2).Up().Succeeds(t)
			s.expectRolled(web)
		}, func(c *Component) { c.Size = 6 })
	}
}

func TestLimitsThatMayNotBeReadCostOneLineAndNoStop(t *testing.T) {
	act(t, func(s scene) {
		s.Deny("GetServiceQuota", "DescribeInstances", "DescribeInstanceTypeOfferings")

		require.Equal(t, 1, strings.Count(s.migrate().Preview().Succeeds(t).Output, "could not check that AWS has room"))
		s.stack.Up().Succeeds(t).Omits(t, "could not check")
	})
}

func TestAMoveToARM(t *testing.T) {
	act(t, func(s scene) {
		s.runWeb()
		s.workers.InstanceType = "m7g.xlarge"
		s.stack.Preview().Fails(t, "instanceTypes: m7g.xlarge is arm64, and the amiType AL2_x86_64 is for amd64")

		s.workers.Image = 4
		s.stack.Preview().Succeeds(t, "every image that runs on them needs a build for arm64")

		s.Limit(Limits{ZoneWithoutARM: zones[2]})
		s.stack.Up().Fails(t, refused, "subnetIds: EC2 offers none of the group's instance types in "+zones[2])
	})
}

func TestASplitCountsOnTheGroupThatTheSameUpdateCreates(t *testing.T) {
	act(t, func(s scene) {
		pinned := s.Run(&Workload{Name: "pinned", Replicas: 2, Selects: map[string]string{PoolLabel: "workers"}})
		t.Setenv("EKSROLL_STRICT_PREVIEW", "1")
		s.workers.Pool = "general"
		s.migrate().Preview().Fails(t, "shop/pinned")
		s.stack.Up().Fails(t, refused, "shop/pinned")

		s.stack.Add(&Component{Name: "special", Pool: "workers", Image: 2})
		s.stack.Preview().Succeeds(t).Omits(t, "shop/pinned")
		s.stack.Up().Succeeds(t)
		s.expectRolled(pinned)
	})
}
