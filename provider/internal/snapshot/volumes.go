package snapshot

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

func (c *Cluster) putVolume(v *corev1.PersistentVolume) {
	c.volumes[v.Name] = v
	if v.Spec.NodeAffinity != nil && v.Spec.NodeAffinity.Required != nil && (v.Spec.CSI == nil || !isZonal(v)) {
		c.LocalVolumes[v.Name] = v
	}
}

// isZonal reports whether all that a volume asks of a node is a zone or a region, as one of EBS does.
func isZonal(v *corev1.PersistentVolume) bool {
	return !asksOfNode(v, func(e corev1.NodeSelectorRequirement) bool {
		return !strings.HasSuffix(e.Key, "/zone") && !strings.HasSuffix(e.Key, "/region")
	})
}

func asksOfNode(v *corev1.PersistentVolume, matches func(corev1.NodeSelectorRequirement) bool) bool {
	a := v.Spec.NodeAffinity
	return a != nil && a.Required != nil &&
		slices.ContainsFunc(a.Required.NodeSelectorTerms, func(t corev1.NodeSelectorTerm) bool { return slices.ContainsFunc(t.MatchExpressions, matches) })
}

// HostOf returns the node that a volume's affinity names, under whatever label, or nil.
func (c *Cluster) HostOf(v *corev1.PersistentVolume) (host *Node) {
	asksOfNode(v, func(e corev1.NodeSelectorRequirement) bool {
		if e.Operator != corev1.NodeSelectorOpIn || len(e.Values) != 1 {
			return false
		}
		if n := c.byName[e.Values[0]]; n != nil && n.Object != nil {
			host = n
		} else if i := slices.IndexFunc(c.Nodes, func(n *Node) bool { return n.hostname() == e.Values[0] }); i >= 0 {
			host = c.Nodes[i]
		}
		return host != nil
	})
	return host
}

// hostname outlasts its label, which a roll may take off.
func (n *Node) hostname() string {
	return cmp.Or(n.Object.Labels[corev1.LabelHostname], n.Object.Annotations[HostnameAnnotation])
}

// HostPathsOf lists the places on its node where a pod may keep data, by itself or through a claim.
func (c *Cluster) HostPathsOf(p *Pod) []string {
	paths := slices.Clip(p.hostPaths)
	for _, v := range c.VolumesOf(p) {
		if v.Spec.HostPath != nil && holdsData(v.Spec.HostPath) && v.Spec.ClaimRef != nil && !slices.Contains(p.readOnlyClaims, v.Spec.ClaimRef.Name) {
			paths = append(paths, v.Spec.HostPath.Path)
		}
	}
	return paths
}

// VolumesOf returns the bound persistent volumes that a pod takes with it.
func (c *Cluster) VolumesOf(p *Pod) (volumes []*corev1.PersistentVolume) {
	for _, name := range p.Claims {
		if claim := c.Claims[name]; claim != nil && c.volumes[claim.Spec.VolumeName] != nil {
			volumes = append(volumes, c.volumes[claim.Spec.VolumeName])
		}
	}
	return volumes
}

// LocalVolume returns a volume whose affinity names the pod's own node, under whatever label.
func (c *Cluster) LocalVolume(p *Pod) *corev1.PersistentVolume {
	namesHost := func(e corev1.NodeSelectorRequirement) bool {
		return e.Operator == corev1.NodeSelectorOpIn && (e.Key == corev1.LabelHostname || slices.Contains(e.Values, p.NodeName))
	}
	for _, volume := range c.VolumesOf(p) {
		if asksOfNode(volume, namesHost) {
			return volume
		}
	}
	return nil
}
