package drain

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

// Moves that cannot be taken back.

const lastOfWebhook = "it is the last pod of the webhook pods.example, which fails closed and would have to admit its replacement " +
	"(set drain.surge, or add a replica; or exempt the pod from the webhook)"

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
	require.Equal(t, []string{"As the cluster stands, these would hold up the roll, and stop it if they last:\n  shop/web-0: " + lastOfWebhook}, w.preview().PreviewWarnings(true))

	plan := expect(t, w)
	require.Equal(t, []string{"shop/web-0 on old-0: " + lastOfWebhook}, report.Summarize(plan.Blockers))
	require.False(t, w.stall(plan), "drain.force does not apply")

	w.roll.Surge = true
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

func TestATeardownLeavesTheLastPodOfAWebhook(t *testing.T) {
	w := newWorld(1, 1)
	w.roll.Goal, w.roll.New = Teardown, nil
	w.add(web.with(role("front")), "old-0")
	w.addWebhook()

	require.True(t, w.stall(expect(t, w)))

	require.Equal(t, []string{"shop/web-0 on old-0: " + lastOfWebhook}, report.Summarize(expect(t, w).Left))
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

func TestDataOnAHostPathIsNamed(t *testing.T) {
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
	const reason = "what it wrote to the hostPath /var/logbook is deleted with its node"

	assert.Equal(t, []string{"shop/web-0: " + reason}, report.Summarize(w.preview().Harms))
	assert.Equal(t, []string{"shop/web-0 on old-0: " + reason}, report.Summarize(HostPathWriters(w.cluster, w.roll)))
}
