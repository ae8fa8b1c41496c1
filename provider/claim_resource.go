package provider

import (
	"context"
	"errors"
	"fmt"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/site"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// claim is the inputs of an eksroll:index:Claim, which puts the owner id into state before a
// component's first group is asked for. If Pulumi is killed before it records that group, the
// next update finds the group by the id, and so does a destroy, which deletes the Claim.
type claim struct {
	Owner       string      `json:"owner"`
	ClusterName string      `json:"clusterName"`
	Access      roll.Access `json:"access"`
	Skip        bool        `json:"skip"`
	Kind        cloud.Kind  `json:"kind"`
	// Recorded is true once a run has found the group in state. The Claim then has no work left.
	Recorded bool `json:"recorded"`
}

// withClaims adds the Claim to the Drain's provider.
func (d drains) withClaims(inner p.Provider) p.Provider {
	outer := inner
	outer.Check = forClaims(inner.Check, func(req p.CheckRequest) resource.URN { return req.Urn }, checkClaim)
	outer.Diff = forClaims(inner.Diff, func(req p.DiffRequest) resource.URN { return req.Urn }, diffClaim)
	outer.Create = forClaims(inner.Create, func(req p.CreateRequest) resource.URN { return req.Urn }, createClaim)
	outer.Update = forClaims(inner.Update, func(req p.UpdateRequest) resource.URN { return req.Urn }, updateClaim)
	outer.Delete = func(ctx context.Context, req p.DeleteRequest) error {
		if req.Urn.Type() == claimType {
			return d.deleteClaim(ctx, req)
		}
		return inner.Delete(ctx, req)
	}
	return outer
}

// forClaims gives one method's requests to handle if they are about a Claim, and otherwise to inner.
func forClaims[Req, Res any](inner func(context.Context, Req) (Res, error), urn func(Req) resource.URN, handle func(Req) Res) func(context.Context, Req) (Res, error) {
	return func(ctx context.Context, req Req) (Res, error) {
		if urn(req).Type() == claimType {
			return handle(req), nil
		}
		return inner(ctx, req)
	}
}

func checkClaim(req p.CheckRequest) p.CheckResponse { return p.CheckResponse{Inputs: req.Inputs} }

// diffClaim shows only what changes the outputs. The engine stores new inputs all the same.
func diffClaim(req p.DiffRequest) p.DiffResponse {
	recorded := value.Plain(req.Inputs.Get("recorded")) == true
	return p.DiffResponse{HasChanges: !recorded && !value.Same(property.New(claimOutputs(req.Inputs)), property.New(claimOutputs(req.OldInputs)))}
}

func createClaim(req p.CreateRequest) p.CreateResponse {
	return p.CreateResponse{ID: req.Urn.Name(), Properties: claimOutputs(req.Properties)}
}

func updateClaim(req p.UpdateRequest) p.UpdateResponse {
	return p.UpdateResponse{Properties: claimOutputs(req.Inputs)}
}

func claimOutputs(inputs property.Map) property.Map {
	return inputs.Delete("access", "skip", "recorded")
}

// deleteClaim runs after the recorded group's deletion, so what it finds is unrecorded. It never holds up a destroy.
func (d drains) deleteClaim(ctx context.Context, req p.DeleteRequest) error {
	var old claim
	if err := value.Decode(req.OldInputs, &old); err != nil {
		return fmt.Errorf("reading the Claim's state: %w", err)
	}
	if old.Recorded || d.record(old.Owner).declared != nil {
		return nil
	}
	old.Skip = old.Skip || skipRequested()
	if err := old.discardUnrecorded(ctx, d.sites, logger(ctx)); err != nil && !old.Skip {
		logger(ctx).Warning(fmt.Sprintf("Cluster %s may still have a node group with the tag %s=%s, if its creation was cut short: %v",
			old.ClusterName, lineage.OwnerTag, old.Owner, err))
	}
	return ctx.Err()
}

func (c claim) discardUnrecorded(ctx context.Context, sites *site.Pool, log report.Log) error {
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

func (c claim) discard(ctx context.Context, s *site.Site, g cloud.Group) error {
	if c.Skip {
		return errors.New("drain.skip rules out a look at its pods")
	}
	cluster, _, err := s.Connect(ctx, roll.Route{Cluster: g.Cluster, Kubeconfig: c.Access.Kubernetes, Groups: lineage.Family{g}})
	if err != nil {
		return err
	}
	return s.Discard(ctx, cluster, c.Owner, nil, g)
}
