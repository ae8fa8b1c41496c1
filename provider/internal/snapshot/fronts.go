package snapshot

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// Front is a target group or a classic load balancer through which requests reach a Service's pods.
type Front struct {
	cloud.Balancer
	// Service is its key. It is empty for a balancer that is attached to a group.
	Service string
	// Local is true when the targets are nodes, and each passes requests only to its own pods.
	Local bool
	// AskedAt is when the question was put that Targets answer, or zero. Err is why the latest got no answer.
	AskedAt time.Time
	Err     error
}

// Asked reports whether AWS has told of the targets.
func (f *Front) Asked() bool { return !f.AskedAt.IsZero() }

// Lists reports whether a target may be sent a request, or be answering one.
func (f *Front) Lists(target string) bool {
	_, listed := f.Targets[target]
	return listed
}

// frontState is the part of a Cluster that says how traffic comes in.
type frontState struct {
	services  map[string]*service
	ingresses map[string]*ingress
	// found are the fronts that a binding or AWS has named, and lookupErr is why there may be more.
	found     []Front
	lookupErr error
	// BindingsUnread is why the cluster's TargetGroupBindings could not be listed, if they could not.
	BindingsUnread error
	// derived is nil after a change.
	derived *derivedFronts
}

type derivedFronts struct {
	all []*Front
	// byNamespace holds the same, and local the Services with externalTrafficPolicy: Local.
	byNamespace map[string][]*Front
	local       map[string][]*service
}

func newFrontState() frontState {
	return frontState{services: map[string]*service{}, ingresses: map[string]*ingress{}}
}

func (f *frontState) putService(s *service)    { f.services[Key(s)], f.derived = s, nil }
func (f *frontState) putIngress(i *ingress)    { f.ingresses[Key(i)], f.derived = i, nil }
func (f *frontState) removeService(s *service) { delete(f.services, Key(s)); f.derived = nil }
func (f *frontState) removeIngress(i *ingress) { delete(f.ingresses, Key(i)); f.derived = nil }

// SetFronts takes what the bindings and AWS say, and why either may have left some out.
func (f *frontState) SetFronts(found []Front, bindingsErr, lookupErr error) {
	f.found, f.BindingsUnread, f.lookupErr, f.derived = found, bindingsErr, lookupErr, nil
}

// unboundHostnames gives the host name of each Service that has a load balancer and no binding, by its key.
func (f *frontState) unboundHostnames(bound []Front) map[string]string {
	hostnames := map[string]string{}
	for key, s := range f.services {
		if s.kind == corev1.ServiceTypeLoadBalancer && s.hostname != "" {
			hostnames[key] = s.hostname
		}
	}
	for _, front := range bound {
		delete(hostnames, front.Service)
	}
	return hostnames
}

// Fronts lists those of every Service. The caller must not change them.
func (f *frontState) Fronts() []*Front { return f.derive().all }

// FrontsOf lists those of the Services that select a pod.
func (f *frontState) FrontsOf(p *Pod) (fronts []*Front) {
	for _, front := range f.derive().byNamespace[p.Namespace] {
		if f.services[front.Service].selects(p) {
			fronts = append(fronts, front)
		}
	}
	return fronts
}

// IsReachedLocally reports whether a node answers for a pod only while it runs there: at a host port, or for a Local Service.
func (f *frontState) IsReachedLocally(p *Pod) bool {
	return len(p.Placement.Ports) > 0 || slices.ContainsFunc(f.derive().local[p.Namespace], func(s *service) bool { return s.selects(p) })
}

func (f *frontState) derive() *derivedFronts {
	if f.derived != nil {
		return f.derived
	}
	f.derived = &derivedFronts{byNamespace: map[string][]*Front{}, local: map[string][]*service{}}
	known := map[string]bool{}
	add := func(front Front) {
		if s := f.services[front.Service]; s != nil {
			front.Local, known[front.Service] = s.local && !front.ByIP, true
			f.derived.all, f.derived.byNamespace[s.Namespace] = append(f.derived.all, &front), append(f.derived.byNamespace[s.Namespace], &front)
		}
	}
	for _, front := range f.found {
		add(front)
	}
	for _, guess := range f.guesses(maps.Clone(known)) {
		add(guess)
	}
	for _, s := range f.services {
		if s.local && !s.byIP {
			f.derived.local[s.Namespace] = append(f.derived.local[s.Namespace], s)
		}
	}
	return f.derived
}

// guesses goes by types and annotations, for the Services of which neither a binding nor AWS has told.
func (f *frontState) guesses(known map[string]bool) (fronts []Front) {
	guess := func(s *service, whose string, byIP bool, why error) {
		if s != nil && !known[Key(s)] {
			fronts = append(fronts, Front{Balancer: cloud.Balancer{Name: "the load balancer of " + whose, ByIP: byIP}, Service: Key(s), Err: why})
		}
	}
	hostnames := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(f.services)) {
		switch s := f.services[key]; {
		case s.kind == corev1.ServiceTypeLoadBalancer:
			hostnames[s.hostname] = true
			guess(s, "Service "+key, s.byIP, cmp.Or(f.lookupErr, errNotInAWS))
		case s.kind == corev1.ServiceTypeNodePort && f.BindingsUnread != nil:
			guess(s, "Service "+key, false, f.BindingsUnread)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(f.ingresses)) {
		i := f.ingresses[key]
		if !i.isALB && (i.hostname == "" || hostnames[i.hostname]) {
			continue // a controller in the cluster serves it, behind a Service
		}
		for _, backend := range slices.Compact(slices.Sorted(slices.Values(i.backends))) {
			if s := f.services[backend]; s != nil {
				byIP := i.byIP || s.byIP || s.kind == corev1.ServiceTypeClusterIP
				guess(s, "Ingress "+key, byIP, cmp.Or(f.BindingsUnread, fmt.Errorf("no TargetGroupBinding names its Service %s", s.Name)))
			}
		}
	}
	return fronts
}
