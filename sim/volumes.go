package sim

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A volume is a claim, and the disk that it gets where its first pod runs.
type volume struct {
	claim *corev1.PersistentVolumeClaim
	disk  *corev1.PersistentVolume
	// The disk can be reached from the nodes with this label.
	key, value string
}

func (v *volume) reaches(n *node) bool { return v.disk == nil || n.Labels[v.key] == v.value }

func (w *World) claimFor(wl *Workload, slot int) *corev1.PersistentVolumeClaim {
	if wl.volumes[slot] == nil {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: wl.meta(fmt.Sprint("data-", wl.Name, "-", slot))}
		claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
		wl.volumes[slot] = &volume{claim: claim}
		w.put(claim)
	}
	return wl.volumes[slot].claim
}

// DeleteClaim asks for the deletion of a pod's claim, which Kubernetes puts off until the pod has ended.
func (w *World) DeleteClaim(wl *Workload, slot int) {
	w.do(func() {
		claim := wl.volumes[slot].claim
		claim.DeletionTimestamp = new(metav1.Now())
		w.put(claim)
	})
}

func (w *World) deleteVolume(wl *Workload, slot int) {
	v := wl.volumes[slot]
	delete(wl.volumes, slot)
	w.remove(v.claim)
	if v.disk != nil {
		w.remove(v.disk)
	}
}

// attach provisions a pod's volume if it has to, and attaches it to the pod's node.
func (w *World) attach(p *pod, v *volume) {
	if v.disk == nil {
		v.key = corev1.LabelTopologyZone
		if p.workload.Local {
			v.key = corev1.LabelHostname
		}
		v.value, v.disk = p.node.Labels[v.key], &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: w.name("pv-")}}
		where := corev1.NodeSelectorRequirement{Key: v.key, Operator: corev1.NodeSelectorOpIn, Values: []string{v.value}}
		v.disk.Spec = corev1.PersistentVolumeSpec{
			ClaimRef: &corev1.ObjectReference{Namespace: v.claim.Namespace, Name: v.claim.Name},
			NodeAffinity: &corev1.VolumeNodeAffinity{
				Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{where}}}},
			},
		}
		if !p.workload.Local {
			v.disk.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: "ebs.csi.aws.com", VolumeHandle: v.disk.Name}
		}
		v.claim.Spec.VolumeName = v.disk.Name
		w.put(v.disk)
		w.put(v.claim)
	}
	if !p.workload.Local {
		p.attachment = &storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: w.name("attachment-")}}
		p.attachment.Spec = storagev1.VolumeAttachmentSpec{NodeName: p.node.Name, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &v.disk.Name}}
		w.put(p.attachment)
	}
}

// release is what becomes of the volume of a pod that is gone.
func (w *World) release(p *pod) {
	if p.attachment != nil {
		w.after(w.takes(volumeDetach, p.Name), func() { w.remove(p.attachment) })
	}
	if v := p.workload.volumes[p.slot]; v != nil && v.claim.DeletionTimestamp != nil {
		w.deleteVolume(p.workload, p.slot)
	}
}
