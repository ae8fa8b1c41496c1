package preview

import (
	"fmt"
	"slices"
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// Step is one roll in an order that dependsOn has set.
type Step struct {
	name    string
	cluster cloud.ClusterRef
	earlier []*Step
	// extra is how many nodes it adds at its peak, and growth how many when it is over.
	extra, growth int
	clusterNodes  int
}

func (p *preview) step() *Step {
	s, r := &Step{name: p.Name, cluster: p.Cluster(), earlier: p.Earlier, clusterNodes: p.clusterNodes}, p.plan.Replacement
	if p.plan.Action.Replaces() && r.StartingSize.IsNumber() && !r.StartingSize.Secret() && !r.Weighted {
		size := value.Number(r.StartingSize)
		s.extra, s.growth = r.Course().Peak(r.OldNodes, size)-r.OldNodes, size-r.OldNodes
	}
	return s
}

// mostAdded is the most nodes that a roll and those before it add to its cluster. Rolls with no order between them may overlap.
func (s *Step) mostAdded() (most int) {
	all := slices.DeleteFunc(append(slices.Clone(s.earlier), s), func(other *Step) bool { return other.cluster != s.cluster })
	for _, during := range all {
		added := 0
		for _, other := range all {
			if slices.Contains(during.earlier, other) {
				added += other.growth
			} else if !slices.Contains(other.earlier, during) {
				added += other.extra
			}
		}
		most = max(most, added)
	}
	return most
}

// Order gives a line for each order among a preview's rolls, with the cluster's peak.
func Order(steps []*Step) (lines []string) {
	for _, last := range steps {
		if len(last.earlier) == 0 || slices.ContainsFunc(steps, func(s *Step) bool { return slices.Contains(s.earlier, last) }) {
			continue
		}
		var names []string
		for _, s := range last.earlier {
			names = append(names, s.name)
		}
		line := "Order: " + strings.Join(names, ", ") + ", then " + last.name + "."
		if last.clusterNodes > 0 {
			line += fmt.Sprintf(" The cluster has %s now, and %d at the peak of these rolls.",
				report.Count(last.clusterNodes, "node"), last.clusterNodes+last.mostAdded())
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}
