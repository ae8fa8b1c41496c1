package drain

import (
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// dataRule keeps a pod whose data would be deleted with its node. A local volume is the fit check's.
func dataRule(v *view, move Move) verdict {
	p := move.Pod
	paths := v.cluster.HostPathsOf(p)
	if len(paths) == 0 || p.Annotations[snapshot.SafeToEvictAnnotation] == "true" || v.cluster.LocalVolume(p) != nil {
		return verdict{}
	}
	if v.acceptsLoss(p) {
		return verdict{}
	}
	return wait(report.LocalData, "what it wrote to the hostPath "+strings.Join(paths, " and ")+" would be deleted with its node "+
		"(to accept that, set "+acceptingLine(p.Namespace, lastingName(p))+")")
}

// claimRule keeps a pod whose claim is being deleted. Only the pod holds that up.
func claimRule(v *view, move Move) verdict {
	p := move.Pod
	for _, name := range p.Claims {
		if claim := v.cluster.Claims[name]; claim != nil && claim.DeletionTimestamp != nil && !v.acceptsLoss(p) {
			return wait(report.LocalData, "its claim "+name+" is being deleted, so it would not get its data back "+
				"(to accept that, set "+acceptingLine(claim.Namespace, claim.Name)+")")
		}
	}
	return verdict{}
}

// acceptsLoss reports whether drain.evictHeldPods names a pod's workload, or one of its claims.
func (v *view) acceptsLoss(p *snapshot.Pod) bool {
	named := func(claim string) bool { return v.roll.accepts(p.Namespace, path.Base(claim)) }
	return v.roll.acceptsPod(p) || slices.ContainsFunc(p.Claims, named)
}

// requireNoStrandedVolume stops for a claim whose data is on an old node, and that no pod there speaks for.
func (d *decision) requireNoStrandedVolume() {
	for _, name := range slices.Sorted(maps.Keys(d.cluster.LocalVolumes)) {
		volume := d.cluster.LocalVolumes[name]
		ref := volume.Spec.ClaimRef
		if ref == nil {
			continue
		}
		key := ref.Namespace + "/" + ref.Name
		claim, host := d.cluster.Claims[key], d.cluster.HostOf(volume)
		atStake := claim != nil && claim.DeletionTimestamp == nil && host != nil && d.roll.retires(host)
		if !atStake || d.roll.accepts(ref.Namespace, ref.Name) ||
			uses(host, key) || ownedByPod(claim) {
			continue
		}
		reason := "the local volume of claim " + key + " would be deleted with " + host.Name
		d.bar(report.Barrier{
			Cause: report.LocalDataCode, Effect: report.Stops, Subject: key, Wording: report.Wording{Stop: "stopped: data would be lost"},
			Reason:  reason + " (to accept that, set " + acceptingLine(ref.Namespace, ref.Name) + ")",
			Certain: true, Accept: key,
			Remedy: "Move the data and delete the claim, or name the claim in drain.evictHeldPods.",
		})
	}
}

func uses(n *snapshot.Node, claim string) bool {
	for _, p := range n.Pods {
		if !p.Finished() && slices.Contains(p.Claims, claim) {
			return true
		}
	}
	return false
}

// ownedByPod is true of an ephemeral volume's claim, which is no more of a loss than an emptyDir.
func ownedByPod(claim *corev1.PersistentVolumeClaim) bool {
	owner := metav1.GetControllerOfNoCopy(claim)
	return owner != nil && owner.Kind == snapshot.KindPod
}
