package drain

import (
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Roster names the groups, nodes and pods of a roll. It reads every pod on the new nodes, so a decision does without.
func Roster(c *snapshot.Cluster, roll Roll) report.Roster {
	roster := report.Roster{OldGroups: roll.OldNames()}
	for _, n := range roll.OldNodes(c) {
		if !n.TurnOver() {
			roster.NodesLeft = append(roster.NodesLeft, n.Name)
		}
	}
	if roll.New == nil || roll.Back && len(roll.Old) == 0 {
		return roster
	}
	roster.NewGroup = roll.New.Name
	arrivals := c.NodesOf(roll.New.Group)
	if roll.Back {
		arrivals = roll.OldNodes(c) // the pods that have moved are those that have yet to come back
	}
	for _, n := range arrivals {
		for _, p := range n.Pods {
			if p.Movable() && !p.PerNode && !p.Terminating() {
				roster.Moved = append(roster.Moved, p.String())
			}
		}
	}
	slices.Sort(roster.Moved)
	return roster
}
