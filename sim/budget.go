package sim

import (
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// A budget is a PodDisruptionBudget over a workload's pods, or over those with one role.
type budget struct {
	*policyv1.PodDisruptionBudget
	workload *Workload
}

// putBudgets gives a workload the budgets that it asks for now.
func (w *World) putBudgets(wl *Workload) {
	for _, b := range wl.budgets {
		w.remove(b.PodDisruptionBudget)
		w.budgets = without(w.budgets, b)
	}
	wl.budgets = nil
	add := func(name, role string, spec policyv1.PodDisruptionBudgetSpec) {
		spec.Selector = &metav1.LabelSelector{MatchLabels: wl.selector()}
		if role != "" {
			spec.Selector.MatchLabels[roleLabel] = role
		}
		b := &budget{&policyv1.PodDisruptionBudget{ObjectMeta: wl.meta(name), Spec: spec}, wl}
		w.budgets, wl.budgets = append(w.budgets, b), append(wl.budgets, b)
		w.put(b.PodDisruptionBudget)
	}
	switch {
	case wl.deleted:
	case wl.HasPrimary:
		add(wl.Name+"-primary", primary, policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt(1))})
		add(wl.Name, replica, policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt(wl.Replicas - 2))})
	case wl.MinAvailable > 0:
		add(wl.Name, "", policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt(wl.MinAvailable))})
	case wl.MaxUnavailable > 0:
		add(wl.Name, "", policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt(wl.MaxUnavailable))})
	}
}

func (b *budget) covers(p *pod) bool {
	role := b.Spec.Selector.MatchLabels[roleLabel]
	return role == "" || role == p.Labels[roleLabel]
}

// reconcileBudget is the disruption controller. Under maxUnavailable it expects the scale of the controllers that have a pod.
func (w *World) reconcileBudget(b *budget) {
	wl := b.workload
	expected, healthy := count(wl.pods, b.covers), count(wl.pods, func(p *pod) bool { return b.covers(p) && p.ready() })
	var needed int
	if b.Spec.MinAvailable != nil {
		needed = b.Spec.MinAvailable.IntValue()
	} else {
		if !wl.OwnerEach && expected > 0 {
			expected = wl.Replicas
		}
		needed = max(0, expected-b.Spec.MaxUnavailable.IntValue())
	}
	status := policyv1.PodDisruptionBudgetStatus{ExpectedPods: int32(expected), CurrentHealthy: int32(healthy), DesiredHealthy: int32(needed)}
	if expected > 0 {
		status.DisruptionsAllowed = int32(max(0, healthy-needed))
	}
	if was := b.Status; len(was.DisruptedPods) > 0 || was.ExpectedPods != status.ExpectedPods || was.CurrentHealthy != status.CurrentHealthy ||
		was.DesiredHealthy != status.DesiredHealthy || was.DisruptionsAllowed != status.DisruptionsAllowed {
		b.Status = status
		w.put(b.PodDisruptionBudget)
	}
}

// evict is the Eviction API. It goes by the budget's status, which lags, and spends the budget before it compares the UID.
func (w *World) evict(p *pod, options *metav1.DeleteOptions, r Request) *apierrors.StatusError {
	budgets := filter(p.workload.budgets, func(b *budget) bool { return b.covers(p) })
	if p.Status.Phase != corev1.PodRunning || p.terminating() {
		budgets = nil
	}
	if len(budgets) > 1 {
		return apierrors.NewInternalError(errors.New("this pod has more than one PodDisruptionBudget"))
	}
	dryRun := r.query.Has("dryRun") || options != nil && len(options.DryRun) > 0
	for _, b := range budgets {
		status := &b.Status
		switch {
		case !p.ready() && b.Spec.UnhealthyPodEvictionPolicy != nil && *b.Spec.UnhealthyPodEvictionPolicy == policyv1.AlwaysAllow:
		case !p.ready() && status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy:
		case status.DisruptionsAllowed == 0:
			err := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
			err.ErrStatus.Details.Causes = []metav1.StatusCause{{
				Type:    policyv1.DisruptionBudgetCause,
				Message: fmt.Sprintf("The disruption budget %s needs %d healthy pods and has %d currently", b.Name, status.DesiredHealthy, status.CurrentHealthy),
			}}
			return err
		case !dryRun:
			status.DisruptionsAllowed--
			status.DisruptedPods = map[string]metav1.Time{p.Name: metav1.Now()}
			w.put(b.PodDisruptionBudget)
		}
	}
	if !meetsPreconditions(p.Pod, options) {
		return conflict(r)
	}
	if !dryRun {
		w.takePod(p, "evicts", r.run)
	}
	return nil
}

// takePod ends a pod at the product's request.
func (w *World) takePod(p *pod, verb string, run *Run) {
	if p.terminating() {
		return
	}
	w.note("%s %s", verb, p)
	served := p.ready() // or its leader was down already, for all that it is Ready
	w.judge.taken(p, run)
	w.deletePod(p)
	if leaders := p.workload.Follows; leaders != nil { // their operator restarts a leader that has lost its worker
		w.after(time.Second, func() {
			if leader := leaders.inSlot(p.slot); leader != nil && !leader.terminating() {
				w.note("its operator restarts %s", leader)
				if served {
					w.judge.lost(leader)
				}
				w.deletePod(leader)
			}
		})
	}
}
