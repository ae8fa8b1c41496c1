package drain

import (
	"fmt"
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Groups is what AWS says of the groups in a roll.
type Groups struct {
	// Old are the groups whose nodes are leaving, oldest first. Any but the first is an attempt that was given up.
	Old []snapshot.Group
	// New is the group that takes over. It is nil when none does in this cluster.
	New *Successor
}

// Successor is the new group.
type Successor struct {
	snapshot.Group
	Max int
	// Standby counts the instances that somebody has taken out of service.
	Standby int
	// Trouble is the group's status, if that is enough to call it unhealthy.
	Trouble string
	// LacksCapacity is true while AWS cannot launch its instances.
	LacksCapacity bool
	// Lost is true when the group can never become healthy.
	Lost bool
	// Reverts is true when it takes an edit back, and so needs no canary.
	Reverts bool
	// Kept is true when it is the group that a roll began with, which leaves nothing to abort.
	Kept bool
}

// OldNames names the groups that are leaving.
func (g Groups) OldNames() (names []string) {
	for _, old := range g.Old {
		names = append(names, old.Name)
	}
	return names
}

// kind is that of all the groups in a roll.
func (g Groups) kind() cloud.Traits {
	if all := g.All(); len(all) > 0 {
		return all[0].Kind.Traits()
	}
	return cloud.Managed.Traits()
}

// newName is empty if no group takes over.
func (g Groups) newName() string {
	if g.New == nil {
		return ""
	}
	return g.New.Name
}

// IsOld reports whether a group has nodes to retire.
func (g Groups) IsOld(name string) bool {
	return slices.ContainsFunc(g.Old, func(old snapshot.Group) bool { return old.Name == name })
}

// All lists the old groups and the new.
func (g Groups) All() []snapshot.Group {
	if g.New == nil {
		return g.Old
	}
	return append(slices.Clip(g.Old), g.New.Group)
}

// removed reports whether a drain has ended a node's instance.
func (g Groups) removed(n *snapshot.Node) bool {
	hasEnded := func(group snapshot.Group) bool { return group.Name == n.Group && group.Removed(n.Object) }
	return n.Leaving && slices.ContainsFunc(g.All(), hasEnded)
}

// labelDelay is far longer than EKS has been seen to take to label a node.
const labelDelay = 5 * time.Minute

// unaccounted finds the groups that are short of labelled nodes, in a cluster with a node that may be theirs.
func (v *view) unaccounted() (blockers []report.Blocker) {
	for _, g := range v.roll.Old {
		labelled := len(v.cluster.Groups[g.Name])
		if !g.ByLabel || labelled >= g.Desired {
			continue
		}
		for _, n := range v.cluster.Groups[""] {
			if n.Instance != "" && n.Movable > 0 && n.Object.Labels[snapshot.KarpenterLabel] == "" &&
				(labelled == 0 || !v.due(n.Object.CreationTimestamp.Add(labelDelay))) {
				blockers = append(blockers, report.Blocker{Subject: "node " + n.Name, Cause: report.Unanswered, Reason: fmt.Sprintf(
					"it has no label %s, and may be one of the %d nodes of %s; the IAM permission autoscaling:DescribeAutoScalingGroups would tell",
					snapshot.GroupLabel, g.Desired, g.Name)})
			}
		}
	}
	return blockers
}
