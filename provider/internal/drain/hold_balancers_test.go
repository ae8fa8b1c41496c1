package drain

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

func TestANodeLeavesTheLoadBalancersUnlessThatCutsAPodOff(t *testing.T) {
	const local, cluster = corev1.ServiceExternalTrafficPolicyLocal, corev1.ServiceExternalTrafficPolicyCluster
	for name, c := range map[string]struct {
		policy       corev1.ServiceExternalTrafficPolicy
		selects      string
		excludedSoon bool
	}{
		"any node forwards to the pod":       {cluster, "web", true},
		"only its own node does":             {local, "web", false},
		"that is so of another pod":          {local, "api", true},
		"or of one that new nodes have, too": {local, "agent", true},
	} {
		w := newWorld(1, 1)
		w.surgeAll()
		w.add(web, "old-0")
		w.add(app{name: "agent", kind: "DaemonSet"}, "old-0")
		w.publish(&corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "ingress"},
			Spec:       corev1.ServiceSpec{ExternalTrafficPolicy: c.policy, Selector: map[string]string{"app": c.selects}},
		})
		excluded := func() bool { return metav1.HasLabel(w.nodes["old-0"].ObjectMeta, corev1.LabelNodeExcludeBalancers) }

		expect(t, w, "surge web-0")
		assert.Equal(t, c.excludedSoon, excluded(), name)

		w.editPod(w.spawn(w.apps["web"]), func(p *corev1.Pod) { p.Spec.NodeName = "new-0"; ready(p) })
		expect(t, w, "evict web-0")
		assert.True(t, excluded(), name)
		assert.True(t, snapshot.TurnOf(w.nodes["old-0"]).Excluded, name)
	}
}
