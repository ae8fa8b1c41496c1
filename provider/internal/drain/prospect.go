package drain

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Prospect describes the nodes that a new group will have. What it does not
// mention is taken to be as on the old nodes.
type Prospect struct {
	// Labels change the old nodes' labels, and Dropped lists those that go.
	Labels  map[string]string
	Dropped []string
	Taints  []corev1.Taint
	// Choices lists, for some labels, every value that a new node may have.
	Choices map[string][]string
	// SameSize is true when new nodes will be as large as the old ones.
	SameSize bool
	// Empty is true when the new group will start with no node.
	Empty bool
}

// nodes imagines one empty node that has started, for each combination of choices.
func (p *Prospect) nodes(before baseline) []*snapshot.Node {
	old := before.nodes
	like, choices := old[0], map[string][]string{}
	for _, n := range old {
		if zone := n.Object.Labels[corev1.LabelTopologyZone]; !slices.Contains(choices[corev1.LabelTopologyZone], zone) {
			choices[corev1.LabelTopologyZone] = append(choices[corev1.LabelTopologyZone], zone)
		}
	}
	maps.Copy(choices, p.Choices)
	base := maps.Clone(like.Object.Labels)
	for _, key := range p.Dropped {
		delete(base, key)
	}
	maps.DeleteFunc(base, func(_, value string) bool { return value == like.Name }) // as a driver of local volumes sets
	base[snapshot.GroupLabel], base[corev1.LabelHostname] = "", ""
	maps.Copy(base, p.Labels)

	combinations := []map[string]string{base}
	for _, key := range slices.Sorted(maps.Keys(choices)) {
		var next []map[string]string
		for _, labels := range combinations {
			for _, value := range choices[key] {
				labels = maps.Clone(labels)
				labels[key] = value
				next = append(next, labels)
			}
		}
		combinations = next
	}

	taints := slices.DeleteFunc(slices.Clone(p.Taints), func(t corev1.Taint) bool { return before.isStartupTaint(t.Key, true) })
	var sized *snapshot.Node
	if p.SameSize {
		sized = like
	}
	nodes := make([]*snapshot.Node, len(combinations))
	for i, labels := range combinations {
		for alias, original := range labelAliases() {
			if _, ok := labels[alias]; ok {
				labels[alias] = labels[original]
			}
		}
		nodes[i] = snapshot.Imagine(labels, taints, sized)
	}
	return nodes
}

// labelAliases are labels that repeat another's value.
func labelAliases() map[string]string {
	return map[string]string{
		"beta.kubernetes.io/arch":         corev1.LabelArchStable,
		"beta.kubernetes.io/os":           corev1.LabelOSStable,
		corev1.LabelInstanceType:          corev1.LabelInstanceTypeStable,
		corev1.LabelFailureDomainBetaZone: corev1.LabelTopologyZone,
		"topology.ebs.csi.aws.com/zone":   corev1.LabelTopologyZone,
	}
}
