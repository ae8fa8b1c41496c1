package drain

import (
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Unjudged warns of what RBAC hides from the fit check, where a pod that has to move makes that matter.
func Unjudged(c *snapshot.Cluster, roll Roll) (warnings []string) {
	toMove := func(matters func(*snapshot.Pod) bool) bool {
		for _, n := range roll.OldNodes(c) {
			for _, p := range n.Pods {
				if p.Movable() && matters(p) {
					return true
				}
			}
		}
		return false
	}
	if c.CSINodesHidden && toMove(func(p *snapshot.Pod) bool { return len(c.CSIVolumesOf(p)) > 0 }) {
		warnings = append(warnings, report.CSINodesHidden)
	}
	unjudged := func(t snapshot.Term) bool { return !c.CanJudge(&t) }
	if c.WebhooksHidden && toMove(func(p *snapshot.Pod) bool {
		if slices.ContainsFunc(p.Placement.Affinity, unjudged) || slices.ContainsFunc(p.Placement.AntiAffinity, unjudged) {
			return true
		}
		for other := range c.Scheduled.Repelling(p) {
			if slices.ContainsFunc(other.Placement.AntiAffinity, unjudged) {
				return true
			}
		}
		return false
	}) {
		warnings = append(warnings, report.NamespacesHidden)
	}
	return warnings
}
