package drainer

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// The marks are spelled out, because a later release must finish a roll that this one began.
func TestMarksInStateFormat1(t *testing.T) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{
		"eksroll.io/leaving": "cordoned", "eksroll.io/shielded": "true",
		"eksroll.io/turn": `{"began":"2026-01-01T00:00:00Z","targets":{"Deployment/shop/web":3},"excluded":true,"over":true}`,
	}, Labels: map[string]string{corev1.LabelNodeExcludeBalancers: "true"}}}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Annotations: map[string]string{"eksroll.io/surged": "web-5d4f"}}}
	workload := snapshot.Workload{Kind: snapshot.KindDeployment, Namespace: "shop", Name: "web"}

	assert.Equal(t, &snapshot.Turn{Began: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), Best: map[snapshot.Workload]int{workload: 3}, Excluded: true, Over: true}, snapshot.TurnOf(node))
	assert.Equal(t, workload, snapshot.NewPod(pod).Workload)
	undo, err := json.Marshal(undoing(node))
	require.NoError(t, err)
	assert.JSONEq(t, `{"spec": {"unschedulable": null}, "metadata": {
		"labels": {"node.kubernetes.io/exclude-from-external-load-balancers": null},
		"annotations": {"eksroll.io/leaving": null, "eksroll.io/shielded": null, "eksroll.io/turn": null,
			"cluster-autoscaler.kubernetes.io/scale-down-disabled": null}}}`, string(undo))
}

func TestTheMarkOfAnExclusion(t *testing.T) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"eksroll.io/excluded": `{"at":"2026-01-01T00:00:00Z","labelled":true}`}}}

	assert.Equal(t, &snapshot.Exclusion{At: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), Labelled: true}, snapshot.ExclusionOf(node))
	assert.Contains(t, undoing(node).Metadata.Labels, corev1.LabelNodeExcludeBalancers)
}

func TestSomebodyElsesCordonStays(t *testing.T) {
	undo := undoing(&corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Annotations: map[string]string{"eksroll.io/leaving": "already-cordoned", "eksroll.io/turn": `{"over":true}`},
		Labels:      map[string]string{corev1.LabelNodeExcludeBalancers: ""},
	}})

	assert.Empty(t, undo.Spec)
	assert.Empty(t, undo.Metadata.Labels)
}
