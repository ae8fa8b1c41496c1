package sim

// Nodes that cannot be trusted, and services that do not answer.

import (
	"testing"
	"time"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestARevertFromNodesThatNeverTakePods(t *testing.T) {
	for says, spoil := range map[string]func(scene, *group){
		"is not Ready":                        func(s scene, g *group) { s.partition(s.nodesOf(g)...) },
		"still has the taint " + startupTaint: func(s scene, g *group) { s.setStartupTaint(g, true) },
	} {
		t.Run(says, func(t *testing.T) {
			act(t, func(s scene) {
				web, api := s.runWeb(), s.runAPI()
				run := s.migrate().Start("up")
				spoil(s, s.awaitActive(s.workers))
				s.expectStall(run.Wait(), says)
				s.expectUntouched()

				s.revert().Up().Succeeds(t)

				require.Equal(t, 3, s.Tally(api).Moves)
				s.expectRolled(web, api)
			})
		})
	}
}

func TestARenameWithNoAliasWaitsForTheNewNodes(t *testing.T) {
	act(t, func(s scene) {
		web, api := s.runWeb(), s.runAPI()
		s.stack.Remove(s.workers)
		s.workers = s.stack.Add(&Component{Name: "renamed"})

		run := s.stack.Start("up")
		s.setStartupTaint(s.awaitActive(s.workers), true)
		s.expectStall(run.Wait(), "The group is still running", "still has the taint "+startupTaint)
		s.stack.Up().Fails(t, "still stalled", "The group is still running")
		require.Zero(t, s.moves())

		s.setStartupTaint(s.newest(), false)
		s.stack.Up().Succeeds(t)
		s.expectRolled(web, api)
	})
}

func TestADaemonSetThatCrashesOnTheNewNodesStopsEvenAForcedRoll(t *testing.T) {
	act(t, func(s scene) {
		web := s.runWeb()
		s.breakOnImage2(s.Run(&Workload{Name: "ingress", Kind: DaemonSet}), true)
		s.Run(&Workload{Name: "legacy", Kind: DaemonSet, Selects: map[string]string{groupLabel: s.first.name}})

		s.expectStall(s.migrate("force", true).Up(), "no Ready pod of DaemonSet shop/ingress").Omits(t, "shop/legacy")
		s.expectUntouched()

		s.revert().Up().Succeeds(t)
		s.expectRolled(web)
	})
}

func TestASuccessorWithNoNodeForPodsStopsEvenAForcedRoll(t *testing.T) {
	act(t, func(s scene) {
		web := s.runWeb()
		const noNode = "has no node for the pods that have to move"

		s.workers.Size = 0
		s.migrate("force", true).Preview().Succeeds(t, noNode)
		s.stack.Up().Fails(t, noNode)
		s.expectUntouched()

		s.workers.Size = 3
		s.set("pauseAfter", 0).Up().Fails(t, "paused")
		for _, n := range s.nodesOf(s.newest()) {
			s.do(func() {
				n.Spec.Unschedulable = true
				s.put(n.Node)
			})
		}
		s.expectStall(s.set("pauseAfter", nil).Up(), "has 0 of 3 nodes ready for pods", "is cordoned")
		s.scale(s.newest(), 0)
		time.Sleep(10 * time.Minute)
		s.expectStall(s.stack.Up(), noNode)
		require.Zero(t, s.moves())

		s.scale(s.newest(), 3)
		s.stack.Up().Succeeds(t)
		s.expectRolled(web)
	})
}

func TestASuccessorThatSickensStopsEvenAForcedDrain(t *testing.T) {
	act(t, func(s scene) {
		web := s.runWeb()
		s.Edit(web, func() { web.MinAvailable = 3 })

		run := s.migrate("force", true).Start("up").AwaitOutput("waiting for shop/web")
		s.partition(s.nodesOf(s.newest())[0])

		s.expectStall(run.Wait(), "has 2 of 3 nodes ready for pods")
		s.expectFirstStanding()
		s.expectWhole(1, web)
	})
}

func TestALargeSpotGroupNeedNotBePerfect(t *testing.T) {
	act(t, func(s scene) {
		web := s.runWeb()
		s.migrate("pauseAfter", 0).Up().Fails(t, "paused")
		successor := s.newest()
		s.partition(s.nodesOf(successor)[0])
		s.NoCapacity(true)

		s.do(func() {
			successor.managed.status, successor.managed.issue = ekstypes.NodegroupStatusDegraded, ekstypes.NodegroupIssueCodeAccessDenied
		})
		s.expectStall(s.set("pauseAfter", nil).Up(), "is DEGRADED")
		require.Zero(t, s.moves())

		s.do(func() { successor.managed.issue = ekstypes.NodegroupIssueCodeAsgInstanceLaunchFailures })
		s.stack.Up().Succeeds(t, "The roll goes on although", "has 29 of 30 nodes ready")
		s.expectWhole(2, web)
		require.Equal(t, []int{30}, s.Sizes(s.workers))
	}, func(c *Component) { c.Size, c.Max, c.Pace = 30, 30, 30 })
}

func TestAPartitionStopsTheRoll(t *testing.T) {
	act(t, func(s scene) {
		web, api := s.runWeb(), s.runAPI()
		s.Run(&Workload{Name: "report", Kind: Job, Replicas: 1, RunsFor: 24 * time.Hour})
		s.Run(&Workload{Name: "debug", Kind: Bare, Replicas: 1})
		heal := s.partition(s.nodesOf(s.first)...)

		s.expectStall(s.migrate().Up(), "most nodes of "+s.first.name+" are unreachable")
		s.expectFirstStanding()
		require.Zero(t, s.moves())

		heal()
		s.set("evictBarePods", true, "evictHeldPods", []string{"shop/rep*"}).Up().Succeeds(t)
		s.expectRolled(web, api)
	}, allAtOnce)
}

func TestNoPodMovesWhileEKSWillNotSayHowTheNewGroupIs(t *testing.T) {
	act(t, func(s scene) {
		web := s.runWeb()
		s.Edit(web, func() { web.MinAvailable = 3 })

		run := s.migrate().Start("up").AwaitOutput("waiting for shop/web")
		s.Deny("DescribeNodegroup")
		run.AwaitOutput("AWS does not say how the groups stand")
		s.Edit(web, func() { web.MinAvailable = 2 })

		s.expectStall(run.Wait(), "needs the IAM permission eks:DescribeNodegroup").Omits(t, "still updating")
		require.Zero(t, s.moves())
		s.Deny()
		s.stack.Up().Succeeds(t)
		s.expectRolled(web)
	})
}

func TestAGateWithNoVerdictIsNeitherForcedNorRolledBack(t *testing.T) {
	act(t, func(s scene) {
		s.runWeb()
		s.do(func() { s.alarmLacksData = true })

		stalled := s.migrate("gates", alarmGate(), "force", true, "rollback", true).Up()

		s.expectStall(stalled, "gives no verdict: it is in INSUFFICIENT_DATA").Omits(t, rolledBack)
		require.Zero(t, s.moves())
	})
}

// client-go would sleep through ten of these answers, which takes 100 minutes.
func TestDeadlinesHoldUnderThrottling(t *testing.T) {
	act(t, func(s scene) {
		s.runWeb()
		throttled := apierrors.NewTooManyRequests("throttled", 600)
		s.Refuse(func(r Request) *apierrors.StatusError {
			return map[bool]*apierrors.StatusError{true: throttled}[r.Subresource == "eviction"]
		})
		stalled := s.expectStall(s.migrate().Up(), "the request to move it failed")
		require.Less(t, stalled.Took, 20*time.Minute)

		s.Refuse(func(Request) *apierrors.StatusError { return throttled })
		timedOut := s.set("timeout", "1m").Up().Fails(t, "drain.timeout has passed")
		require.Less(t, timedOut.Took, 2*time.Minute)
		s.expectFirstStanding()
	})
}
