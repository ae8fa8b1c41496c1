package drain

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

var (
	web = app{name: "web", kind: snapshot.KindDeployment}
	db  = app{name: "db", kind: snapshot.KindStatefulSet}
)

func (a app) budget(minAvailable int) app { a.minAvailable = &minAvailable; return a }
func (a app) with(edits ...podEdit) app   { a.edits = edits; return a }
func (a app) named(name string) app       { a.name = name; return a }

func priority(value int32) podEdit { return func(p *corev1.Pod) { p.Spec.Priority = &value } }
func annotated(key, value string) podEdit {
	return func(p *corev1.Pod) { p.Annotations[key] = value }
}
func runsOnce(p *corev1.Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyNever }
func pinned(p *corev1.Pod)   { p.Spec.NodeSelector = map[string]string{snapshot.GroupLabel: "old"} }

func readiness(status corev1.ConditionStatus) func(*corev1.Node) {
	return func(n *corev1.Node) { n.Status.Conditions[0].Status = status }
}

func tainted(key string) func(*corev1.Node) {
	return func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}} }
}

// Each case starts with two old nodes and one new, all draining at once.
func TestWhatMovesFirst(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*world)
		moves   []string
		says    string
	}{
		"one pod of a workload with no budget": {
			func(w *world) { w.add(web, "old-0", "old-1") },
			[]string{"evict web-0"}, "shop/web-1 on old-1: Deployment shop/web can spare no more: 1 of 2 pods are Ready, and no replacement has appeared",
		},
		"as many as its own rollout would take": {
			func(w *world) {
				w.add(app{name: "web", kind: snapshot.KindDeployment, step: 2}, "old-0", "old-0", "old-1")
			},
			[]string{"evict web-0", "evict web-1"}, "",
		},
		"as many as its budget allows": {
			func(w *world) { w.add(web.budget(1), "old-0", "old-0", "old-1") },
			[]string{"evict web-0", "evict web-1"}, "shop/web-2 on old-1: PodDisruptionBudget shop/web allows no disruption (needs 1 healthy, has 1)",
		},
		"one probe of a budget of zero": {
			func(w *world) { w.add(web.budget(2), "old-0", "old-1") },
			[]string{"probe web-0"}, "shop/web-0 and 1 more: PodDisruptionBudget shop/web allows no disruption (needs 2 healthy, has 2)",
		},
		"one pod of a StatefulSet, even an unready one": {
			func(w *world) { w.add(db.budget(0), "old-0", "old-1"); w.editPod("db-0", unready) },
			[]string{"evict db-0"}, "shop/db-1 on old-1: StatefulSet shop/db moves one pod at a time, and db-0 has yet to leave old-0",
		},
		"a pod that was never Ready holds nothing up": {
			func(w *world) {
				w.add(web.with(cpu("9")), "old-0")
				w.editPod("web-0", unready)
			},
			[]string{"evict web-0"}, "",
		},
		"unless it asks to be left alone": {
			func(w *world) {
				w.add(web.with(annotated(snapshot.DoNotDisruptAnnotation, "true")), "old-0")
				w.editPod("web-0", unready)
			},
			nil, `shop/web-0 on old-0: it is marked karpenter.sh/do-not-disrupt (to evict it, set drain.evictHeldPods: ["shop/web"])`,
		},
		"the held pods that the user names, within their budgets": {
			func(w *world) {
				w.roll.EvictHeldPods = []string{"shop/w*", "*/job"}
				w.add(web.budget(1).with(annotated(snapshot.SafeToEvictAnnotation, "false")), "old-0", "old-1")
				w.add(app{name: "job", kind: "Job"}.with(runsOnce), "old-0")
				w.add(db.with(annotated(snapshot.DoNotDisruptAnnotation, "true")), "old-0")
			},
			[]string{"evict job-0", "evict web-0"}, "shop/web-1 on old-1: PodDisruptionBudget shop/web allows no disruption (needs 1 healthy, has 1)",
		},
		"a pod that its controller pins to its node": {
			func(w *world) { w.add(app{name: "web", kind: snapshot.KindDeployment, nodeName: "old-0"}, "old-0") },
			nil, "shop/web-0 on old-0: Deployment shop/web pins it to this node by spec.nodeName",
		},
		"critical pods last": {
			func(w *world) {
				w.add(web.named("dns").with(priority(snapshot.CriticalPriority)), "old-0")
				w.add(web, "old-0")
			},
			[]string{"evict web-0"}, "",
		},
		"DaemonSet, mirror and finished pods stay": {
			func(w *world) {
				w.add(app{name: "agent", kind: "DaemonSet"}, "old-0")
				w.add(app{name: "static", kind: snapshot.KindPod}.with(annotated(corev1.MirrorPodAnnotationKey, "x")), "old-0")
				w.add(app{name: "job", kind: "Job"}.with(runsOnce), "old-0")
				w.editPod("job-0", func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded })
			},
			nil, "",
		},
		"a Job, even in its init containers": {
			func(w *world) {
				w.add(app{name: "job", kind: "Job"}.with(runsOnce), "old-0")
				w.editPod("job-0", func(p *corev1.Pod) { p.Status = corev1.PodStatus{Phase: corev1.PodPending} })
			},
			nil, `shop/job-0 on old-0: Job shop/job is still running (to evict it, set drain.evictHeldPods: ["shop/job"])`,
		},
		"a pod that asks to be left alone": {
			func(w *world) { w.add(web.with(annotated(snapshot.SafeToEvictAnnotation, "false")), "old-0") },
			nil, `shop/web-0 on old-0: it is marked cluster-autoscaler.kubernetes.io/safe-to-evict: "false" (to evict it, set drain.evictHeldPods: ["shop/web"])`,
		},
		"or did, for a time that has passed": {
			func(w *world) {
				w.add(web.with(annotated(snapshot.DoNotDisruptAnnotation, "5m")), "old-0")
				w.now = w.now.Add(6 * time.Minute)
			},
			[]string{"evict web-0"}, "",
		},
		"a bare pod": {
			func(w *world) { w.add(app{name: "debug", kind: snapshot.KindPod}, "old-0") },
			nil, "shop/debug-0 on old-0: it has no controller, so it would not come back (drain.evictBarePods lets it go)",
		},
		"a pod too big": {
			func(w *world) {
				w.add(web.with(cpu("6")), "old-0")
				w.add(web.named("small").with(cpu("100m")), "new-0")
			},
			nil, "shop/web-0 on old-0: no node that stays has 6 cpu free (most: 3.9)",
		},
		"room is not given away twice": {
			func(w *world) {
				w.add(web.named("a").with(cpu("3")), "old-0")
				w.add(web.named("b").with(cpu("3")), "old-1")
			},
			[]string{"evict a-0"}, "shop/b-0 on old-1: the free room is needed by pods that are on their way",
		},
		"the autoscaler can add so many nodes and no more": {
			func(w *world) {
				w.roll.New.Max = 2
				w.runAutoscaler()
				for _, name := range []string{"a", "b", "c"} {
					w.add(web.named(name).with(cpu("3")), "old-0")
				}
			},
			[]string{"evict a-0", "evict b-0"}, "",
		},
		"a placeholder's room is free": {
			func(w *world) {
				w.add(web.with(cpu("3")), "old-0")
				w.add(web.named("spare").with(cpu("3"), priority(-1)), "new-0")
			},
			[]string{"evict web-0"}, "",
		},
		"Karpenter can make a node of any size": {
			func(w *world) {
				w.add(web.with(cpu("6")), "old-0")
				w.addNode("other", "")
				w.editNode("other", func(n *corev1.Node) { n.Labels[snapshot.KarpenterLabel] = "default" })
			},
			[]string{"evict web-0"}, "",
		},
		"a taint that stays": {
			func(w *world) { w.add(web, "old-0"); w.editNode("new-0", tainted("gpu")) },
			nil, "shop/web-0 on old-0: it does not tolerate the taint gpu:NoSchedule on the nodes that stay",
		},
		"another scheduler's pod is not judged": {
			func(w *world) {
				w.add(web.with(cpu("6"), func(p *corev1.Pod) { p.Spec.SchedulerName = "batch" }), "old-0")
			},
			[]string{"evict web-0"}, "",
		},
		"surge, but not for a volume that one node holds": {
			func(w *world) {
				w.surgeAll()
				w.add(web, "old-0")
				w.add(web.named("disk").with(mountsData), "old-1")
			},
			[]string{"surge web-0", "evict disk-0"}, "shop/web-0 on old-0: a surge keeps it until its replacement is Ready: 1 of 1 pods are Ready, counting 1 old pod that a surge keeps, and no replacement has appeared",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(2, 1)
			w.roll.MaxUnavailable = 2
			c.arrange(w)

			plan, moves := w.run()

			assert.Equal(t, c.moves, moves)
			assert.Equal(t, c.moves == nil && c.says == "", plan.Done)
			if c.says != "" {
				assert.Contains(t, report.Summarize(plan.Blockers), c.says)
			}
		})
	}
}

func mountsData(p *corev1.Pod) {
	p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
}

// expect runs the world, and checks which moves that took.
func expect(t *testing.T, w *world, moves ...string) Plan {
	t.Helper()
	plan, made := w.run()
	require.Equal(t, moves, made, "blockers: %v", report.Summarize(plan.Blockers))
	return plan
}

func TestANodeKeepsItsSlotUntilAllIsWell(t *testing.T) {
	w := newWorld(2, 1)
	w.roll.Settle = time.Minute
	w.add(web, "old-0")
	w.add(db, "old-1")
	attachment := &storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	attachment.Spec.NodeName, attachment.Spec.Source.PersistentVolumeName = "old-0", new("data")
	w.publish(attachment)
	w.now = w.now.Add(time.Hour)

	expect(t, w, "evict web-0")
	w.replace("web-0")
	expect(t, w)
	w.editPod("web-0", ready)
	require.Equal(t, w.now.Add(time.Minute), expect(t, w).Recheck)
	w.now = w.now.Add(time.Minute)
	require.Equal(t, []string{"volume data on old-0: it has not detached"}, report.Summarize(expect(t, w).Blockers))
	w.cluster.Remove(attachment)
	require.Equal(t, 1, expect(t, w, "evict db-0").Drained)
}

func TestAReplacementSettlesForAllThatShareItsBudget(t *testing.T) {
	w := newWorld(1, 1)
	w.roll.Settle = time.Minute
	w.add(web.named("canary"), "old-0")
	w.add(web.named("stable"), "old-0")
	w.now = w.now.Add(time.Hour)
	shared := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "all"}}
	shared.Spec.Selector, shared.Status.DisruptionsAllowed = &metav1.LabelSelector{}, 1
	w.publish(shared)
	expect(t, w, "evict canary-0")

	w.replace("canary-0", ready)
	w.publish(shared)
	w.now = w.now.Add(time.Minute - time.Second)

	expect(t, w)
	w.now = w.now.Add(time.Second)
	expect(t, w, "evict stable-0")
}

func TestABudgetThatIsAheadOfThePodsDoesNotCutASettleShort(t *testing.T) {
	w := newWorld(1, 1)
	w.roll.Settle = time.Minute
	guarded := web
	guarded.minAvailable = new(2)
	w.add(guarded, "old-0", "old-0", "old-0")
	w.now = w.now.Add(time.Hour)
	expect(t, w, "evict web-0")

	w.replace("web-0")
	w.publish(budgetOf("web", map[string]string{"app": "web"}, 2, 3, 3))

	expect(t, w)
}

func TestAnAnswerMayComeAfterAnotherDrainHasTakenThePodBack(t *testing.T) {
	w := surgingWorld()
	w.sync()
	memory, move := NewMemory(), Move{Pod: snapshot.ByName(w.cluster.NodesOf(w.roll.Old...)[0].Pods)[0], How: Surge}
	memory.Sent(w.cluster, Plan{Moves: []Move{move}}, w.now)
	require.Equal(t, []*snapshot.Pod{move.Pod}, memory.Surged(w.cluster, w.roll, nil))

	memory.Moved(move, nil, w.now)

	require.False(t, memory.mayGo(move.Pod))
}

func TestAResumedRollDoesNotTakeASecondStep(t *testing.T) {
	w := newWorld(2, 1)
	w.add(web, "old-0", "old-1")
	expect(t, w, "evict web-0")
	w.replace("web-0")

	w.memory, w.roll.MaxUnavailable, w.now = NewMemory(), 2, w.now.Add(24*time.Hour)

	require.Contains(t, report.Summarize(expect(t, w).Blockers), "Deployment shop/web: 1 of 2 pods are Ready; web-0 on new-0 is not")
	require.Equal(t, "true", w.nodes["old-0"].Annotations[snapshot.ScaleDownAnnotation], "the record must outlast the autoscaler")
}

func TestARevertClearsTheBrokenPodOutOfTurn(t *testing.T) {
	w := newWorld(2, 1)
	w.add(web, "old-0", "old-1")
	expect(t, w, "evict web-0")
	w.replace("web-0")

	w.addNode("third-0", "third")
	w.memory, w.roll.Old, w.roll.New.Name = NewMemory(), named("old", "new"), "third"

	expect(t, w, "evict web-0")
}

func TestABlipInReadinessDoesNotEvictAWholeWorkload(t *testing.T) {
	w := newWorld(4, 1)
	w.add(web, "old-0", "old-1", "old-2", "old-3")
	expect(t, w, "evict web-0")
	w.replace("web-0")

	for _, name := range []string{"web-1", "web-2", "web-3"} {
		w.editPod(name, unready)
	}

	expect(t, w)
}

func TestAWorkloadThatShrinksDoesNotBlock(t *testing.T) {
	for _, kind := range []string{snapshot.KindDeployment, "Kafka"} {
		w := newWorld(1, 1)
		w.add(app{name: "web", kind: kind}, "old-0", "new-0")
		expect(t, w, "evict web-0")
		w.remove("web-0")
		require.False(t, expect(t, w).Done)

		w.apps["web"].replicas = 1
		if kind == snapshot.KindDeployment {
			w.publishController(w.apps["web"])
		} else {
			scaled := budgetOf("web", map[string]string{"app": "web"}, 0, 1, 1) // which has the size from the operator's object
			scaled.Spec.MaxUnavailable = new(intstr.FromInt(1))
			w.publish(scaled)
			w.now = w.now.Add(operatorDelay)
		}

		require.True(t, expect(t, w).Done, kind)
	}
}

func TestForceOverridesOnlyWhatBlocks(t *testing.T) {
	w := newWorld(1, 1)
	w.roll.Force = true
	w.add(web.budget(2), "old-0", "old-0")
	require.True(t, w.stall(expect(t, w, "probe web-0")))

	w.roll.Force = false
	expect(t, w) // another group's roll, which shares the memory
	w.roll.Force = true
	plan := expect(t, w, "delete web-0")

	// A pod that will not end does not excuse its workload from the floor.
	w.memory.overrule(plan.Blockers[:1])
	require.Equal(t, report.Terminating, plan.Blockers[0].Cause)
	expect(t, w)
}

func TestTurningSurgeOffReleasesAPodWhoseReplacementCannotStart(t *testing.T) {
	w := newWorld(1, 1)
	w.surgeAll()
	w.add(web, "old-0")
	expect(t, w, "surge web-0")
	w.spawn(w.apps["web"])
	expect(t, w)

	w.memory, w.roll.Surge, w.roll.NoSurge = NewMemory(), false, true

	expect(t, w, "evict web-0")
}

func TestPace(t *testing.T) {
	assert.Equal(t, 2, Roll{}.Pace(10))
	assert.Equal(t, 1, Roll{}.Pace(3))
	assert.Equal(t, 4, Roll{Course: Course{Limit: &Limit{Extra: 4}}}.Pace(10))
	assert.Equal(t, 1, Roll{Course: Course{Limit: &Limit{}}}.Pace(100))
	assert.Equal(t, 10, Roll{Options: Options{MaxUnavailable: 50}}.Pace(10))
	assert.Equal(t, 3, Roll{Options: Options{MaxUnavailablePercentage: 39}}.Pace(10))
	assert.Equal(t, 1, Roll{Options: Options{MaxUnavailablePercentage: 1}}.Pace(10))
}
