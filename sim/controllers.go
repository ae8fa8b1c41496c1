package sim

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// reconcileWorkload is the controller or the operator of one workload.
func (w *World) reconcileWorkload(wl *Workload) {
	switch {
	case wl.deleted:
	case wl.Kind == Deployment:
		w.reconcileReplicaSet(wl)
	case wl.Kind == DaemonSet:
		for _, n := range w.nodes {
			if n.suits(wl) && !slices.ContainsFunc(n.pods, func(p *pod) bool { return p.workload == wl }) {
				w.bind(w.createPod(wl, len(wl.pods), w.name(wl.Name+"-"), controlledBy("apps/v1", DaemonSet, wl.Name)), n)
			}
		}
	case wl.Kind == Job:
		if wl.completions+count(wl.pods, (*pod).active) < wl.Replicas {
			w.createPod(wl, len(wl.pods), w.name(wl.Name+"-"), controlledBy("batch/v1", Job, wl.Name))
			w.stir()
		}
	case wl.Kind == Bare:
		if !wl.started && len(wl.pods) == 0 {
			w.createPod(wl, 0, wl.Name, nil)
		}
	case wl.Kind == StatefulSet:
		w.reconcileStatefulSet(wl)
	default:
		w.operate(wl)
	}
}

func (p *pod) inReplicaSet() bool { return p.Labels[hashLabel] != "" }

// reconcileReplicaSet releases a pod that has lost its hash, and adopts one that has it again.
func (w *World) reconcileReplicaSet(wl *Workload) {
	owner := controlledBy("apps/v1", "ReplicaSet", wl.Name+"-"+hash)
	var members []*pod
	for _, p := range wl.pods {
		if owned := metav1.GetControllerOfNoCopy(p) != nil; owned != p.inReplicaSet() && !p.terminating() {
			p.OwnerReferences = filter(p.OwnerReferences, func(r metav1.OwnerReference) bool { return r.Kind != "ReplicaSet" })
			if !owned {
				p.OwnerReferences = append(p.OwnerReferences, owner...)
			}
			w.put(p.Pod)
		}
		if p.inReplicaSet() && p.active() {
			members = append(members, p)
		}
	}
	for slot, missing := 0, wl.Replicas-len(members); missing > 0; slot++ {
		if !slices.ContainsFunc(members, func(p *pod) bool { return p.slot == slot }) {
			w.createPod(wl, slot, w.name(wl.Name+"-"), slices.Clone(owner))
			missing--
		}
	}
	if len(members) > wl.Replicas {
		spare := slices.MinFunc(members, func(a, b *pod) int { return slices.Compare(a.worth(members), b.worth(members)) })
		w.note("its ReplicaSet deletes %s", spare)
		if w.deletePod(spare); spare.slot < wl.Broken { // or the replacement of a sound pod would be born into its slot
			wl.Broken = 0
		}
	}
}

// worth ranks the pods of a ReplicaSet that has too many, as its controller does. The least goes.
func (p *pod) worth(members []*pod) []int {
	rank := func(better bool) int { return map[bool]int{true: 1}[better] }
	cost, _ := strconv.Atoi(p.Annotations[corev1.PodDeletionCost])
	beside := count(members, func(other *pod) bool { return other.node == p.node })
	readyFor := rank(p.ready()) * bits.Len64(uint64(time.Since(p.readySince)))
	return []int{rank(p.node != nil), rank(p.Status.Phase == corev1.PodRunning), rank(p.ready()), cost, -beside, readyFor, -int(p.CreationTimestamp.Unix())}
}

func (w *World) reconcileStatefulSet(wl *Workload) {
	for slot := range wl.Replicas {
		p := wl.inSlot(slot)
		switch {
		case p == nil && wl.OwnerEach:
			w.createPod(wl, slot, fmt.Sprint(wl.Name, slot, "-0"), controlledBy("apps/v1", StatefulSet, fmt.Sprint(wl.Name, slot)))
		case p == nil:
			w.createPod(wl, slot, fmt.Sprint(wl.Name, "-", slot), controlledBy("apps/v1", StatefulSet, wl.Name))
		}
		if ordered := !wl.Parallel && !wl.OwnerEach && wl.started; ordered && (p == nil || !p.ready()) {
			return
		}
	}
}

// An operator of members gives a new one this long to be Ready, and tries again much later.
const memberPatience, memberBackoff = 2 * time.Minute, 12 * time.Minute

// operate makes each missing pod after a while, and switches a primary over.
func (w *World) operate(wl *Workload) {
	for slot := range wl.Replicas {
		p := wl.inSlot(slot)
		switch {
		case p != nil && wl.OwnerEach && p.active() && p.readySince.IsZero() && w.due(p.CreationTimestamp.Add(memberPatience)):
			wl.retryAt[slot] = time.Now().Add(memberBackoff)
			w.deletePod(p)
		case p != nil:
		case wl.retryAt[slot].IsZero():
			wl.retryAt[slot] = time.Now().Add(w.takes(operatorLag, wl.Name))
			w.wakeAt(wl.retryAt[slot])
		case w.due(wl.retryAt[slot]):
			delete(wl.retryAt, slot)
			name := w.name(wl.Name + "-")
			w.createPod(wl, slot, name, wl.operatorsObject(name))
		}
	}
	if wl.HasPrimary {
		w.switchOver(wl)
	}
}

func (wl *Workload) operatorsObject(pod string) []metav1.OwnerReference {
	switch {
	case wl.OwnedBy != nil:
		return controlledBy("apps/v1", Deployment, wl.OwnedBy.Name)
	case wl.OwnerEach:
		return controlledBy("example.com/v1", "Member", pod)
	}
	return controlledBy("example.com/v1", Operator, wl.Name)
}

// switchOver promotes a replica on an open node when the primary's is cordoned and all are Ready, or when there is no primary.
func (w *World) switchOver(wl *Workload) {
	var current, next *pod
	for _, p := range wl.pods {
		if p.Labels[roleLabel] == primary && p.active() {
			current = p
		} else if p.ready() && !p.node.Spec.Unschedulable {
			next = cmp.Or(next, p)
		}
	}
	if current == nil { // a failover takes any
		next = cmp.Or(next, append(filter(wl.pods, (*pod).ready), nil)[0])
	}
	if next == nil || current != nil && (!current.node.Spec.Unschedulable || count(wl.pods, (*pod).ready) < wl.Replicas) {
		return
	}
	if current != nil {
		current.Labels[roleLabel] = replica
		w.put(current.Pod)
	}
	next.Labels[roleLabel] = primary
	w.put(next.Pod)
}

// createPod returns nil if the pod is not admitted.
func (w *World) createPod(wl *Workload, slot int, name string, owners []metav1.OwnerReference) *pod {
	template := wl.template()
	p := &pod{Pod: &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, workload: wl, slot: slot}
	p.Namespace, p.Name, p.OwnerReferences, p.Status.Phase = wl.Namespace, name, owners, corev1.PodPending
	if w.admit(p.Pod) != nil {
		return nil
	}
	if wl.Kind == Deployment {
		p.Labels[hashLabel] = hash
	}
	if wl.HasPrimary {
		p.Labels[roleLabel] = replica
	}
	if wl.Volume {
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: w.claimFor(wl, slot).Name}
		p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}})
	}
	wl.pods = append(wl.pods, p)
	w.put(p.Pod)
	return p
}
