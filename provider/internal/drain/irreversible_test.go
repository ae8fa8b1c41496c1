package drain

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Moves that cannot be taken back.

const lastOfWebhook = "it is the last pod of the webhook pods.example, which fails closed and would have to admit its replacement " +
	"(remove drain.surge: false, or add a replica; or exempt the pod from the webhook)"

// addWebhook has the pods with role=front serve a webhook for every pod.
func (w *world) addWebhook(edits ...func(*admissionv1.MutatingWebhook)) {
	webhook := admissionv1.MutatingWebhook{
		Name: "pods.example", ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: "shop", Name: "front"}},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
		}},
	}
	for _, edit := range edits {
		edit(&webhook)
	}
	w.publish(&admissionv1.MutatingWebhookConfiguration{Webhooks: []admissionv1.MutatingWebhook{webhook}})
	w.publish(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{"team": "shop"}}})
	w.publish(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "front"}, Spec: corev1.ServiceSpec{Selector: map[string]string{"role": "front"}}})
}

func TestTheLastPodOfAWebhookIsNeverEvicted(t *testing.T) {
	w := newWorld(1, 1)
	w.roll.Force = true
	w.add(web.with(role("front")), "old-0")
	w.addWebhook()
	require.Equal(t, []string{"These are sure to stop the roll:\n  shop/web-0: " + lastOfWebhook}, w.preview().PreviewWarnings(true, false))

	plan := expect(t, w)
	require.Equal(t, []string{"shop/web-0 on old-0: " + lastOfWebhook}, report.Summarize(plan.Blockers))
	require.False(t, w.stall(plan), "drain.force does not apply")

	w.surgeAll()
	expect(t, w, "surge web-0")
	replacement := w.spawn(w.apps["web"])
	require.True(t, w.stall(expect(t, w)))
	expect(t, w) // although drain.force has given up on the replacement
	w.editPod(replacement, func(p *corev1.Pod) { p.Spec.NodeName = "new-0"; ready(p) })
	expect(t, w, "evict web-0")
}

func TestAWebhooksPodsDoNotAllGoAtOnce(t *testing.T) {
	w := newWorld(1, 1)
	w.add(web.named("a").with(role("front")), "old-0")
	w.add(web.named("b").with(role("front")), "old-0")
	w.addWebhook()

	expect(t, w, "evict a-0")
	w.replace("a-0", ready)
	expect(t, w, "evict b-0")
}

func TestAWebhookThatLetsItsOwnPodBackHoldsNothing(t *testing.T) {
	others := &metav1.LabelSelector{MatchLabels: map[string]string{"team": "other"}}
	for name, edit := range map[string]func(*admissionv1.MutatingWebhook){
		"it fails open":        func(h *admissionv1.MutatingWebhook) { h.FailurePolicy = new(admissionv1.Ignore) },
		"other namespaces":     func(h *admissionv1.MutatingWebhook) { h.NamespaceSelector = others },
		"other pods":           func(h *admissionv1.MutatingWebhook) { h.ObjectSelector = others },
		"other resources":      func(h *admissionv1.MutatingWebhook) { h.Rules[0].Resources[0] = "pods/eviction" },
		"other operations":     func(h *admissionv1.MutatingWebhook) { h.Rules[0].Operations[0] = admissionv1.Update },
		"another Service":      func(h *admissionv1.MutatingWebhook) { h.ClientConfig.Service.Name = "back" },
		"it is served outside": func(h *admissionv1.MutatingWebhook) { h.ClientConfig.Service = nil },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(1, 1)
			w.add(web.with(role("front")), "old-0")
			w.addWebhook(edit)

			expect(t, w, "evict web-0")
		})
	}
}

func TestDataOnAHostPathStopsTheRollUntilItIsAccepted(t *testing.T) {
	mounts := func(path string, kind corev1.HostPathType, readOnly bool) podEdit {
		return func(p *corev1.Pod) {
			p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: path, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path, Type: &kind}}})
			p.Spec.Containers[0].VolumeMounts = append(p.Spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: path, ReadOnly: readOnly})
		}
	}
	w := newWorld(1, 1)
	w.add(app{name: "cni", kind: "DaemonSet"}.with(mounts("/etc/cni", "", false)), "old-0")
	w.add(web.with(
		mounts("/var/logbook", "", false), mounts("/etc/ssl", "", true), mounts("/var/log/pods", "", false),
		mounts("/opt/agent.sock", "", false), mounts("/opt/agent", corev1.HostPathSocket, false), mounts("/var/run/datadog/", "", false),
	), "old-0", "new-0")
	w.editPod("cni-0", unready) // so that it is not missed on the new node
	const reason = `what it wrote to the hostPath /var/logbook would be deleted with its node (to accept that, set drain.evictHeldPods: ["shop/web"])`

	assert.Equal(t, []string{"shop/web-0: " + reason}, report.Summarize(w.preview().Blockers))
	assert.Equal(t, report.WillStop, w.preview().Outcome(false))
	plan := expect(t, w)
	giveUpAt, why := NewStallClock(w.roll, w.now).Observe(plan, w.memory, w.now)
	assert.Equal(t, []any{w.now, "stopped: some pods would lose their data"}, []any{giveUpAt, why})

	w.editPod("web-0", annotated(snapshot.SafeToEvictAnnotation, "true"))
	expect(t, w, "evict web-0")
}

// claimVolume binds the claim shop/data to a volume.
func (w *world) claimVolume(spec corev1.PersistentVolumeSpec) {
	spec.ClaimRef = &corev1.ObjectReference{Namespace: "shop", Name: "data"}
	w.publish(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "disk"}, Spec: spec})
	w.publish(&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "disk"}})
}

func TestAHostPathBehindAClaimIsDataToo(t *testing.T) {
	for _, accepted := range []string{"shop/db", "shop/data"} {
		w := newWorld(1, 1)
		w.claimVolume(corev1.PersistentVolumeSpec{PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}}})
		w.add(db.with(mountsData, func(p *corev1.Pod) {
			p.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: p.Spec.Volumes[0].Name}}
		}), "old-0")
		require.Equal(t, report.LocalData, expect(t, w).Blockers[0].Cause)

		w.roll.EvictHeldPods = []string{accepted}
		expect(t, w, "evict db-0")
	}
}

func TestALocalVolumeWithNoPodStopsTheRoll(t *testing.T) {
	for host, stops := range map[string]bool{"old-0": true, "new-0": false} {
		w := newWorld(1, 1)
		w.add(web, "old-0")
		w.claimVolume(corev1.PersistentVolumeSpec{NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{host}}},
		}}}}})
		if stops {
			require.ErrorContains(t, expect(t, w).Stop(), `the local volume of claim shop/data would be deleted with old-0 (to accept that, set drain.evictHeldPods: ["shop/data"])`)
			w.roll.EvictHeldPods = []string{"shop/data"}
		}

		expect(t, w, "evict web-0")
	}
}

func TestAPodAndItsInjectorDoNotMoveTogether(t *testing.T) {
	for _, name := range []string{"a", "z"} { // either may be asked first
		w := newWorld(1, 1)
		w.add(db.named(name).with(role("front")), "old-0")
		w.add(db, "old-0")
		w.addWebhook(func(h *admissionv1.MutatingWebhook) { h.FailurePolicy = new(admissionv1.Ignore) })
		first, second := min(name, "db")+"-0", max(name, "db")+"-0"

		expect(t, w, "evict "+first)
		w.remove(first)
		expect(t, w)
		w.editPod(w.spawn(w.apps[min(name, "db")]), on("new-0"))
		expect(t, w, "evict "+second)
	}
}
