package provider

import (
	"context"
	"errors"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

// stackState holds the outputs of the stack's node groups, Drains and Claims when the run
// began. Those that await deletion are not in it.
type stackState map[resource.URN]property.Map

// selfManaged is the organization that every backend but Pulumi Cloud reports.
const selfManaged = "organization"

func readStackState(ctx context.Context, e *engine, req *pulumirpc.ConstructRequest) (stackState, error) {
	qualified := req.GetOrganization() + "/" + req.GetProject() + "/" + req.GetStack()
	result, err := e.invoke(ctx, "readStackResourceOutputs", "stackName", qualified)
	if err != nil {
		if req.GetOrganization() != selfManaged {
			return nil, err // the bare name would be a stack of the user's default organization
		}
		// A self-managed backend from before projects takes only the bare name.
		var bareErr error
		if result, bareErr = e.invoke(ctx, "readStackResourceOutputs", "stackName", req.GetStack()); bareErr != nil {
			return nil, errors.Join(err, bareErr)
		}
	}
	state := stackState{}
	for urn, entry := range object(result.Get("outputs")).All {
		if kind := text(object(entry).Get("type")); kind == nodeGroupType || kind == drainType || kind == claimType {
			state[resource.URN(urn)] = object(object(entry).Get("outputs"))
		}
	}
	return state, nil
}

func (s stackState) has(urn resource.URN) bool {
	_, ok := s[urn]
	return ok
}
