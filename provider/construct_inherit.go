package provider

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/naming"
)

// For an input that the program leaves out, EKS gives a new group today's default, which
// need not be what the old group runs. So a replacement inherits the AMI type, and a
// revert inherits the release and the rest as well.

const customAMI = "CUSTOM"

// inherited holds the inputs that the program leaves out and a new group may take from
// the original one. A null value leaves the choice to EKS.
func (c *component) inherited() property.Map {
	inputs := map[string]any{"amiType": c.keptAMIType()}
	if original, ok := c.rollingFrom(); ok {
		if !c.reverting(original) {
			original = cloud.Group{}
		}
		inputs["capacityType"], inputs["releaseVersion"] = original.CapacityType, c.keptRelease(original)
		if text(at(c.inputs, "launchTemplate.version")) != original.TemplateVersion {
			original.InstanceTypes = nil // this version may name a type of its own
		}
		inputs["instanceTypes"], inputs["diskSize"] = original.InstanceTypes, original.DiskSize
	}
	inherited := map[string]property.Value{}
	for key, value := range valueOf(inputs).AsMap().All {
		if plain(value) == "" || plain(value) == 0.0 {
			value = property.Value{}
		}
		if c.inputs.Get(key).IsNull() {
			inherited[key] = value
		}
	}
	return property.NewMap(inherited)
}

// keptAMIType is the type that an unset amiType stands for, or "" if EKS is to choose.
func (c *component) keptAMIType() string {
	running := text(c.past.group.Get("amiType"))
	if original, ok := c.family.Original(); ok {
		running = original.AMIType
	} else if c.live != nil {
		return "" // no attempt has ever run
	}
	if !c.inputs.Get("amiType").IsNull() || running == customAMI || c.templateSetsImage() {
		return ""
	}
	return running
}

// keptRelease is a group's release, if EKS would still start a new group on it.
func (c *component) keptRelease(g cloud.Group) string {
	if g.AMIType == customAMI || c.templateSetsImage() || g.Version != c.newVersion() {
		return ""
	}
	return g.ReleaseVersion
}

// newVersion is the Kubernetes version of a group made now, as near as it is known.
func (c *component) newVersion() string {
	version := cmp.Or(text(c.inputs.Get("version")), c.facts.ClusterVersion)
	if version == "" && c.live != nil {
		return c.live.Version
	}
	return version
}

func (c *component) templateSetsImage() bool {
	return c.facts.Template != nil && c.facts.Template.ImageID != ""
}

// rollingFrom returns the group that the roll under way began with.
func (c *component) rollingFrom() (cloud.Group, bool) {
	original, ok := c.family.Original()
	return original, ok && (c.live == nil || c.live.ARN != original.ARN)
}

// reverting reports whether the program asks for the original group again.
func (c *component) reverting(original cloud.Group) bool {
	if c.retrying() && c.live.ReleaseVersion != original.ReleaseVersion {
		return false // the last attempt was no revert, and nothing has changed since
	}
	// The template's version is left out: to undo an edit of a template makes yet another version.
	ran := valueOf(map[string]any{
		"amiType": original.AMIType, "capacityType": original.CapacityType, "clusterName": original.Cluster.Name,
		"diskSize": original.DiskSize, "instanceTypes": original.InstanceTypes, "nodeRoleArn": original.NodeRole, "subnetIds": original.Subnets,
		"launchTemplate": map[string]string{"id": original.TemplateID, "name": original.TemplateName},
	}).AsMap()
	differs := func(input naming.Input) bool { return !at(ran, input.Path).IsNull() && c.differs(input, ran) }
	return !slices.ContainsFunc(naming.Replacing(), differs) &&
		c.inputs.Get("launchTemplate").IsNull() == (original.TemplateID == "") &&
		!c.rotationHash().IsComputed() && text(c.rotationHash()) == original.Tags[lineage.RotationTag]
}

// retrying reports whether the program still asks for the group that state names.
func (c *component) retrying() bool {
	takenBack := func(input naming.Input) bool { return c.takenBack(input.Path) }
	return c.live != nil && !c.rotated() && len(c.changed(c.replacingInputs())) == 0 && !slices.ContainsFunc(c.replacingInputs(), takenBack)
}

// warnOfInheritance says where a new group may not get the image that ran.
func (c *component) warnOfInheritance(ctx context.Context) {
	if kept := c.keptAMIType(); kept != "" && c.facts.Template == nil && len(c.changed(templateInputs)) > 0 {
		c.warn(ctx, fmt.Sprintf("amiType: it is unset, so the new group keeps %s. If the launch template sets imageId, set amiType to %s", kept, customAMI))
	}
	original, ok := c.rollingFrom()
	if ok && c.reverting(original) && original.AMIType != customAMI && c.inputs.Get("releaseVersion").IsNull() && c.keptRelease(original) == "" {
		c.warn(ctx, fmt.Sprintf("releaseVersion: %s runs %s, but a new group must run Kubernetes %s, so this revert gets the latest release",
			original.Name, original.ReleaseVersion, cmp.Or(c.newVersion(), "as its cluster does")))
	}
}

var templateInputs = []naming.Input{
	{Path: "launchTemplate.id", Sticky: true}, {Path: "launchTemplate.name", Sticky: true}, {Path: "launchTemplate.version", Sticky: true},
}
