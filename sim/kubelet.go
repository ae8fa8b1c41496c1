package sim

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A pod is the object, and what is really so of it.
type pod struct {
	*corev1.Pod
	workload *Workload
	// slot is its ordinal, or its place among the replicas.
	slot int
	node *node
	// up is true while its container answers requests, and gatePassed once its load balancer has found it healthy.
	up, gatePassed bool
	readySince     time.Time
	ailment        Ailment
	// life counts its container's starts, so that what was to befall an earlier one does not.
	life       int
	attachment *storagev1.VolumeAttachment
	gone       bool
}

func (p *pod) hasCrashed() bool {
	return len(p.Status.ContainerStatuses) > 0 && p.Status.ContainerStatuses[0].RestartCount > 0
}

func (p *pod) String() string {
	if p.node == nil {
		return p.Name
	}
	return p.Name + " on " + p.node.String()
}

func (p *pod) terminating() bool { return p.DeletionTimestamp != nil }
func (p *pod) finished() bool    { return p.Status.Phase == corev1.PodSucceeded }
func (p *pod) active() bool      { return !p.terminating() && !p.finished() }

// ready is what Kubernetes believes, and serves is what is so.
func (p *pod) ready() bool  { return p.active() && p.has(corev1.PodReady) }
func (p *pod) serves() bool { return p.up && p.node.alive }

func (p *pod) has(condition corev1.PodConditionType) bool {
	for i := range p.Status.Conditions {
		if c := &p.Status.Conditions[i]; c.Type == condition {
			return c.Status == corev1.ConditionTrue
		}
	}
	return false
}

func (p *pod) setCondition(condition corev1.PodConditionType, holds bool) (changed bool) {
	next := corev1.PodCondition{Type: condition, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if holds {
		next.Status = corev1.ConditionTrue
	}
	i := slices.IndexFunc(p.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == condition })
	switch {
	case i < 0:
		p.Status.Conditions = append(p.Status.Conditions, next)
	case p.Status.Conditions[i].Status == next.Status:
		return false
	default:
		p.Status.Conditions[i] = next
	}
	return true
}

// bind gives a pod to a node's kubelet, which starts it.
func (w *World) bind(p *pod, n *node) {
	if p == nil {
		return
	}
	p.node, p.Spec.NodeName, n.pods = n, n.Name, append(n.pods, p)
	p.setCondition(corev1.PodScheduled, true)
	p.setCondition(corev1.PodReady, false)
	p.Status.PodIP = w.name("address-")
	p.Status.StartTime = new(metav1.Now())
	p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", State: waiting("ContainerCreating")}}
	w.put(p.Pod)
	start := w.takes(podStart, p.Name)
	if v := p.workload.volumes[p.slot]; v != nil {
		w.attach(p, v)
		start += w.takes(volumeAttach, p.Name)
	}
	p.ailment = p.fate()
	w.later(p, start, w.startContainer)
}

// fate is what befalls a pod on its node.
func (p *pod) fate() Ailment {
	switch wl := p.workload; {
	case p.slot < wl.Broken, wl.WorksIn != "" && wl.WorksIn != p.node.Labels[corev1.LabelTopologyZone]:
		return wl.Has
	case slices.Contains(wl.BadImages, p.node.image):
		return wl.Ails
	}
	return Healthy
}

// recover restarts a pod whose fate has changed.
func (w *World) recover(p *pod) {
	if p.node != nil && p.active() && p.fate() != p.ailment {
		p.ailment = p.fate()
		p.life++
		w.later(p, w.takes(podStart, p.Name), w.startContainer)
	}
}

// later has something befall a pod, unless it or its node has ended by then.
func (w *World) later(p *pod, delay time.Duration, event func(*pod)) {
	life := p.life
	w.after(delay, func() {
		if p.life == life && p.active() && !p.gone && p.node.alive {
			event(p)
		}
	})
}

func waiting(reason string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
}

func (w *World) startContainer(p *pod) {
	if p.ailment == Creating {
		return
	}
	p.Status.Phase = corev1.PodRunning
	if p.ailment == Crashes {
		w.crash(p)
		return
	}
	if p.up && p.ailment == FailsProbe {
		w.judge.crashed(p)
	}
	p.up = p.ailment != FailsProbe
	p.Status.ContainerStatuses[0].State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
	w.reportStatus(p)
	switch {
	case p.ailment == FailsLate:
		w.later(p, w.takes(lateFailure, p.Name), w.crash)
	case p.ailment == Flaps:
		w.later(p, w.takes(flapUp, p.Name), w.crash)
	case p.workload.Kind == Job && p.up:
		w.later(p, p.workload.RunsFor, w.complete)
	}
}

// crash ends a container. The kubelet starts it again, ever more slowly.
func (w *World) crash(p *pod) {
	if p.up {
		w.note("%s crashes", p)
		w.judge.crashed(p)
	}
	status := &p.Status.ContainerStatuses[0]
	p.up, status.State = false, waiting("CrashLoopBackOff")
	status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", FinishedAt: metav1.Now()}
	status.RestartCount++
	w.reportStatus(p)
	if p.ailment == Flaps {
		w.later(p, w.takes(flapDown, p.Name), w.startContainer)
	} else {
		w.later(p, min(5*time.Second<<min(status.RestartCount, 6), 5*time.Minute), w.crash)
	}
}

func (w *World) complete(p *pod) {
	p.up, p.Status.Phase, p.node.lastOutput = false, corev1.PodSucceeded, time.Now()
	p.workload.completions++
	w.reportStatus(p)
}

func (w *World) reportStatus(p *pod) {
	ready := p.up && (len(p.Spec.ReadinessGates) == 0 || p.gatePassed)
	p.Status.ContainerStatuses[0].Ready = p.up
	p.setCondition(corev1.ContainersReady, p.up)
	if p.setCondition(corev1.PodReady, ready) && ready {
		p.readySince = time.Now()
	}
	w.put(p.Pod)
}

// deletePod is a graceful deletion. Only a kubelet can end it, so a pod on a dead node stays until its Node goes.
func (w *World) deletePod(p *pod) {
	switch {
	case p.terminating():
	case p.node == nil || p.finished():
		w.removePod(p)
	default:
		grace := p.workload.gracePeriod()
		p.DeletionTimestamp, p.DeletionGracePeriodSeconds = new(metav1.NewTime(time.Now().Add(grace))), new(int64(grace.Seconds()))
		w.put(p.Pod)
		w.after(p.workload.Shutdown+w.takes(podStop, p.Name), func() {
			if p.node.alive {
				if g := p.node.group; !p.workload.deleted && (g == nil || !g.deleting) { // or no drain has seen it end
					p.node.lastOutput = time.Now()
				}
				w.removePod(p)
			}
		})
	}
}

func (w *World) removePod(p *pod) {
	if p.gone {
		return
	}
	p.gone, p.up, p.workload.pods = true, false, without(p.workload.pods, p)
	if p.node != nil {
		p.node.pods = without(p.node.pods, p)
	}
	w.remove(p.Pod)
	w.release(p)
}
