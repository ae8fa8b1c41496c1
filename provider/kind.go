package provider

import (
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// groupKind is what adoption has to know of a component type.
type groupKind struct {
	// component stands in for the plain resource, group.
	component, group tokens.Type
	// wrapper is the component of @pulumi/eks that has such a group as a child, under its own name.
	wrapper tokens.Type
}

func managedKind() groupKind {
	return groupKind{component: componentType, group: nodeGroupType, wrapper: "eks:index:ManagedNodeGroup"}
}

// componentOf returns the component that a group belongs to, if it is not a plain one.
func (k groupKind) componentOf(group resource.URN) (resource.URN, bool) {
	return namesakeParent(group, k.component)
}

// namesakeParent returns the parent of a resource that is named after it, if that parent is of the given type.
func namesakeParent(child resource.URN, parentType tokens.Type) (resource.URN, bool) {
	if !child.IsValid() {
		return "", false
	}
	ancestry, _ := strings.CutSuffix(string(child.QualifiedType()), resource.URNTypeDelimiter+string(child.Type()))
	parent := resource.NewURN(child.Stack(), child.Project(), "", tokens.Type(ancestry), child.Name())
	return parent, parent.Type() == parentType
}
