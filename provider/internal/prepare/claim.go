package prepare

import (
	"context"
	"errors"
	"fmt"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/site"
	"github.com/eksroll/pulumi-eksroll/provider/internal/survey"
)

// Claim is the inputs of an eksroll:index:Claim, which puts the owner id into state before a
// component's first group is asked for. If Pulumi is killed before it records that group, the
// next update finds the group by the id, and so does a destroy, which deletes the Claim.
type Claim struct {
	Owner       string      `json:"owner"`
	ClusterName string      `json:"clusterName"`
	Access      roll.Access `json:"access"`
	Skip        bool        `json:"skip"`
	Kind        cloud.Kind  `json:"kind"`
	// Recorded is true once a run has found the group in state. The Claim then has no work left.
	Recorded bool `json:"recorded"`
}

// DiscardUnrecorded deletes the owner's groups that Pulumi never recorded, unless they hold pods.
func (c Claim) DiscardUnrecorded(ctx context.Context, sites *site.Pool, log survey.Log) error {
	s, err := sites.Open(ctx, c.Access.AWS, c.Kind)
	if err != nil {
		return err
	}
	family, err := s.Generations(ctx, c.Owner, lineage.AnyIn(cloud.ClusterRef{Region: s.AWS.Region(), Name: c.ClusterName}))
	if err != nil {
		return err
	}
	var discarded lineage.Family
	for _, g := range family.FirstAttempts() {
		if err := c.discard(ctx, s, g); err != nil {
			log.Warning(fmt.Sprintf("node group %s is still running, and Pulumi has no record of it. It is kept because %v. %s", g.Name, err, report.ToDelete(g)))
			continue
		}
		log.Warning(fmt.Sprintf("Deleting node group %s, of which Pulumi has no record, and which holds no pod.", g.Name))
		discarded = append(discarded, g)
	}
	// The cluster may be next, and EKS deletes none that has a group.
	ctx, cancel := context.WithTimeout(ctx, deletionBudget)
	defer cancel()
	return s.AwaitGone(ctx, discarded)
}

func (c Claim) discard(ctx context.Context, s *site.Site, g cloud.Group) error {
	if c.Skip {
		return errors.New("drain.skip rules out a look at its pods")
	}
	cluster, _, err := s.Connect(ctx, roll.Route{Cluster: g.Cluster, Kubeconfig: c.Access.Kubernetes, Groups: lineage.Family{g}})
	if err != nil {
		return err
	}
	return s.Discard(ctx, cluster, c.Owner, nil, g, drain.Options{})
}
