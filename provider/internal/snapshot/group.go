package snapshot

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// Group is one node group.
type Group struct {
	Name    string
	Kind    cloud.Kind
	Desired int
	// Taints are the keys of those that it declares.
	Taints []string
	// Instances are its instances' ids. When they may not be read, ByLabel is true.
	Instances []string
	ByLabel   bool
	// Ending are those of its instances that are being terminated.
	Ending []string
	// Zones holds the zone of each instance, but for those of a warm pool. It is nil where AWS does not tell.
	Zones map[string]string
	// InService counts the instances that are in service, where AWS tells.
	InService int
	// Balancers are those that its Auto Scaling group is attached to.
	Balancers []cloud.Balancer
}

// Members lists the instances that count towards the group's size.
func (g Group) Members() []string {
	return slices.DeleteFunc(slices.Clone(g.Instances), func(id string) bool {
		_, placed := g.Zones[id]
		return slices.Contains(g.Ending, id) || g.Zones != nil && !placed
	})
}

// Removed reports whether a wave has ended a node's instance. Its Node outlasts that for a while.
func (g Group) Removed(n *corev1.Node) bool {
	if n.Annotations[LeavingAnnotation] == "" || g.ByLabel {
		return false
	}
	instance := InstanceOf(n)
	return instance != "" && (slices.Contains(g.Ending, instance) || !slices.Contains(g.Instances, instance))
}

// GroupOf names a node's group. The instance counts before the label, which EKS
// puts on a custom AMI's node some time after it joins, and which user data may set.
func GroupOf(n *corev1.Node, groups ...Group) string {
	instance := InstanceOf(n)
	if i := slices.IndexFunc(groups, func(g Group) bool { return slices.Contains(g.Instances, instance) }); i >= 0 {
		return groups[i].Name
	}
	return n.Labels[GroupLabel]
}

// InstanceOf reads a provider ID, aws:///<zone>/<instance>. It is empty for a node that is no EC2 instance.
func InstanceOf(n *corev1.Node) string {
	if id := path.Base(n.Spec.ProviderID); strings.HasPrefix(id, "i-") {
		return id
	}
	return ""
}

// HasTaint reports whether a node has a taint with this key.
func HasTaint(n *corev1.Node, key string) bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// HasLostTaint reports whether a node lacks a taint that its group declares.
func HasLostTaint(n *corev1.Node, g Group) bool {
	return slices.ContainsFunc(g.Taints, func(key string) bool { return key != RetiringTaint && !HasTaint(n, key) })
}
