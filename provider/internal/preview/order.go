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
}

func (p *preview) step() *Step {
	s, r := &Step{name: p.Name, cluster: p.Cluster(), earlier: p.Earlier}, p.plan.Replacement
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

func (p *preview) orderSummary() []string {
	if len(p.Earlier) == 0 {
		return nil
	}
	var names []string
	for _, s := range p.Earlier {
		names = append(names, s.name)
	}
	line := "  Order: " + strings.Join(names, ", ") + ", then " + p.Name + "."
	if p.clusterNodes > 0 {
		line += fmt.Sprintf(" The cluster has %s now, and %d at the peak of these rolls.", report.Count(p.clusterNodes, "node"), p.clusterNodes+p.step().mostAdded())
	}
	return []string{line}
}
