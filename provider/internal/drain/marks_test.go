package drain

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The marks are spelled out, because a later release must finish a roll that this one began.
func TestMarksInStateFormat1(t *testing.T) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{
		"eksroll.io/leaving": "cordoned", "eksroll.io/shielded": "true",
		"eksroll.io/turn": `{"began":"2026-01-01T00:00:00Z","targets":{"Deployment/shop/web":3},"excluded":true,"over":true}`,
	}}}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Annotations: map[string]string{"eksroll.io/surged": "web-5d4f"}}}
	workload := Workload{kindDeployment, "shop", "web"}

	assert.Equal(t, &Turn{Began: epoch, Targets: map[Workload]int{workload: 3}, Excluded: true, Over: true}, factsOf(node).turn)
	assert.Equal(t, workload, newPod(pod).workload)
	undo, err := json.Marshal(undoing(node))
	require.NoError(t, err)
	assert.JSONEq(t, `{"spec": {"unschedulable": null}, "metadata": {
		"labels": {"node.kubernetes.io/exclude-from-external-load-balancers": null},
		"annotations": {"eksroll.io/leaving": null, "eksroll.io/shielded": null, "eksroll.io/turn": null,
			"cluster-autoscaler.kubernetes.io/scale-down-disabled": null}}}`, string(undo))
}

func TestSomebodyElsesCordonStays(t *testing.T) {
	w := newWorld(1, 1)
	w.editNode("old-0", func(n *corev1.Node) { n.Spec.Unschedulable, n.Labels[corev1.LabelNodeExcludeBalancers] = true, "" })
	require.True(t, expect(t, w).Done)

	undo := undoing(w.nodes["old-0"])

	assert.Empty(t, undo.Spec)
	assert.Empty(t, undo.Metadata.Labels)
}
