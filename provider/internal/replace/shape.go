package replace

import (
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/naming"
)

// Shape says where a kind of group has what. All but Own are property paths of the plain resource.
type Shape struct {
	Name, NamePrefix  string
	Min, Desired, Max string
	// Sizes are the inputs that hold those three.
	Sizes   []string
	Subnets string
	// Own names the component's inputs that the plain resource does not have.
	Own []string

	// replacing need new nodes, and versions do under rollOnVersionChange.
	replacing, versions []naming.Input
	// forced take in those of replacing that the AWS provider would change in place.
	forced []string
	// tags returns that input with the lineage's tags in it, and the paths that are to apply only at a birth.
	tags    func(decision) (tags property.Value, atBirth []string)
	maxTags int
}

// ShapeOf describes a kind of group.
func ShapeOf(kind cloud.Kind) Shape {
	if kind == cloud.SelfManaged {
		return Shape{
			Name: "name", NamePrefix: "namePrefix", Subnets: "vpcZoneIdentifiers",
			Min: "minSize", Desired: "desiredCapacity", Max: "maxSize", Sizes: []string{"minSize", "desiredCapacity", "maxSize"},
			Own:       []string{"adoptFrom", "clusterName", "drain", "kubeconfig", "rotation", "updateConfig"},
			replacing: naming.SelfManaged(),
			forced:    []string{"availabilityZones", "launchConfiguration", "launchTemplate", "mixedInstancesPolicy", "placementGroup", "vpcZoneIdentifiers"},
			tags:      decision.tagList, maxTags: lineage.MaxSelfManagedUserTags,
		}
	}
	return Shape{
		Name: "nodeGroupName", NamePrefix: "nodeGroupNamePrefix", Subnets: "subnetIds",
		Min: "scalingConfig.minSize", Desired: "scalingConfig.desiredSize", Max: "scalingConfig.maxSize", Sizes: []string{"scalingConfig"},
		Own:       []string{"adoptFrom", "autoScalingGroupTags", "drain", "kubeconfig", rollOnVersionChange, "rotation"},
		replacing: naming.Replacing(), versions: naming.Versions(),
		tags: decision.tagMap, maxTags: lineage.MaxUserTags,
	}
}

// Shape is that of the program's kind of group.
func (p Program) Shape() Shape { return ShapeOf(p.Kind) }

func (p Program) managed() bool { return p.Kind == cloud.Managed }

// word stands for an input in lineage.DeclaredTag, which has no room for a self-managed group's long paths.
func (p Program) word(path string) string {
	if p.managed() {
		return path
	}
	return path[strings.LastIndex(path, ".")+1:]
}
