package drainer

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// removeHostname is one patch, so that a node never lacks the label without a record of its value.
func (p *patch) removeHostname(value *string) {
	if value != nil {
		p.Metadata.Labels[corev1.LabelHostname], p.Metadata.Annotations[snapshot.HostnameAnnotation] = nil, *value
	}
}

// restoreHostname leaves alone a label that the kubelet has put back.
func (p *patch) restoreHostname(n *corev1.Node) {
	value, removed := n.Annotations[snapshot.HostnameAnnotation]
	if !removed {
		return
	}
	p.Metadata.Annotations[snapshot.HostnameAnnotation] = nil
	if _, back := n.Labels[corev1.LabelHostname]; !back {
		p.Metadata.Labels[corev1.LabelHostname] = value
	}
}
