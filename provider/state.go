package provider

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

// selfOutput is a component output outside the schema: its own URN when it was last applied.
const selfOutput = "componentUrn"

// past is what state holds of one component.
type past struct {
	group, drain, claim          property.Map
	groupURN, drainURN, claimURN resource.URN // empty when there is none
	// adopting is true when the group is a plain aws.eks.NodeGroup so far.
	adopting bool
}

// find fills in the children that state holds under a component's URN.
func (p *past) find(state stackState, component resource.URN) {
	if urn := childURN(component, nodeGroupType); p.groupURN == "" && state.has(urn) {
		p.groupURN, p.group = urn, state[urn]
	}
	if urn := childURN(component, drainType); p.drainURN == "" && state.has(urn) {
		p.drainURN, p.drain = urn, state[urn]
	}
	if urn := childURN(component, claimType); p.claimURN == "" && state.has(urn) {
		p.claimURN, p.claim = urn, state[urn]
	}
}

// adopt looks for the plain group that the component takes over.
func (p *past) adopt(state stackState, sibling resource.URN, adoptFrom string) error {
	urn := cmp.Or(resource.URN(adoptFrom), sibling)
	switch {
	case p.groupURN != "" || p.drainURN != "":
		return nil // done in an earlier run
	case !state.has(urn) && adoptFrom == "":
		return nil
	case !state.has(urn) || urn.Type() != nodeGroupType:
		return fmt.Errorf("adoptFrom: this stack has no aws.eks.NodeGroup with the URN %q. "+
			"Copy the URN from `pulumi stack --show-urns`, or remove adoptFrom to create a new group", adoptFrom)
	case strings.HasSuffix(string(urn.QualifiedType()), componentType+"$"+nodeGroupType):
		return errors.New("adoptFrom: that group belongs to another RollingNodeGroup. To rename one, use the `aliases` option")
	}
	p.groupURN, p.group, p.adopting = urn, state[urn], true
	return nil
}

func (p past) exists() bool { return p.groupURN != "" || p.drainURN != "" }

// renamed reports whether the children are in state under another component's URN.
func (p past) renamed(component resource.URN) bool {
	return !p.adopting && (p.groupURN != "" && p.groupURN != childURN(component, nodeGroupType) ||
		p.drainURN != "" && p.drainURN != childURN(component, drainType))
}

// owner is empty until the component has asked for a group of its own.
func (p past) owner() string {
	if p.adopting {
		return "" // a tag from an earlier life may still be in use by another component
	}
	return cmp.Or(text(p.drain.Get("owner")), text(object(p.group.Get("tags")).Get(lineage.OwnerTag)), text(p.claim.Get("owner")))
}

// groupMember names the group in state. One whose creation failed may have only an id.
func (p past) groupMember(region string) lineage.Member {
	if member, ok := lineage.MemberOf(text(p.group.Get("arn"))); ok {
		return member
	}
	id := cmp.Or(text(p.group.Get("id")), text(p.group.Get("clusterName"))+":"+text(p.group.Get("nodeGroupName")))
	return lineage.Member{GroupRef: groupRef(id, cmp.Or(text(p.group.Get("region")), region))}
}

func (p past) drainMember() lineage.Member {
	member, _ := lineage.MemberOf(text(p.drain.Get("groupArn")))
	return member
}

// groupRef reads the AWS provider's id for a group. It is zero for an empty id.
func groupRef(id, region string) cloud.GroupRef {
	cluster, name, _ := strings.Cut(id, ":")
	if name == "" {
		return cloud.GroupRef{}
	}
	return cloud.GroupRef{Cluster: cloud.ClusterRef{Region: region, Name: cluster}, Name: name}
}

func childURN(component resource.URN, kind tokens.Type) resource.URN {
	return resource.NewURN(component.Stack(), component.Project(), component.QualifiedType(), kind, component.Name())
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
