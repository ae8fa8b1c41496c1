package snapshot

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// Placement holds the hard scheduling rules of a pod that involve other pods.
// The pods of a workload share its slices, so it is only to be read.
type Placement struct {
	Ports                  []HostPort
	Affinity, AntiAffinity []Term
	Spreads                []Spread
	// ephemeral names the volumes that are provisioned afresh for each pod.
	ephemeral []string
	// key is equal for equal placements, and empty for one with no terms.
	key string
}

// Term selects pods, and says by which label their nodes form domains.
type Term struct {
	TopologyKey string
	Selector    labels.Selector
	namespaces  []string
	// namespaceSelector adds to namespaces. It may be nil.
	namespaceSelector labels.Selector
}

// Spread is a DoNotSchedule topology spread constraint.
type Spread struct {
	Term
	MaxSkew, MinDomains          int
	HonorsAffinity, HonorsTaints bool
	// Scope is equal for spreads that count the same domains, in whatever workload.
	Scope string
}

// HostPort is a port that a pod opens on its node.
type HostPort struct {
	IP       string
	Protocol corev1.Protocol
	Port     int32
}

const anyIP = "0.0.0.0"

// Conflicts reports whether one node cannot have both ports open.
func (p HostPort) Conflicts(other HostPort) bool {
	return p.Port == other.Port && p.Protocol == other.Protocol && (p.IP == other.IP || p.IP == anyIP || other.IP == anyIP)
}

func (p HostPort) String() string { return fmt.Sprintf("%d/%s", p.Port, p.Protocol) }

func placementOf(p *corev1.Pod) Placement {
	placement := Placement{Ports: hostPortsOf(&p.Spec), Spreads: spreadsOf(p)}
	if a := p.Spec.Affinity; a != nil && a.PodAffinity != nil {
		placement.Affinity = termsOf(p, a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	if a := p.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		placement.AntiAffinity = termsOf(p, a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	for _, v := range p.Spec.Volumes {
		if v.Ephemeral != nil {
			placement.ephemeral = append(placement.ephemeral, v.Name)
		}
	}
	if len(placement.Affinity)+len(placement.AntiAffinity)+len(placement.Spreads) > 0 {
		placement.key = fmt.Sprint(placement.Ports, placement.ephemeral, placement.Spreads, p.Spec.Affinity)
	}
	return placement
}

// hostPortsOf leaves out init containers, which have ended by the time that the pod runs, but not sidecars.
func hostPortsOf(spec *corev1.PodSpec) (ports []HostPort) {
	collect := func(c *corev1.Container) {
		for _, p := range c.Ports {
			if spec.HostNetwork { // the API server fills this in for a pod, but not for a template
				p.HostPort = p.ContainerPort
			}
			if p.HostPort > 0 {
				ports = append(ports, HostPort{cmp.Or(p.HostIP, anyIP), cmp.Or(p.Protocol, corev1.ProtocolTCP), p.HostPort})
			}
		}
	}
	for i := range spec.InitContainers {
		if c := &spec.InitContainers[i]; ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			collect(c)
		}
	}
	for i := range spec.Containers {
		collect(&spec.Containers[i])
	}
	return ports
}

// termsOf has no matchLabelKeys to apply: the API server merged them into the selector.
func termsOf(p *corev1.Pod, declared []corev1.PodAffinityTerm) (terms []Term) {
	for _, t := range declared {
		term := Term{TopologyKey: t.TopologyKey, Selector: selectorOf(t.LabelSelector), namespaces: t.Namespaces}
		if t.NamespaceSelector != nil {
			term.namespaceSelector = selectorOf(t.NamespaceSelector)
		} else if len(t.Namespaces) == 0 {
			term.namespaces = []string{p.Namespace}
		}
		terms = append(terms, term)
	}
	return terms
}

func spreadsOf(p *corev1.Pod) (spreads []Spread) {
	var keys []string
	for _, c := range p.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable != corev1.DoNotSchedule {
			continue
		}
		selector := selectorOf(c.LabelSelector)
		for _, key := range c.MatchLabelKeys { // only from 1.34 does the API server merge these
			if value, ok := p.Labels[key]; ok {
				own, _ := labels.SelectorFromValidatedSet(labels.Set{key: value}).Requirements()
				selector = selector.Add(own...)
			}
		}
		keys = append(keys, c.TopologyKey)
		spreads = append(spreads, Spread{
			Term:    Term{TopologyKey: c.TopologyKey, Selector: selector, namespaces: []string{p.Namespace}},
			MaxSkew: int(c.MaxSkew), MinDomains: int(ptr.Deref(c.MinDomains, 1)),
			HonorsAffinity: ptr.Deref(c.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor,
			HonorsTaints:   ptr.Deref(c.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyHonor,
		})
	}
	for i := range spreads {
		spreads[i].Scope = scopeOf(&spreads[i], keys, &p.Spec)
	}
	return spreads
}

// scopeOf spells out all that decides which nodes a spread counts.
func scopeOf(s *Spread, keys []string, spec *corev1.PodSpec) string {
	scope := fmt.Sprint(s.TopologyKey, keys, s.HonorsAffinity, s.HonorsTaints)
	if s.HonorsAffinity {
		scope += fmt.Sprint(spec.NodeSelector, ptr.Deref(spec.Affinity, corev1.Affinity{}).NodeAffinity)
	}
	if s.HonorsTaints {
		for i := range spec.Tolerations {
			scope += spec.Tolerations[i].String()
		}
	}
	return scope
}

// selectorOf takes a selector that does not parse to match nothing. The API server admits none.
func selectorOf(s *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// sharePlacement has a pod use a sibling's parsed terms, and drop its own.
func sharePlacement(p *Pod, siblings map[string]*Pod) {
	if p.Placement.key == "" {
		return
	}
	for _, sibling := range siblings {
		if sibling.Placement.key == p.Placement.key {
			p.Placement = sibling.Placement
			return
		}
	}
}

// Selects reports whether a term selects a pod.
func (c *Cluster) Selects(t *Term, p *Pod) bool {
	return (slices.Contains(t.namespaces, p.Namespace) || c.selectsNamespace(t, p.Namespace)) && t.Selector.Matches(labels.Set(p.Labels))
}

func (c *Cluster) selectsNamespace(t *Term, name string) bool {
	if t.namespaceSelector == nil {
		return false
	}
	if known, ok := c.namespaceLabels[name]; ok {
		return t.namespaceSelector.Matches(known)
	}
	return t.namespaceSelector.Matches(labels.Set{corev1.LabelMetadataName: name})
}
