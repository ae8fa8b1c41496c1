package drain

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Groups is what AWS says of the groups in a roll.
type Groups struct {
	// Old are the groups whose nodes are leaving, oldest first. Any but the first is an attempt that was given up.
	Old []Group
	// New is the group that takes over. It is nil when none does in this cluster.
	New *Successor
}

// Observer asks AWS how the groups stand now.
type Observer func(context.Context) (Groups, error)

// Group is one node group.
type Group struct {
	Name    string
	Desired int
	// Taints are the keys of those that it declares.
	Taints []string
	// Instances are its instances' ids. When they may not be read, ByLabel is true.
	Instances []string
	ByLabel   bool
}

// Successor is the new group.
type Successor struct {
	Group
	Max int
	// Trouble is the group's status, if that is enough to call it unhealthy.
	Trouble string
	// Lost is true when the group can never become healthy.
	Lost bool
	// Reverts is true when it is a copy of the oldest group, and so needs no canary.
	Reverts bool
}

func (g Groups) isOld(name string) bool {
	return slices.ContainsFunc(g.Old, func(old Group) bool { return old.Name == name })
}

func (g Groups) all() []Group {
	if g.New == nil {
		return g.Old
	}
	return append(slices.Clip(g.Old), g.New.Group)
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

// labelDelay is far longer than EKS has been seen to take to label a node.
const labelDelay = 5 * time.Minute

// unaccounted finds the groups that are short of labelled nodes, in a cluster with a node that may be theirs.
func (d *decision) unaccounted() (blockers []Blocker) {
	for _, g := range d.roll.Old {
		labelled := len(d.cluster.groups[g.Name])
		if !g.ByLabel || labelled >= g.Desired {
			continue
		}
		for _, n := range d.cluster.groups[""] {
			if n.instance != "" && n.movable > 0 && n.object.Labels[karpenterLabel] == "" &&
				(labelled == 0 || !d.due(n.object.CreationTimestamp.Add(labelDelay))) {
				blockers = append(blockers, Blocker{Subject: "node " + n.name, Cause: Unanswered, Reason: fmt.Sprintf(
					"it has no label %s, and may be one of the %d nodes of %s; the IAM permission autoscaling:DescribeAutoScalingGroups would tell",
					GroupLabel, g.Desired, g.Name)})
			}
		}
	}
	return blockers
}
