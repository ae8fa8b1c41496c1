package drainer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The mark is spelled out, because a later release must undo it.
func TestAReleasedNodeGetsItsHostNameBack(t *testing.T) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"eksroll.io/hostname": "ip-10-0-3-17"}}}

	undo := undoing(node)
	assert.Equal(t, map[string]any{"kubernetes.io/hostname": "ip-10-0-3-17"}, undo.Metadata.Labels)
	assert.Equal(t, map[string]any{"eksroll.io/hostname": nil}, undo.Metadata.Annotations)

	node.Labels = map[string]string{corev1.LabelHostname: "from-the-kubelet"}
	assert.Empty(t, undoing(node).Metadata.Labels)
}
