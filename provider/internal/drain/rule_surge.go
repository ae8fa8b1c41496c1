package drain

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// surgeRule turns an eviction into a surge where the user has asked for that.
type surgeRule struct{}

func (surgeRule) judge(d *decision, move *Move) verdict {
	if p := move.Pod; p.Serving() && d.roll.Surge && canSurge(d.cluster, p) && !d.overruled(report.Replacement, p.Workload) {
		*move = Move{Pod: p, How: Surge}
	}
	return verdict{}
}

// canSurge is false where two copies of the pod must not, or cannot, run at once.
func canSurge(c *snapshot.Cluster, p *snapshot.Pod) bool {
	owner := c.Controllers[p.Workload]
	exclusive := func(name string) bool {
		claim := c.Claims[name]
		return claim == nil || !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) &&
			!slices.Contains(claim.Spec.AccessModes, corev1.ReadOnlyMany)
	}
	return owner != nil && owner.CanSurge && !p.Surged && !p.PerNode && !p.AvoidsSiblings && !slices.ContainsFunc(p.Claims, exclusive)
}
