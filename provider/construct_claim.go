package provider

import (
	"context"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
)

// registerClaim returns the Claim's URN, or "" for a component that adopted its group or is older than Claims.
func (c *component) registerClaim(ctx context.Context) (resource.URN, error) {
	if c.past.exists() && c.past.claimURN == "" {
		return "", nil
	}
	inputs := map[string]property.Value{"owner": c.ownerValue()}
	if c.past.exists() {
		inputs["recorded"] = property.New(true)
	} else {
		inputs["clusterName"], inputs["skip"] = c.inputs.Get("clusterName"), at(c.inputs, "drain.skip")
		if inputs["access"] = valueOf(c.access).WithSecret(true); !c.clusterKnown {
			inputs["access"] = unknown
		}
	}
	request := c.childRequest(claimType, c.past.claimURN)
	request.Provider = c.engine.self.reference()
	request.RetainOnDelete = new(c.req.GetRetainOnDelete())
	claim, err := c.engine.register(ctx, request, property.NewMap(inputs))
	if err != nil {
		return "", fmt.Errorf("recording the component's owner id: %w", err)
	}
	return claim.urn, nil
}
