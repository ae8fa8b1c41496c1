package snapshot

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// ebsDriver also attaches the volumes of the in-tree plugin that it replaced.
const ebsDriver = "ebs.csi.aws.com"

// CSIVolume is a volume that counts towards a driver's attach limit.
type CSIVolume struct{ Driver, Handle string }

func attachLimitsOf(n *storagev1.CSINode) map[string]int {
	limits := map[string]int{}
	for _, d := range n.Spec.Drivers {
		if d.Allocatable != nil && d.Allocatable.Count != nil {
			limits[d.Name] = int(*d.Allocatable.Count)
		}
	}
	return limits
}

// CSIVolumesOf returns the bound volumes that a pod has attached, its ephemeral ones too.
func (c *Cluster) CSIVolumesOf(p *Pod) (volumes []CSIVolume) {
	collect := func(name string) {
		if claim := c.Claims[name]; claim != nil {
			if v, ok := csiVolume(c.volumes[claim.Spec.VolumeName]); ok {
				volumes = append(volumes, v)
			}
		}
	}
	for _, name := range p.Claims {
		collect(name)
	}
	for _, name := range p.Placement.ephemeral {
		collect(Key(p) + "-" + name)
	}
	return volumes
}

// CSIVolumesAttached returns the volumes that a node's VolumeAttachments name. They outlast their pods.
func (c *Cluster) CSIVolumesAttached(n *Node) (volumes []CSIVolume) {
	for _, name := range n.Attached {
		if v, ok := csiVolume(c.volumes[name]); ok {
			volumes = append(volumes, v)
		}
	}
	return volumes
}

func csiVolume(v *corev1.PersistentVolume) (CSIVolume, bool) {
	switch {
	case v != nil && v.Spec.CSI != nil:
		return CSIVolume{v.Spec.CSI.Driver, v.Spec.CSI.VolumeHandle}, true
	case v != nil && v.Spec.AWSElasticBlockStore != nil:
		return CSIVolume{ebsDriver, v.Spec.AWSElasticBlockStore.VolumeID}, true
	}
	return CSIVolume{}, false
}
