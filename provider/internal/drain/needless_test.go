package drain

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

func (w *world) crashLooping(p *corev1.Pod) {
	exit := &corev1.ContainerStateTerminated{ExitCode: 1, StartedAt: metav1.NewTime(w.now.Add(-time.Second)), FinishedAt: metav1.NewTime(w.now)}
	p.Status.ContainerStatuses = []corev1.ContainerStatus{{RestartCount: 9, LastTerminationState: corev1.ContainerState{Terminated: exit}}}
	w.justUnready(p)
}

func (w *world) justUnready(p *corev1.Pod) {
	p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(w.now)}}
}

func (w *world) justReady(p *corev1.Pod) {
	ready(p)
	p.Status.Conditions[0].LastTransitionTime.Time = w.now
}

func TestAPodThatCrashedBeforeTheRollMovesAndIsNoHarm(t *testing.T) {
	w := newWorld(2, 1)
	w.add(web, "old-0")
	w.add(db, "old-1")
	w.editPod("web-0", w.crashLooping)
	w.editPod("web-0", ready)
	expect(t, w) // it may have recovered
	w.editPod("web-0", w.crashLooping)
	expect(t, w, "evict web-0")

	w.replace("web-0", ready)
	expect(t, w, "evict db-0")
	w.replace("db-0", ready)
	w.memory = NewMemory()
	expect(t, w)
	w.editPod("web-0", w.justUnready)

	assert.True(t, expect(t, w).Done)
	assert.Empty(t, Unready(w.cluster, w.memory, w.roll, w.now))
}

func TestAPodThatHasComeOutOfItsCrashLoopHasAFloor(t *testing.T) {
	w := newWorld(1, 1)
	w.add(web, "old-0", "old-0")
	for _, name := range []string{"web-0", "web-1"} {
		w.editPod(name, w.crashLooping)
		w.editPod(name, ready)
	}
	expect(t, w)

	w.pass(crashTrial)

	expect(t, w, "evict web-0")
}

func TestAPodThatIsBackFromOneBriefCrashIsOnTrial(t *testing.T) {
	w := newWorld(1, 1)
	w.add(db, "old-0")
	w.editPod("db-0", func(p *corev1.Pod) { w.crashLooping(p); p.Status.ContainerStatuses[0].RestartCount = 1; w.justReady(p) })
	expect(t, w)

	w.pass(crashTrial)

	expect(t, w, "evict db-0")
}

func TestACrashingWorkloadsPodThatAnotherRollHasJustMadeIsOnTrial(t *testing.T) {
	w := newWorld(1, 1)
	w.roll.Connected = w.now.Add(-time.Minute)
	w.add(db, "old-0")
	w.editPod("db-0", func(p *corev1.Pod) { p.CreationTimestamp.Time = w.now; w.justReady(p) })
	crashing := snapshot.Workload{Kind: snapshot.KindStatefulSet, Namespace: "shop", Name: "db"}
	w.memory.LearnCrashes(&Ledger{Faults: map[snapshot.Workload]snapshot.Faults{crashing: {Crashing: true}}})

	expect(t, w)

	assert.Zero(t, w.roll.Ledger.Best[crashing], "it would be owed a pod that was Ready only between two crashes")
}

func TestOnlyAPodThatServedNobodyIsDeletedPastItsBudget(t *testing.T) {
	for name, c := range map[string]struct {
		unreadyFor time.Duration
		crashing   bool
		moves      []string
	}{
		"it may be starting":  {time.Minute, false, []string{"probe web-0"}},
		"it is long unready":  {longUnready, false, []string{"probe web-0", "delete web-0"}},
		"it is crash-looping": {0, true, []string{"probe web-0", "delete web-0"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(1, 1)
			w.add(web.budget(0), "old-0")
			w.editPod("web-0", func(p *corev1.Pod) {
				if c.crashing {
					w.crashLooping(p)
				}
				unready(p)
				p.CreationTimestamp.Time = w.now.Add(-c.unreadyFor)
			})

			expect(t, w, c.moves...)
		})
	}
}

func TestAPodThatCrashesOnlyOnceTheRollHasBegunKeepsItsBudget(t *testing.T) {
	w := newWorld(1, 1)
	w.add(db.budget(1), "old-0")
	expect(t, w, "probe db-0")

	w.editPod("db-0", func(p *corev1.Pod) { w.crashLooping(p); unready(p) })

	expect(t, w, "probe db-0")
}

func graceOf(seconds int64) podEdit {
	return func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = &seconds }
}

func TestAGracePeriodIsAWaitUnlessAMovedPodIsUnready(t *testing.T) {
	w := newWorld(1, 1)
	w.roll.StallTimeout = time.Minute
	w.add(web.with(graceOf(3600)), "old-0")
	assert.Contains(t, report.List("", w.preview().Harms), "it may take 1h to end")
	expect(t, w, "evict web-0")
	deadline, clock := w.now.Add(time.Hour), NewStallClock(w.roll, w.now)
	w.editPod("web-0", func(p *corev1.Pod) { p.DeletionTimestamp.Time = deadline })
	w.editPod(w.spawn(w.apps["web"]), on("new-0"))

	giveUpAt, _ := clock.Observe(expect(t, w), w.memory, w.now)
	assert.Equal(t, deadline.Add(time.Minute), giveUpAt)

	w.editPod("web-1", unready)
	giveUpAt, _ = clock.Observe(expect(t, w), w.memory, w.now)
	assert.Equal(t, w.now.Add(time.Minute), giveUpAt)
}

func TestAnEmptiedNodeIsKeptForItsDaemonSetsGracePeriod(t *testing.T) {
	for grace, kept := range map[int64]time.Duration{30: 30 * time.Second, 3600: longestFlush} {
		w := newWorld(1, 1)
		w.add(agent.with(graceOf(grace)), "old-0", "new-0")
		w.add(db, "old-0")
		expect(t, w, "evict db-0")
		w.replace("db-0")
		expect(t, w)
		w.pass(10 * time.Second) // side by side with the wait for the replacement
		w.editPod("db-0", ready)
		expect(t, w)

		w.memory = NewMemory()
		w.pass(kept - 11*time.Second)
		require.False(t, expect(t, w).Done)
		w.pass(time.Second)
		require.True(t, expect(t, w).Done)
	}
}

func TestAPodThatNeverStartedHoldsNoNode(t *testing.T) {
	for reason, grace := range map[string]time.Duration{"ContainerCreating": creationGrace, "CreateContainerConfigError": startGrace} {
		w := newWorld(1, 1)
		w.add(app{name: "job", kind: "Job"}.with(runsOnce, annotated(snapshot.DoNotDisruptAnnotation, "true")), "old-0")
		w.editPod("job-0", func(p *corev1.Pod) {
			p.Status.Phase, p.Status.Conditions = corev1.PodPending, nil
			p.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}}
		})

		w.pass(grace - time.Second)
		expect(t, w)
		w.pass(time.Second)
		expect(t, w, "evict job-0")
	}
}

func TestADaemonSetThatFailsOnOldNodesMayFailOnNewOnes(t *testing.T) {
	for name, c := range map[string]struct {
		old     int
		failing []string
		named   bool
		healthy bool
	}{
		"on half of the old":        {2, []string{"agent-2", "agent-0", "agent-1"}, false, true},
		"on as great a share":       {3, []string{"agent-2", "agent-0"}, false, true},
		"not on all of the new":     {3, []string{"agent-2", "agent-0", "agent-1"}, false, false},
		"unless it is named":        {3, []string{"agent-2", "agent-0", "agent-1"}, true, true},
		"not if it worked all over": {3, []string{"agent-0"}, true, false},
	} {
		w := newWorld(c.old, 2)
		w.add(agent, []string{"new-0", "new-1", "old-0", "old-1", "old-2"}[:2+c.old]...)
		for _, pod := range c.failing {
			w.editPod(pod, unready)
		}
		if c.named {
			w.roll.EvictHeldPods = []string{"shop/agent"}
		}

		assert.Equal(t, c.healthy, expect(t, w).unhealthy() == "", name)
		w.remove("agent-2") // as when a wave has ended its node
		assert.Equal(t, c.healthy, expect(t, w).unhealthy() == "", name)
	}
}

func TestWhatIsNoReasonToHoldAPod(t *testing.T) {
	mounts := func(path string) podEdit {
		return func(p *corev1.Pod) {
			p.Spec.Volumes = []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}}}
			p.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "v"}}
		}
	}
	for name, edit := range map[string]podEdit{
		"a time zone":      mounts("/usr/share/zoneinfo/Asia/Tokyo"),
		"its name":         mounts("/etc/timezone"),
		"the node's trust": mounts("/etc/ssl/certs/ca-bundle.crt"),
		"the autoscaler's mark on itself": func(p *corev1.Pod) {
			p.Annotations[snapshot.SafeToEvictAnnotation], p.Spec.Containers[0].Image = "false", "autoscaling/cluster-autoscaler:v1.32.0"
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(1, 1)
			w.add(web.with(edit), "old-0")

			expect(t, w, "evict web-0")
		})
	}
}

func TestAReplicaThatWasPendingTakesThePlaceOfOneThatFitsNowhere(t *testing.T) {
	for name, wasPending := range map[string]bool{"it was Pending": true, "it is newer than the new node": false} {
		t.Run(name, func(t *testing.T) {
			w := newTopology(1, 1)
			if wasPending {
				w.editNode("new-0", func(n *corev1.Node) { n.CreationTimestamp.Time = epoch })
			}
			w.add(web.budget(1).with(avoids("web", corev1.LabelHostname)), "old-0", "new-0")
			if !wasPending {
				assert.Equal(t, report.Misfit, expect(t, w).Blockers[0].Cause)
				return
			}
			expect(t, w, "evict web-0")
			w.replace("web-0", unschedulable)

			require.True(t, expect(t, w).Done)

			w.memory, w.roll.Ledger = NewMemory(), &Ledger{}
			assert.True(t, expect(t, w).Done)
		})
	}
}

func (w *world) addNodePool(t *testing.T, spec string) {
	pool := &snapshot.NodePool{}
	require.NoError(t, json.Unmarshal([]byte(`{"metadata": {"name": "default"}, "spec": `+spec+`}`), pool))
	w.cluster.NodePools = append(w.cluster.NodePools, pool)
}

// ontoKarpenter is a teardown in which only Karpenter's own node stays, and that takes no other pod.
func ontoKarpenter() *world {
	w := tearingDown(2)
	w.editNode("new-0", func(n *corev1.Node) { tainted("fargate")(n); n.Labels["eks.amazonaws.com/compute-type"] = "fargate" })
	w.add(web.named("karpenter").with(func(p *corev1.Pod) { p.Labels["app.kubernetes.io/name"] = "karpenter" }), "new-0")
	w.add(db, "old-0")
	return w
}

func TestOneSparePodCallsForKarpentersFirstNode(t *testing.T) {
	w := ontoKarpenter()
	w.addNodePool(t, `{}`)
	w.add(web, "old-1", "old-1")
	w.add(web.named("api"), "old-1", "old-1")
	assert.Empty(t, w.preview().Blockers)

	expect(t, w, "evict api-0")
	w.replace("api-0", unschedulable)
	assert.Contains(t, says(expect(t, w)), "api-0 has not been scheduled")

	w.addNode("launched", "")
	w.editNode("launched", func(n *corev1.Node) { n.Labels[snapshot.KarpenterLabel] = "default" })
	w.editPod("api-0", on("launched"))
	expect(t, w, "evict db-0")
}

func TestNoPodCallsForANodeInVain(t *testing.T) {
	onARM := func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{corev1.LabelArchStable: "arm64"} }
	for name, spec := range map[string]string{
		"a taint":       `{"template": {"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}}`,
		"a requirement": `{"template": {"spec": {"requirements": [{"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]}]}}}`,
		"a limit":       `{"limits": {"cpu": "1"}}`,
	} {
		w := ontoKarpenter()
		w.editNode("old-1", func(n *corev1.Node) { n.Labels[corev1.LabelArchStable] = "arm64" })
		w.addNodePool(t, spec)
		w.add(web.with(onARM, cpu("2")), "old-1", "old-1")

		assert.Equal(t, report.Misfit, expect(t, w).Blockers[0].Cause, name)
	}
}

func TestNodePoolsThatCannotBeReadAreNotTakenForNone(t *testing.T) {
	w := ontoKarpenter()
	w.cluster.NodePoolsUnread = errors.New("forbidden")

	assert.Contains(t, says(expect(t, w)), "its NodePools could not be listed")
}
