package drain

import (
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

func (w *world) addVolume(label, value string) {
	requirement := corev1.NodeSelectorRequirement{Key: label, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
	w.editNode("old-0", func(n *corev1.Node) { n.Labels[label] = value })
	w.publish(&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "pv"}})
	w.publish(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv"}, Spec: corev1.PersistentVolumeSpec{
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{requirement}}},
		}},
	}})
}

// Each case is a reason not to judge a pod's fit. None is a reason to part a pod from its volume.
func TestAVolumeHoldsItsPodWhateverElseIsUnknown(t *testing.T) {
	const noZone, noHost = "no node that stays is in the zone of its volume pv", "its volume pv exists only on this node"
	for name, c := range map[string]struct {
		arrange    func(*world)
		newZoneToo bool
	}{
		"a StatefulSet's next pod is of another revision": {arrange: func(w *world) {
			w.publish(&appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}, Status: appsv1.StatefulSetStatus{UpdateRevision: "2"}})
		}},
		"another scheduler places it": {arrange: func(w *world) {
			w.editPod("db-0", func(p *corev1.Pod) { p.Spec.SchedulerName = "batch" })
		}},
		"Karpenter can make a node": {newZoneToo: true, arrange: func(w *world) {
			w.editNode("new-0", func(n *corev1.Node) { n.Labels[snapshot.KarpenterLabel] = "default" })
		}},
	} {
		for _, volume := range []struct{ label, value, says string }{
			{corev1.LabelTopologyZone, "b", noZone}, {corev1.LabelHostname, "old-0", noHost}, {"topology.topolvm.io/node", "old-0", noHost},
		} {
			w := newWorld(1, 1)
			w.add(db.with(mountsData), "old-0")
			w.addVolume(volume.label, volume.value)
			c.arrange(w)

			plan, moves := w.run()

			if c.newZoneToo && volume.says == noZone {
				assert.Equal(t, []string{"evict db-0"}, moves, name)
			} else {
				assert.Equal(t, []string{"shop/db-0 on old-0: " + volume.says}, report.Summarize(plan.Blockers), name)
			}
		}
	}
}

func TestAnUnreadyPodStaysWithItsLocalVolume(t *testing.T) {
	w := newWorld(1, 1)
	w.add(db.with(mountsData), "old-0")
	w.addVolume("topology.topolvm.io/node", "old-0")
	w.editPod("db-0", unready)
	w.sync()

	preview := Preview(w.cluster, Roll{Groups: Groups{Old: w.roll.Old}}, &NodeTemplate{}, w.now)

	assert.Equal(t, []string{"shop/db-0: its volume pv exists only on this node"}, report.Summarize(preview.Blockers))
	assert.Equal(t, []string{"shop/db-0 on old-0: its volume pv exists only on this node"}, report.Summarize(expect(t, w).Blockers))
}
