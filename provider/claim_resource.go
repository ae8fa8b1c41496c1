package provider

import (
	"context"
	"fmt"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/prepare"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// withClaims adds the Claim, whose inputs are a prepare.Claim, to the Drain's provider.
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
	same := value.Same(property.New(claimOutputs(req.Inputs)), property.New(claimOutputs(req.OldInputs)))
	return p.DiffResponse{HasChanges: !recorded && !same}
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
	var old prepare.Claim
	if err := value.Decode(req.OldInputs, &old); err != nil {
		return fmt.Errorf("reading the Claim's state: %w", err)
	}
	if old.Recorded || d.record(old.Owner).declared != nil {
		return nil
	}
	old.Skip = old.Skip || skipRequested()
	if err := old.DiscardUnrecorded(ctx, d.sites, d.log(req.Urn)); err != nil && !old.Skip {
		d.log(req.Urn).Warning(fmt.Sprintf("Cluster %s may still have a node group with the tag %s=%s, if its creation was cut short: %v",
			old.ClusterName, lineage.OwnerTag, old.Owner, err))
	}
	return ctx.Err()
}
