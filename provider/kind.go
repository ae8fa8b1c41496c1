package provider

import (
	"reflect"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/schema"
)

const (
	componentType    = "eksroll:index:RollingNodeGroup"
	asgComponentType = "eksroll:index:RollingAutoScalingGroup"
	drainType        = "eksroll:index:Drain"
	claimType        = "eksroll:index:Claim"
	nodeGroupType    = "aws:eks/nodeGroup:NodeGroup"
	asgType          = "aws:autoscaling/group:Group"
)

// groupKind is one of the component types. It holds what Pulumi calls things. What its inputs mean, replace.Shape says.
type groupKind struct {
	cloud.Kind
	// component stands in for the plain resource, group.
	component, group tokens.Type
	// wrapper is the component of @pulumi/eks that has such a group as a child, under its own name.
	wrapper tokens.Type
	args    reflect.Type
	// required is one input that every such group has.
	required string

	// complete makes the component's outputs of the group's.
	complete func(c *component, group registered, outputs map[string]property.Value)
}

func kinds() []groupKind {
	return []groupKind{
		cloud.Managed: {
			Kind: cloud.Managed, component: componentType, group: nodeGroupType, wrapper: "eks:index:ManagedNodeGroup",
			args: reflect.TypeFor[schema.RollingNodeGroupArgs](), required: "clusterName",
			complete: (*component).completeManaged,
		},
		cloud.SelfManaged: {
			Kind: cloud.SelfManaged, component: asgComponentType, group: asgType, wrapper: "eks:index:NodeGroupV2",
			args: reflect.TypeFor[schema.RollingAutoScalingGroupArgs](), required: "maxSize",
			complete: (*component).completeSelfManaged,
		},
	}
}

// kindOf finds the kind that a type is the component or the plain resource of.
func kindOf(t tokens.Type) (groupKind, bool) {
	for _, k := range kinds() {
		if k.component == t || k.group == t {
			return k, true
		}
	}
	return groupKind{}, false
}

func (k groupKind) shape() replace.Shape { return replace.ShapeOf(k.Kind) }

// groupInputs names every input of the plain resource.
func (k groupKind) groupInputs() (keys []string) {
	for field := range k.args.Fields() {
		if key, _, _ := strings.Cut(field.Tag.Get("pulumi"), ","); !slices.Contains(k.shape().Own, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// componentOf returns the component that a group belongs to, if it is not a plain one.
func (k groupKind) componentOf(group resource.URN) (resource.URN, bool) {
	return namesakeOfType(group, k.component)
}

// namesakeOfType returns the parent of a resource that is named after it, if that parent is of the given type.
func namesakeOfType(child resource.URN, parentType tokens.Type) (resource.URN, bool) {
	if !child.IsValid() {
		return "", false
	}
	parent := namesakeParent(child)
	return parent, parent.Type() == parentType
}

// namesakeParent is the URN that a resource's parent has, if the two have one name.
func namesakeParent(child resource.URN) resource.URN {
	ancestry, _ := strings.CutSuffix(string(child.QualifiedType()), resource.URNTypeDelimiter+string(child.Type()))
	return resource.NewURN(child.Stack(), child.Project(), "", tokens.Type(ancestry), child.Name())
}
