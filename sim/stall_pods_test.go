package sim

// Pods that keep a roll from going on, until it stalls.

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestABudgetThatAllowsNothingStopsTheRollUntilForced(t *testing.T) {
	act(t, func(s scene) {
		web, api := s.runWeb(), s.runAPI()
		s.Edit(web, func() { web.MinAvailable = 3 })

		s.expectStall(s.migrate().Up(), "roll stopped: nothing moved for 15m (0 of 3 nodes drained)",
			"shop/web-", "PodDisruptionBudget shop/web allows no disruption (needs 3 healthy, has 3)",
			"Both groups are still running", "relax it rather than remove it")
		require.Equal(t, []int{3, 3}, s.Sizes(s.workers))
		require.Equal(t, 3, s.Tally(web).Fewest)

		s.set("force", true).Up().Succeeds(t, "drain.force overrides")
		require.Equal(t, 2, s.Tally(web).Fewest)
		s.expectRolled(web, api)
	})
}

func TestBudgetsThatOverlap(t *testing.T) {
	act(t, func(s scene) {
		twice := s.Run(&Workload{Name: "twice", Replicas: 2, MaxUnavailable: 1})
		s.do(func() {
			again := &policyv1.PodDisruptionBudget{ObjectMeta: twice.meta("again"), Spec: twice.budgets[0].Spec}
			b := &budget{again, twice}
			s.budgets, twice.budgets = append(s.budgets, b), append(twice.budgets, b)
			s.put(again)
		})

		s.expectStall(s.migrate().Up(), "PodDisruptionBudgets shop/again and shop/twice overlap")
		require.Zero(t, s.moves())

		s.Edit(twice, func() {}) // which leaves it the one budget that it asks for
		s.stack.Up().Succeeds(t)
		s.expectRolled(twice)
	}, allAtOnce)
}

func TestABudgetKeepsPodsThatBreakOnTheOldNodes(t *testing.T) {
	act(t, func(s scene) {
		sick := s.Run(&Workload{Name: "sick", Replicas: 3, OnePerNode: true, NoSurge: true, MinAvailable: 2})
		s.migrate("pauseAfter", 1).Up().Fails(t, "paused")
		s.Edit(sick, func() { sick.Ails, sick.BadImages = Crashes, []int{1} })
		time.Sleep(time.Minute)

		s.expectStall(s.set("pauseAfter", nil).Up(), "PodDisruptionBudget shop/sick allows no", "unhealthyPodEvictionPolicy: AlwaysAllow")
		require.Equal(t, 1, s.moves())

		s.do(func() {
			sick.budgets[0].Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
			s.put(sick.budgets[0].PodDisruptionBudget)
		})
		s.stack.Up().Succeeds(t)
		s.expectRolled(sick)
	})
}

func TestWaitsForAVolumeToDetach(t *testing.T) {
	act(t, func(s scene) {
		db := s.Run(&Workload{Name: "db", Kind: StatefulSet, Replicas: 1, Volume: true})
		stuck := &storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: "stuck"}}
		s.do(func() {
			stuck.Spec = db.pods[0].attachment.Spec
			s.put(stuck)
		})

		volume := "volume " + *stuck.Spec.Source.PersistentVolumeName + " on " + stuck.Spec.NodeName
		s.expectStall(s.migrate().Up(), volume, "it has not detached", "(0 of 3 nodes drained)")
		s.expectFirstStanding()

		run := s.stack.Start("up").AwaitOutput("it has not detached")
		s.do(func() { s.remove(stuck) })
		run.Wait().Succeeds(t)
		s.expectRolled(db)
	})
}

func TestWaitsForJobsAndRefusesToLoseBarePods(t *testing.T) {
	act(t, func(s scene) {
		report := s.Run(&Workload{Name: "report", Kind: Job, Replicas: 1, RunsFor: 24 * time.Hour})
		s.Run(&Workload{Name: "debug", Kind: Bare, Replicas: 1})
		precious := s.Run(&Workload{Name: "precious", Replicas: 1, Annotations: map[string]string{"karpenter.sh/do-not-disrupt": "true"}})

		s.migrate().Up().Fails(t, refused, "Job shop/report is still running", "shop/debug: ", "drain.evictBarePods", "do-not-disrupt")
		require.Zero(t, s.moves())

		s.Delete(precious)
		run := s.set("evictBarePods", true).Start("up").AwaitOutput("1 pod to move")
		s.do(func() { s.complete(report.pods[0]) })
		run.Wait().Succeeds(t)
		require.Zero(t, s.Tally(report).Moves)
		require.Equal(t, 1, s.moves())
		s.expectRolled()
	}, allAtOnce)
}

func TestMovesThatCannotBeTakenBack(t *testing.T) {
	act(t, func(s scene) {
		policy := s.Run(&Workload{Name: "policy", Replicas: 1, Webhook: true})
		cache := s.Run(&Workload{Name: "cache", Replicas: 1, HostPath: "/mnt/cache"})
		told := []string{
			"it is the last pod of the webhook policy.example.com", "remove drain.surge: false",
			"shop/cache-", "the hostPath /mnt/cache would be deleted",
		}

		s.migrate("surge", false).Preview().Succeeds(t, told...)
		s.stack.Up().Fails(t, told...)
		require.Zero(t, s.moves())

		s.expectStall(s.set("force", true, "evictHeldPods", []string{"shop/cache"}).Up(), told[0]).Omits(t, "drain.force overrides")
		require.Zero(t, s.Tally(policy).Moves)

		s.set("surge", nil).Up().Succeeds(t)
		require.Equal(t, 1, s.Tally(policy).Fewest)
		s.expectRolled(policy, cache)
	}, allAtOnce)
}

func TestAStoppedRollDoesNotCutOffAnIngress(t *testing.T) {
	act(t, func(s scene) {
		ingress := s.Expose(&Workload{Name: "ingress", Replicas: 1, MinAvailable: 1}, &Balancer{Route: OwnNode})
		host := ingress.pods[0].node
		hostIsExcluded := func(n *node) bool { return n == host && isExcluded(n) }

		s.expectStall(s.migrate("surge", false).Up(), "PodDisruptionBudget shop/ingress")
		require.Zero(t, s.countNodes(s.first, hostIsExcluded))

		s.set("surge", true, "soak", "1h").Start("up").AwaitOutput("soaking").Interrupt().Wait().Fails(t, "interrupted")
		require.Equal(t, 1, s.countNodes(s.first, hostIsExcluded))
		require.Equal(t, 1, s.Tally(ingress).Fewest)
	})
}

func TestAnOrderedStatefulSetWithABrokenFirstPod(t *testing.T) {
	act(t, func(s scene) {
		db := s.Run(&Workload{Name: "db", Kind: StatefulSet, Replicas: 3, OnePerNode: true, Broken: 1})

		s.expectStall(s.migrate().Up(), "would not bring it back while db-0 is not Ready")
		require.Equal(t, 2, s.Tally(db).Fewest)

		s.Edit(db, func() { db.Broken = 0 })
		s.stack.Up().Succeeds(t)
		require.Equal(t, 2, s.Tally(db).Fewest)
		s.expectRolled(db)
	}, allAtOnce)
}

func TestRoomThatTheAutoscalerCanAddCounts(t *testing.T) {
	act(t, func(s scene) {
		api := s.Run(&Workload{Name: "api", Replicas: 3, MilliCPU: 3000})
		s.RunAutoscaler(nil)

		s.workers.Size, s.workers.Max = 2, 2
		s.migrate().Up().Fails(t, "no node that stays has 3 cpu free")
		require.Equal(t, 3, s.Tally(api).Ready)

		s.workers.Max = 3
		s.stack.Up().Succeeds(t)
		s.expectRolled(api)
	}, func(c *Component) { c.Min, c.Max = 1, 3 })
}

func TestAReplicaWithNoNodeOfItsOwnKeepsRunning(t *testing.T) {
	act(t, func(s scene) {
		web := s.Run(&Workload{Name: "web", Replicas: 3, OnePerNode: true})
		const reason = "the pod anti-affinity of Deployment shop/web by kubernetes.io/hostname rules out every node that could take it"

		s.workers.Size, s.workers.Max = 2, 2
		s.migrate().Preview().Succeeds(t, reason+", and the new group has at most 2 nodes")
		s.stack.Up().Fails(t, refused, reason)

		s.Edit(web, func() { web.Replicas = 2 })
		s.set("pauseAfter", 0).Up().Fails(t, "paused")
		s.do(func() {
			s.setTaint(s.groups[1].instances[0].node, corev1.Taint{Key: "kept", Effect: corev1.TaintEffectNoSchedule}, true)
		})
		s.set("pauseAfter", nil).Up().Fails(t, "some pods fit on no node that stays")

		require.Equal(t, map[int]int{1: 1, 2: 1}, s.Tally(web).OnImage)
	})
}

func TestAShrinkThatLeavesNoRoomStops(t *testing.T) {
	act(t, func(s scene) {
		web := s.Run(&Workload{Name: "web", Replicas: 3, MilliCPU: 3000})
		nodes := s.nodesOf(s.first)
		t.Setenv("EKSROLL_STRICT_PREVIEW", "1")

		s.workers.Size = 2
		s.stack.Preview().Fails(t, "cpu")
		s.stack.Up().Fails(t, "cpu", "The group is still running")
		require.Equal(t, nodes, s.nodesOf(s.first))

		s.workers.Size = 3
		s.stack.Up().Succeeds(t)
		require.Equal(t, 3, s.Tally(web).Fewest)
		s.stack.ExpectAtRest()
	})
}

func TestARemovalStopsRatherThanDoHarm(t *testing.T) {
	act(t, func(s scene) {
		web, api, report := s.runWeb(), s.runAPI(), s.reportsToCI()
		job := s.Run(&Workload{Name: "import", Kind: Job, Replicas: 1, RunsFor: 24 * time.Hour})
		s.stack.Add(&Component{Name: "other", Image: 2})
		s.stack.Up().Succeeds(t)

		s.stack.Remove(s.workers)
		s.expectStall(s.stack.Up(), "Job shop/import is still running", "put the component back", "EKSROLL_SKIP_DRAIN=1")
		s.expectFirstStanding()
		require.Equal(t, "stopped", report("workers").Outcome)
		require.Equal(t, []string{"running-job"}, report("workers").codes())

		s.do(func() { s.complete(job.pods[0]) })
		s.stack.Up().Succeeds(t)
		s.expectWhole(2, web, api)
		s.stack.ExpectAtRest()
		require.Equal(t, "done", report("workers").Outcome)
		require.Equal(t, []string{"the group is being removed"}, report("workers").Cause)
	}, allAtOnce)
}
