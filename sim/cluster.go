package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationapply "k8s.io/client-go/applyconfigurations/coordination/v1"
)

// cluster is the Kubernetes half of a World.
type cluster struct {
	tables  map[string]*table
	version int
	// applied holds what each field manager last applied to a Lease.
	applied map[manager]*coordinationapply.LeaseApplyConfiguration
	// unwatched names the pods of which the watches tell nothing.
	unwatched map[string]bool
	watchLag  span
	apiBackAt time.Time
	refusal   func(Request) *apierrors.StatusError

	nodes      []*node
	sickImages []int
	workloads  []*Workload
	budgets    []*budget
	// deploying is the story's own, and needs no lock.
	deploying bool
}

func (w *World) startCluster() {
	w.cluster = cluster{
		tables: map[string]*table{}, applied: map[manager]*coordinationapply.LeaseApplyConfiguration{},
		unwatched: map[string]bool{}, watchLag: watchLag,
	}
	w.namespace(metav1.NamespaceSystem)
}

func (w *World) namespace(name string) *corev1.Namespace {
	if w.table("namespaces").objects["/"+name] == nil {
		w.put(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelMetadataName: name}}})
	}
	return w.table("namespaces").objects["/"+name].(*corev1.Namespace)
}

const podSecurityLabel = "pod-security.kubernetes.io/enforce"

// Restrict has Pod Security refuse every new pod of a namespace, or no longer. The pods that run stay.
func (w *World) Restrict(namespace string, restricted bool) {
	w.do(func() {
		n := w.namespace(namespace)
		n.Labels[podSecurityLabel] = map[bool]string{true: "restricted", false: "privileged"}[restricted]
		w.put(n)
	})
}

func (w *World) isRestricted(namespace string) bool {
	return w.namespace(namespace).Labels[podSecurityLabel] == "restricted"
}

// admit is the admission of a new pod.
func (w *World) admit(p *corev1.Pod) error {
	if w.isRestricted(p.Namespace) {
		return errors.New(`violates PodSecurity "restricted:latest": runAsNonRoot != true`)
	}
	for _, wl := range w.workloads {
		if wl.Webhook && wl.Namespace == p.Namespace && wl.started && !slices.ContainsFunc(wl.pods, (*pod).ready) {
			return fmt.Errorf("failed calling webhook %q: no endpoints available", wl.Name+".example.com")
		}
	}
	return nil
}

func (w *World) podOf(o object) *pod {
	for _, wl := range w.workloads {
		if i := slices.IndexFunc(wl.pods, func(p *pod) bool { return p.Pod == o }); i >= 0 {
			return wl.pods[i]
		}
	}
	panic("no workload has the pod " + keyOf(o))
}

const requestAnnotation = "eksroll.io/request"

// Ask is someone on call who annotates one of a component's nodes with hold or abort. It does nothing if there is none.
func (w *World) Ask(c *Component, request string) {
	w.do(func() {
		nodes := filter(w.nodes, func(n *node) bool { return n.group != nil && n.group.component == c && !n.instance.ending() })
		if len(nodes) == 0 {
			return
		}
		n := nodes[w.chance(request, 0)%uint64(len(nodes))]
		w.tell("someone on call sets %s=%s on %s", requestAnnotation, request, n)
		n.Annotations[requestAnnotation] = request
		w.put(n.Node)
		c.askedAt = time.Now()
		c.asked = request
	})
}

// Withdraw takes every such request back, wherever it is now.
func (w *World) Withdraw() {
	w.do(func() {
		asks := func(o object) bool { return o.GetAnnotations()[requestAnnotation] != "" }
		for _, o := range slices.Concat(w.table("nodes").selected(asks), w.table("leases").selected(asks)) {
			w.tell("someone on call takes %s off %s", requestAnnotation, o.GetName())
			delete(o.GetAnnotations(), requestAnnotation)
			w.put(o)
		}
		for _, g := range w.groups {
			g.component.asked = ""
		}
	})
}
