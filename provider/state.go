package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// stackState holds the stack's resources when the run began, with the outputs of its node
// groups, Drains and Claims, the identifiers of its other AWS resources, and the names of its workloads.
// Those that await deletion are not in it.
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
		result, bareErr = e.invoke(ctx, "readStackResourceOutputs", "stackName", req.GetStack())
		if bareErr != nil {
			return nil, errors.Join(err, bareErr)
		}
	}
	state := stackState{}
	for urn, entry := range value.Object(result.Get("outputs")).All {
		outputs := value.Object(value.Object(entry).Get("outputs"))
		if kind := value.Text(value.Object(entry).Get("type")); strings.HasPrefix(kind, "kubernetes:") && !strings.HasPrefix(kind, "kubernetes:core/") {
			outputs = workloadsOf(outputs)
		} else if !slices.Contains([]string{nodeGroupType, asgType, drainType, claimType}, kind) {
			outputs = identifiers(kind, outputs)
		}
		state[resource.URN(urn)] = outputs
	}
	return state, nil
}

func (s stackState) has(urn resource.URN) bool {
	_, ok := s[urn]
	return ok
}

// ofType yields the resources of one type, with their outputs.
func (s stackState) ofType(kind tokens.Type) iter.Seq2[resource.URN, property.Map] {
	return func(yield func(resource.URN, property.Map) bool) {
		for urn, outputs := range s {
			if urn.Type() == kind && !yield(urn, outputs) {
				return
			}
		}
	}
}

// possibleChildren lists what may have a resource as its parent. A URN tells only the parent's type.
func (s stackState) possibleChildren(parent resource.URN) (children []resource.URN) {
	if !parent.IsValid() {
		return nil
	}
	for urn := range s {
		if urn == urnUnder(parent, urn.Type(), urn.Name()) {
			children = append(children, urn)
		}
	}
	return children
}

// selfOutput is a component output outside the schema: its own URN when it was last applied.
const selfOutput = "componentUrn"

// priorState is what state holds of one component, and where.
type priorState struct {
	replace.Prior
	kind                         groupKind
	groupURN, drainURN, claimURN resource.URN // empty when there is none
}

// findPrior looks for a component's children under its URN and its aliases.
func findPrior(state stackState, kind groupKind, req *pulumirpc.ConstructRequest) priorState {
	p, self := priorState{kind: kind}, siblingURN(req, req.GetType())
	p.find(state, self, self)
	for _, alias := range req.GetAliases() {
		p.find(state, aliasURN(req, alias), self)
	}
	return p
}

// find fills in the children that state holds under a URN which the component has, or once had.
func (p *priorState) find(state stackState, under, self resource.URN) {
	if !under.IsValid() {
		return
	}
	if urn := childURN(under, p.kind.group); !p.HasGroup && state.has(urn) {
		p.groupURN, p.Group, p.HasGroup = urn, state[urn], true
		p.Renamed = p.Renamed || urn != childURN(self, p.kind.group)
	}
	if urn := childURN(under, drainType); !p.HasDrain && state.has(urn) {
		p.drainURN, p.Drain, p.HasDrain = urn, state[urn], true
		p.Renamed = p.Renamed || urn != childURN(self, drainType)
	}
	if urn := childURN(under, claimType); p.claimURN == "" && state.has(urn) {
		p.claimURN, p.Claim = urn, state[urn]
	}
}

// adopt looks for the plain group that the component takes over.
func (p *priorState) adopt(state stackState, sibling resource.URN, adoptFrom string) error {
	urn := cmp.Or(resource.URN(adoptFrom), sibling)
	_, owned := p.kind.componentOf(urn)
	switch {
	case p.Exists():
		return nil // done in an earlier run
	case !state.has(urn) && adoptFrom == "":
		return nil
	case !state.has(urn) || urn.Type() != p.kind.group:
		return fmt.Errorf("adoptFrom: this stack has no %s with the URN %q. "+
			"Copy the URN from `pulumi stack --show-urns`, or remove adoptFrom to create a new group", p.kind.Traits().Resource, adoptFrom)
	case owned:
		return fmt.Errorf("adoptFrom: that group belongs to another %s. To rename one, use the `aliases` option", p.kind.component.Name())
	}
	p.groupURN, p.Group, p.HasGroup, p.Adopting = urn, state[urn], true, true
	return nil
}

func childURN(component resource.URN, kind tokens.Type) resource.URN {
	return urnUnder(component, kind, component.Name())
}

func urnUnder(parent resource.URN, kind tokens.Type, name string) resource.URN {
	return resource.NewURN(parent.Stack(), parent.Project(), parent.QualifiedType(), kind, name)
}

func aliasTo(urn resource.URN) *pulumirpc.Alias {
	return &pulumirpc.Alias{Alias: &pulumirpc.Alias_Urn{Urn: string(urn)}}
}

// aliasURN resolves an alias of the component as the engine does. An empty spec gives the component's own URN.
func aliasURN(req *pulumirpc.ConstructRequest, alias *pulumirpc.Alias) resource.URN {
	if urn := alias.GetUrn(); urn != "" {
		return resource.URN(urn)
	}
	spec := alias.GetSpec()
	var parentType tokens.Type
	parent := resource.URN(cmp.Or(spec.GetParentUrn(), req.GetParent()))
	if parent.IsValid() && !spec.GetNoParent() && parent.QualifiedType() != resource.RootStackType {
		parentType = parent.QualifiedType()
	}
	return resource.NewURN(
		tokens.QName(cmp.Or(spec.GetStack(), req.GetStack())), tokens.PackageName(cmp.Or(spec.GetProject(), req.GetProject())),
		parentType, tokens.Type(cmp.Or(spec.GetType(), req.GetType())), cmp.Or(spec.GetName(), req.GetName()))
}

func siblingURN(req *pulumirpc.ConstructRequest, kind string) resource.URN {
	return aliasURN(req, &pulumirpc.Alias{Alias: &pulumirpc.Alias_Spec_{Spec: &pulumirpc.Alias_Spec{Type: kind}}})
}
