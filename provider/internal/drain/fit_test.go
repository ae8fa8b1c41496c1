package drain

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

const byHost, byZone = corev1.LabelHostname, corev1.LabelTopologyZone

// newTopology is newWorld with host names, and with each group's nodes in the zones a, b and c by turns.
func newTopology(oldNodes, newNodes int) *world {
	w := newWorld(oldNodes, newNodes)
	for group, count := range map[string]int{"old": oldNodes, "new": newNodes} {
		for i := range count {
			w.editNode(fmt.Sprint(group, "-", i), func(n *corev1.Node) { n.Labels[byHost], n.Labels[byZone] = n.Name, string(rune('a'+i%3)) })
		}
	}
	return w
}

func termFor(app, key string) []corev1.PodAffinityTerm {
	return []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}}}
}

func avoids(app, key string) podEdit {
	return func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: termFor(app, key)}}
	}
}

func seeks(app, key string) podEdit {
	return func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: termFor(app, key)}}
	}
}

func spreads(key string) podEdit {
	return func(p *corev1.Pod) {
		p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: termFor(p.Labels["app"], key)[0].LabelSelector,
		}}
	}
}

func listens(p *corev1.Pod) {
	p.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
}

func (a app) inSteps(step int) app { a.step = step; return a }

// attaches gives each pod a CSI volume of its own, and every node room for so many.
func (w *world) attaches(limit int32) podEdit {
	for name := range w.nodes {
		w.publish(&storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: storagev1.CSINodeSpec{
			Drivers: []storagev1.CSINodeDriver{{Name: "ebs", Allocatable: &storagev1.VolumeNodeResources{Count: &limit}}},
		}})
	}
	return func(p *corev1.Pod) {
		meta := metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name}
		w.publish(&corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: p.Name}})
		w.publish(&corev1.PersistentVolume{ObjectMeta: meta, Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "ebs", VolumeHandle: p.Name}},
		}})
		p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: p.Name}}}}
	}
}

// declareDaemonSet makes one that has no pod yet.
func (w *world) declareDaemonSet(edit podEdit) {
	p := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{}}}}
	edit(p)
	w.publish(&appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "agent"}, Spec: appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{Spec: p.Spec}}})
}

func on(node string) podEdit { return func(p *corev1.Pod) { p.Spec.NodeName = node; ready(p) } }

// Each case has two old nodes and two new, in the zones a and b, all draining at once.
func TestWhatFits(t *testing.T) {
	const everyNode = " rules out every node that could take it"
	api := web.named("api")
	for name, c := range map[string]struct {
		arrange func(*world)
		moves   []string
		says    string
		cause   report.Cause
	}{
		"anti-affinity to pods that have moved": {
			arrange: func(w *world) { w.add(web.with(avoids("web", byHost)), "old-0", "new-0", "new-1") },
			says:    "the pod anti-affinity of Deployment shop/web by kubernetes.io/hostname" + everyNode, cause: report.Misfit,
		},
		"anti-affinity to pods that are on their way": {
			arrange: func(w *world) { w.add(web.inSteps(2).with(avoids("web", byHost)), "old-0", "old-1", "new-0") },
			moves:   []string{"evict web-0"},
			says:    "the pod anti-affinity of Deployment shop/web by kubernetes.io/hostname" + everyNode, cause: report.Room,
		},
		"anti-affinity by zone, where the pod makes way for its own replacement": {
			arrange: func(w *world) { w.add(web.with(avoids("web", byZone)), "old-0", "new-1") },
			moves:   []string{"evict web-0"},
		},
		"the anti-affinity of others": {
			arrange: func(w *world) { w.add(web, "old-0"); w.add(api.with(avoids("web", byHost)), "new-0", "new-1") },
			says:    "the pod anti-affinity of Deployment shop/api by kubernetes.io/hostname, against Deployment shop/web," + everyNode, cause: report.Misfit,
		},
		"anti-affinity to a pod that is terminating": {
			arrange: func(w *world) {
				w.add(web.with(avoids("api", byHost)), "old-0")
				w.add(api, "new-0", "new-1")
				w.editPod("api-0", func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{Time: epoch} })
			},
			says: "the pod anti-affinity of Deployment shop/web by kubernetes.io/hostname, against Deployment shop/api," + everyNode, cause: report.Room,
		},
		"affinity to a pod that has to move first": {
			arrange: func(w *world) { w.add(api.with(seeks("web", byHost)), "old-0"); w.add(web, "old-0") },
			moves:   []string{"evict web-0"},
			says:    "where it can go depends on where the next pod of Deployment shop/web is scheduled", cause: report.Room,
		},
		"affinity to a sibling, which holds both": {
			arrange: func(w *world) { w.add(web.with(seeks("web", byHost)), "old-0", "old-0") },
			says:    "no node that could take it is near a pod that its pod affinity asks for: app=web by kubernetes.io/hostname", cause: report.Misfit,
		},
		"a host port": {
			arrange: func(w *world) { w.add(web.with(listens), "old-0"); w.add(api.with(listens), "new-0", "new-1") },
			says:    "its host port 80/TCP is in use on every node that could take it", cause: report.Misfit,
		},
		"a host port that another workload may take on either node": {
			arrange: func(w *world) { w.add(api.with(listens), "old-0"); w.add(web.with(listens), "old-1") },
			moves:   []string{"evict api-0"},
			says:    "where it can go depends on where the next pod of Deployment shop/api is scheduled", cause: report.Room,
		},
		"a spread that counts a zone with only old nodes": {
			arrange: func(w *world) {
				w.editNode("new-1", func(n *corev1.Node) { n.Labels[byZone] = "a" })
				w.add(web.with(spreads(byZone)), "old-1", "new-0")
			},
			says: "the topology spread of Deployment shop/web over topology.kubernetes.io/zone (maxSkew 1)" + everyNode, cause: report.Misfit,
		},
		"a spread that has room only once the pod has gone, under a surge": {
			arrange: func(w *world) {
				w.surgeAll()
				w.editNode("new-1", tainted("dedicated"))
				w.add(web.with(spreads(byZone)), "old-0")
			},
			says:  "the topology spread of Deployment shop/web over topology.kubernetes.io/zone (maxSkew 1)" + everyNode + "; it would fit with drain.surge: false",
			cause: report.Misfit,
		},
		"an attach limit": {
			arrange: func(w *world) {
				w.add(db.with(w.attaches(1)), "old-0")
				w.add(api.with(w.attaches(1)), "new-0", "new-1")
			},
			says: "every node that could take it is at its limit of attached ebs volumes", cause: report.Misfit,
		},
		"a DaemonSet that has yet to reach the new nodes": {
			arrange: func(w *world) { w.declareDaemonSet(cpu("2")); w.add(web.with(cpu("3")), "old-0") },
			says:    "no node that stays has 3 cpu free (most: 2)", cause: report.Misfit,
		},
		"a small pod that could take the only node for a large one": {
			arrange: func(w *world) {
				w.add(web.named("filler").with(cpu("2")), "new-1")
				w.add(api.with(cpu("4")), "old-0")
				w.add(web.with(cpu("1")), "old-1")
			},
			moves: []string{"evict api-0"}, says: "the free room is needed by pods that are on their way", cause: report.Room,
		},
		"equal pods that fill the new nodes exactly": {
			arrange: func(w *world) { w.add(web.inSteps(4).with(cpu("2")), "old-0", "old-0", "old-1", "old-1") },
			moves:   []string{"evict web-0", "evict web-1", "evict web-2", "evict web-3"},
		},
		"anti-affinity, and a node that an autoscaler can add": {
			arrange: func(w *world) {
				w.roll.New.Max = 3
				w.runAutoscaler()
				w.add(web.with(avoids("web", byHost)), "old-0", "new-0", "new-1")
			},
			moves: []string{"evict web-0"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newTopology(2, 2)
			w.roll.MaxUnavailable = 2
			c.arrange(w)

			plan := expect(t, w, c.moves...)

			if c.says != "" {
				i := slices.IndexFunc(plan.Blockers, func(b report.Blocker) bool { return b.Reason == c.says })
				require.GreaterOrEqual(t, i, 0, "blockers: %v", report.Summarize(plan.Blockers))
				assert.Equal(t, c.cause, plan.Blockers[i].Cause)
			}
		})
	}
}

func TestPreviewJudgesAWorkloadsPodsTogether(t *testing.T) {
	w := newTopology(3, 0)
	w.roll.New = nil
	w.add(web.with(avoids("web", byHost)), "old-0", "old-1", "old-2")
	w.add(web.named("spread").with(spreads(byHost)), "old-0", "old-0", "old-1", "old-1", "old-2", "old-2")
	w.add(web.named("near").with(seeks("web", byHost)), "old-0")
	w.sync()

	preview := Preview(w.cluster, w.roll, &NodeTemplate{Size: 2, Max: 2}, w.now)
	assert.Equal(t, []string{"shop/web-2: the pod anti-affinity of Deployment shop/web by kubernetes.io/hostname " +
		"rules out every node that could take it, and the new group has at most 2 nodes"}, report.Summarize(preview.Blockers))
	assert.Empty(t, preview.Warnings)

	require.NotEmpty(t, Preview(w.cluster, w.roll, &NodeTemplate{Size: 2, Max: 3}, w.now).Blockers, "nothing would add the third")
	w.runAutoscaler()
	w.sync()
	preview = Preview(w.cluster, w.roll, &NodeTemplate{Size: 2, Max: 3}, w.now)
	assert.Empty(t, preview.Blockers)
	assert.Equal(t, []string{"The new group starts with 2 nodes. Unless more are added, a pod of each of these will stay Pending:\n" +
		"  Deployment shop/web: it needs 3 new nodes"}, preview.Warnings)
}

func TestPreviewCountsTheDaemonSetsOfTheNewNodesAlone(t *testing.T) {
	w := newTopology(1, 0)
	w.roll.New = nil
	w.declareDaemonSet(func(p *corev1.Pod) { cpu("2")(p); p.Spec.NodeSelector = map[string]string{"pool": "green"} })
	w.add(web.with(cpu("3")), "old-0")
	w.sync()

	assert.Empty(t, Preview(w.cluster, w.roll, &NodeTemplate{SameSize: true}, w.now).Blockers)
	preview := Preview(w.cluster, w.roll, &NodeTemplate{SameSize: true, Labels: map[string]string{"pool": "green"}}, w.now)
	assert.Equal(t, []string{"shop/web-0: no node that stays has 3 cpu free (most: 2)"}, report.Summarize(preview.Blockers))
}

func (w *world) unlabelled() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(w.nodes)) {
		if w.nodes[name].Labels[byHost] == "" {
			names = append(names, name)
		}
	}
	return names
}

func TestASpreadOverHostsStopsCountingEachNodeThatIsDrained(t *testing.T) {
	w := newTopology(3, 3)
	w.roll.New.Max = 5 // no reason to wait for an autoscaler
	w.add(web.with(spreads(byHost)), "old-0", "old-0", "old-1", "old-1", "old-2", "old-2")

	for i, unlabelled := range [][]string{nil, nil, {"old-0"}, {"old-0", "old-1"}, {"old-0", "old-1"}, {"old-0", "old-1", "old-2"}} {
		pod := fmt.Sprint("web-", i)
		expect(t, w, "evict "+pod)
		require.Equal(t, unlabelled, w.unlabelled(), "as %s goes", pod)
		w.replace(pod, on(fmt.Sprint("new-", i%3)))
	}
	assert.True(t, expect(t, w).Done)
	assert.Equal(t, "old-1", w.nodes["old-1"].Annotations[snapshot.HostnameAnnotation])
}

func TestANodeKeepsItsHostNameForAPodThatDependsOnIt(t *testing.T) {
	agent := app{name: "agent", kind: snapshot.KindDaemonSet}
	for name, arrange := range map[string]func(*world){
		"anti-affinity": func(w *world) { w.add(agent.with(avoids("agent", byHost)), "old-0") },
		"a local volume": func(w *world) {
			w.add(agent.with(mountsData), "old-0")
			w.addVolume(byHost, "old-0")
		},
		"a node selector": func(w *world) {
			w.add(agent, "old-0")
			w.declareDaemonSet(func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{byHost: "old-0"} })
			w.roll.EvictHeldPods = []string{"shop/agent"}
		},
	} {
		w := newTopology(1, 1)
		w.add(web.with(spreads(byHost)), "old-0", "new-0")
		arrange(w)

		plan := expect(t, w)

		assert.Empty(t, w.unlabelled(), name)
		assert.Equal(t, []string{"shop/web-0 on old-0: its topology spread over kubernetes.io/hostname counts the cordoned node old-0, " +
			"which keeps that label for shop/agent-0; give the spread nodeTaintsPolicy: Honor"}, report.Summarize(plan.Blockers), name)
	}
}

func TestACriticalPodMakesWayForASpread(t *testing.T) {
	w := newTopology(1, 1)
	w.add(web.with(spreads(byHost)), "old-0", "new-0")
	w.add(web.named("dns").with(avoids("dns", byHost), priority(snapshot.CriticalPriority)), "old-0")

	expect(t, w, "evict dns-0")
	require.Empty(t, w.unlabelled())
	w.replace("dns-0", ready)
	expect(t, w, "evict web-0")
}

func TestAReplacementThatASpreadKeepsPendingIsFreed(t *testing.T) {
	w := newTopology(1, 1)
	w.add(web.with(spreads(byHost)), "old-0", "new-0")
	expect(t, w, "evict web-0")
	w.editNode("old-0", func(n *corev1.Node) { n.Labels[byHost] = n.Name }) // as its kubelet does when it restarts
	w.replace("web-0", func(p *corev1.Pod) {
		p.Spec.NodeName = ""
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "0/2 nodes are available"}}
	})

	expect(t, w)

	assert.Equal(t, []string{"old-0"}, w.unlabelled())
}

// addRollout starts an Argo Rollout in the middle of a canary, with two pods of each ReplicaSet on old-0.
func (w *world) addRollout() {
	for _, hash := range []string{"aaa", "bbb"} {
		labels := map[string]string{"rollouts-pod-template-hash": hash}
		w.add(app{name: "web-" + hash, kind: snapshot.KindReplicaSet}.with(func(p *corev1.Pod) { maps.Copy(p.Labels, labels) }), "old-0", "old-0")
		w.publish(&appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-" + hash, Labels: labels}, Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(2))}})
	}
}

func TestTheReplicaSetsOfARolloutAreOneWorkload(t *testing.T) {
	w := newWorld(1, 1)
	w.addRollout()

	plan := expect(t, w, "evict web-aaa-0")

	assert.Contains(t, report.Summarize(plan.Blockers),
		"shop/web-aaa-1 and 2 more: Rollout shop/web can spare no more: 3 of 4 pods are Ready, and no replacement has appeared")
}

func TestARolloutKeepsTheFloorThatVersion01Recorded(t *testing.T) {
	w := newWorld(1, 1)
	w.addRollout()
	w.editNode("old-0", func(n *corev1.Node) {
		n.Annotations[snapshot.TurnAnnotation] = `{"began":"2026-01-01T00:00:00Z","targets":{"ReplicaSet/shop/web-aaa":2,"ReplicaSet/shop/web-bbb":2}}`
	})
	w.replace("web-aaa-0")

	expect(t, w)
	w.editPod("web-aaa-0", ready)
	for _, pod := range []string{"web-aaa-1", "web-bbb-0", "web-bbb-1"} {
		expect(t, w, "evict "+pod)
		w.replace(pod, ready)
	}
	assert.True(t, expect(t, w).Done)
}

func TestAPodOnANodeWithNoTurnMakesWayForASpread(t *testing.T) {
	w := newTopology(2, 1)
	w.add(web.with(spreads(byHost)), "old-0", "new-0")
	w.add(web.named("cache").with(avoids("cache", byHost)), "old-1")

	expect(t, w, "evict cache-0")
	w.replace("cache-0", ready)
	expect(t, w, "evict web-0")
}

func TestACriticalPodGoesBeforeOneThatFollowsIt(t *testing.T) {
	w := newTopology(1, 1)
	w.add(web.named("dns").with(priority(snapshot.CriticalPriority)), "old-0")
	w.add(web.with(seeks("dns", byHost)), "old-0")

	expect(t, w, "evict dns-0")
	w.replace("dns-0", ready)
	expect(t, w, "evict web-0")
}

// full has a new node with 1 cpu free, and room in its group for another.
func full(edits ...podEdit) *world {
	w := newWorld(1, 1)
	w.roll.New.Max = 6
	w.add(web.named("api").with(cpu("3")), "new-0")
	w.add(web.with(append(edits, cpu("2"))...), "old-0")
	return w
}

func TestAnAutoscalerCountsOnlyWhereOneIsSeenToRun(t *testing.T) {
	w := full()
	require.Equal(t, report.Misfit, expect(t, w).Blockers[0].Cause)

	w.runAutoscaler()
	w.editPod("scaler-0", unready)
	expect(t, w)

	w.editPod("scaler-0", ready)
	expect(t, w, "evict web-0")
}

func TestAPodThatWouldPreemptWaitsForRoom(t *testing.T) {
	w := full(priority(1000))
	w.runAutoscaler()
	require.Contains(t, expect(t, w).Blockers[0].Reason, "would preempt pods such as shop/api-0")

	w.editPod("web-0", func(p *corev1.Pod) { p.Spec.PreemptionPolicy = new(corev1.PreemptNever) })
	expect(t, w, "evict web-0")
}

func TestPreviewSeesThatThePodsTogetherDoNotFit(t *testing.T) {
	w := newWorld(3, 0)
	w.roll.New = nil
	w.add(web.with(cpu("3")), "old-0", "old-1")
	w.add(db.with(cpu("3")), "old-2")
	w.sync()

	preview := Preview(w.cluster, w.roll, &NodeTemplate{SameSize: true, Size: 2, Max: 6}, w.now)

	assert.Equal(t, []string{"the pods that have to move: together they request 112% of the cpu that the nodes which stay have free"}, report.Summarize(preview.Blockers))
}
