package drain

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// inWaves has three old nodes with a pod of web each, and one to spare.
func inWaves() *world {
	w := newWorld(3, 1)
	w.roll.Course = CourseOnto(&lineage.Waves{Size: 3, Before: 3, Old: 3, Extra: 1, Max: 9})
	w.roll.Old[0].Instances, w.roll.Old[0].Desired = []string{"i-old-0", "i-old-1", "i-old-2"}, 3
	w.add(app{name: "web", kind: snapshot.KindDeployment}, "old-0", "old-1", "old-2")
	return w
}

// firstWave drains old-0.
func (w *world) firstWave(t *testing.T) Plan {
	_, moves := w.run()
	require.Equal(t, []string{"evict web-0"}, moves)
	w.replace("web-0", ready)
	plan, _ := w.run()
	return plan
}

func (w *world) terminate(node string) {
	old := &w.roll.Old[0]
	old.Instances, old.Ending = slices.DeleteFunc(old.Instances, func(id string) bool { return id == "i-"+node }), nil
	old.Desired = len(old.Instances)
}

func TestAWaveDrainsThenRemovesThenGrows(t *testing.T) {
	w := inWaves()
	plan, _ := w.run()
	assert.Empty(t, plan.Remove, "its pod is still there")
	assert.False(t, w.nodes["old-1"].Spec.Unschedulable)
	assert.True(t, snapshot.HasTaint(w.nodes["old-1"], snapshot.WaitingTaint))

	w.replace("web-0", unready)
	plan, _ = w.run()
	assert.Empty(t, plan.Remove, "the replacement is not Ready")

	w.editPod("web-0", ready)
	plan, _ = w.run()
	assert.Equal(t, []Removal{{"old-0", "old", "i-old-0"}}, plan.Remove)

	w.roll.Old[0].Ending, w.roll.Old[0].Desired = []string{"i-old-0"}, 2
	plan, moves := w.run()
	assert.Zero(t, plan.Grow, "the hook still holds the instance")
	assert.Empty(t, moves)

	w.terminate("old-0")
	plan, moves = w.run()
	assert.Equal(t, []int{2, 1, 3}, []int{plan.Grow, plan.Drained, plan.OldNodes})
	assert.Empty(t, moves)
}

func TestANewInstanceThatIsEndingCountsAgainstTheLimit(t *testing.T) {
	w := inWaves()
	w.firstWave(t)
	w.terminate("old-0")

	w.roll.New.Ending = []string{"i-scaled-down"}
	plan, _ := w.run()
	assert.Zero(t, plan.Grow)

	w.roll.New.Ending = nil
	plan, _ = w.run()
	assert.Equal(t, 2, plan.Grow)
}

func TestNoInstanceIsRemoved(t *testing.T) {
	for name, arrange := range map[string]func(*world){
		"while a gate has no verdict": func(w *world) { w.roll.Gates = []gate.Answer{{Verdict: gate.Unknown}} },
		"for an unhealthy successor":  func(w *world) { w.editNode("new-0", func(n *corev1.Node) { n.Status.Conditions = nil }) },
		"in a pause":                  func(w *world) { w.roll.PauseAfter = new(1) },
		"with a pod that came late":   func(w *world) { w.add(app{name: "late", kind: snapshot.KindPod}, "old-0") },
		"with the pod that runs Pulumi": func(w *world) {
			w.roll.PulumiPod.Hostname = "ci-0"
			w.add(app{name: "ci", kind: snapshot.KindDeployment}, "old-0")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := inWaves()
			require.NotEmpty(t, w.firstWave(t).Remove)
			arrange(w)
			plan, _ := w.run()
			assert.Empty(t, plan.Remove)
		})
	}
}

func TestAFloorOutlastsTheNodeThatRecordedIt(t *testing.T) {
	w := inWaves()
	w.addNode("other-0", "other")
	w.run()
	w.replace("web-0", ready, func(p *corev1.Pod) { p.Spec.NodeName = "other-0" })
	w.run()
	w.terminate("old-0")
	w.addNode("new-1", "new")
	w.roll.New.Desired, w.memory = 2, NewMemory()
	w.editPod("web-0", unready)

	_, moves := w.run()

	assert.Empty(t, moves)
}

func TestAWaveTakesTheZoneOfTheVacantNode(t *testing.T) {
	w := inWaves()
	for node, zone := range map[string]string{"old-0": "a", "old-1": "b", "old-2": "c", "new-0": "c"} {
		w.editNode(node, func(n *corev1.Node) { n.Labels[corev1.LabelTopologyZone] = zone })
	}

	_, moves := w.run()

	assert.Equal(t, []string{"evict web-2"}, moves)
}

func TestAGroupThatARollbackEmptiedGrowsAgain(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*world)
		grow    int
	}{
		"within the peak":                       {func(*world) {}, 1},
		"with no room":                          {func(w *world) { w.roll.Old[0].Desired++ }, 0},
		"while an earlier attempt has the room": {func(w *world) { w.roll.Old = append(w.roll.Old, snapshot.Group{Name: "attempt", Desired: 2}) }, 1},
		"while a gate fails":                    {func(w *world) { w.roll.Gates = []gate.Answer{{Verdict: gate.Fail}} }, 0},
		"while it is unsound":                   {func(w *world) { w.roll.New.Trouble = "DEGRADED" }, 0},
	} {
		w := inWaves()
		w.roll.New = &Successor{Group: snapshot.Group{Name: "emptied"}, Max: 9}
		c.arrange(w)

		plan, moves := w.run()

		assert.Equal(t, c.grow, plan.Grow, name)
		assert.Empty(t, moves, name)
		assert.NotContains(t, plan.unhealthy(), "desiredSize", name)
	}
}

func TestAnAutoscalersNodeCountsAgainstThePeak(t *testing.T) {
	w := inWaves()
	w.firstWave(t)
	w.terminate("old-0")
	w.roll.Old[0].Desired++

	plan, _ := w.run()

	assert.Zero(t, plan.Grow)
}

func TestTheSoakRemembersAWorkloadWhoseOldNodeIsGone(t *testing.T) {
	w := inWaves()
	w.add(app{name: "early", kind: snapshot.KindDeployment}, "old-0")
	w.run()
	w.replace("web-0", ready)
	w.replace("early-0", ready)
	plan, _ := w.run()
	require.NotEmpty(t, plan.Remove)
	w.terminate("old-0")
	w.editPod("early-0", unready)
	w.memory = NewMemory()
	w.run()

	assert.Len(t, Unready(w.cluster, w.memory, w.roll, w.now), 1)
}

func TestAnInstanceThatWasNeverLaunchedIsNoCanary(t *testing.T) {
	w := inWaves()
	w.roll.Course = CourseOnto(&lineage.Waves{Size: 3, Before: 3, Old: 4, Extra: 1, Max: 9})
	w.roll.Old[0].Desired, w.roll.PauseAfter = 4, new(1)

	plan, moves := w.run()

	assert.False(t, plan.paused())
	assert.Equal(t, []string{"evict web-0"}, moves)
}

func onHostPort(name string, port int32) app {
	return app{name: name, kind: snapshot.KindDeployment, edits: []podEdit{func(p *corev1.Pod) {
		p.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: port}}
	}}}
}

func TestNoOldTargetEndsBeforeANewOneIsHealthy(t *testing.T) {
	ingress, up, unused := cloud.Balancer{Name: "front", Total: 1}, cloud.Balancer{Name: "api", Healthy: 1, Total: 1}, cloud.Balancer{Name: "no listener"}
	for name, c := range map[string]struct {
		balancers []cloud.Balancer
		// another is a second workload on a host port, which has yet to move.
		another bool
		removed int
	}{
		"none is healthy":             {balancers: []cloud.Balancer{ingress}, another: true},
		"only another is healthy":     {balancers: []cloud.Balancer{up, ingress}},
		"its pods may be yet to move": {balancers: []cloud.Balancer{up, ingress}, another: true, removed: 1},
		"all are healthy":             {balancers: []cloud.Balancer{up}, removed: 1},
		"it is not in use":            {balancers: []cloud.Balancer{unused}, removed: 1},
	} {
		w := inWaves()
		w.add(onHostPort("ingress", 443), "old-1", "old-2")
		if c.another {
			w.add(onHostPort("mail", 25), "old-2")
		}
		w.roll.New.Balancers = []cloud.Balancer{ingress}

		_, moves := w.run()
		require.Equal(t, []string{"evict ingress-0", "evict web-1"}, moves, name)
		w.replace("ingress-0", ready)
		w.replace("web-1", ready)
		w.roll.New.Balancers = c.balancers
		plan, _ := w.run()

		assert.Len(t, plan.Remove, c.removed, name)
		if c.removed == 0 {
			assert.Contains(t, plan.Blockers[0].Reason, "healthy in front", name)
		}
	}
}

func TestWavesMoveNoPodThatOnlyOldNodesCouldTake(t *testing.T) {
	w := inWaves()
	w.editNode("new-0", tainted("gpu"))
	w.roll.New.Taints = []string{"gpu"}

	plan := expect(t, w)

	assert.Empty(t, plan.Remove)
	assert.Contains(t, report.List("", plan.Blockers), "gpu")
}

func TestNoSlotWaitsForAnother(t *testing.T) {
	w := newWorld(6, 2)
	w.roll.Course, w.roll.MaxUnavailable = CourseOnto(&lineage.Waves{Size: 6, Before: 6, Old: 6, Extra: 2, Max: 9}), 2
	for i := range 6 {
		node := fmt.Sprint("old-", i)
		w.roll.Old[0].Instances, w.roll.Old[0].Desired = append(w.roll.Old[0].Instances, "i-"+node), i+1
		w.add(web.named(fmt.Sprint("app", i)), node)
	}
	w.run()
	w.replace("app1-0", ready)
	plan, _ := w.run()
	require.Equal(t, []Removal{{"old-1", "old", "i-old-1"}}, plan.Remove, "old-0 is still draining")
	w.terminate("old-1")
	plan, _ = w.run()
	require.Equal(t, 3, plan.Grow)

	w.roll.New.Desired = 3
	w.replace("app0-0", ready)
	plan, moves := w.run()
	require.Len(t, plan.Remove, 1, "the third new node has yet to join")
	require.Empty(t, moves)

	w.addNode("new-2", "new")
	_, moves = w.run()
	assert.Equal(t, []string{"evict app2-0"}, moves)

	w.editNode("new-0", readiness(corev1.ConditionFalse))
	plan, _ = w.run()
	assert.Empty(t, plan.Remove)
	assert.Contains(t, plan.unhealthy(), "2 of 3 nodes", "a node that breaks is not one that is starting")
}
