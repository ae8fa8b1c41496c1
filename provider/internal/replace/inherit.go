package replace

import (
	"cmp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/naming"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// For an input that the program leaves out, EKS gives a new group today's default, which
// need not be what the old group runs. So a replacement inherits the AMI type, and a
// revert inherits the release and the rest as well.

const customAMI = "CUSTOM"

// inherited holds the inputs that the program leaves out and a new group may take from
// the original one. A null value leaves the choice to EKS.
func (managed) inherited(d decision) property.Map {
	inputs := map[string]any{"amiType": d.keptAMIType()}
	if original, ok := d.rollingFrom(); ok {
		if !d.reverting(original) {
			original = cloud.Group{}
		}
		inputs["capacityType"], inputs["releaseVersion"] = original.CapacityType, d.keptRelease(original)
		if value.Text(value.At(d.Inputs, "launchTemplate.version")) != original.TemplateVersion {
			original.InstanceTypes = nil // this version may name a type of its own
		}
		inputs["instanceTypes"], inputs["diskSize"] = original.InstanceTypes, original.DiskSize
	}
	inherited := map[string]property.Value{}
	for key, v := range value.Of(inputs).AsMap().All {
		if value.Plain(v) == "" || value.Plain(v) == 0.0 {
			v = property.Value{}
		}
		if d.Inputs.Get(key).IsNull() {
			inherited[key] = v
		}
	}
	return property.NewMap(inherited)
}

// keptAMIType is the type that an unset amiType stands for, or "" if EKS is to choose.
func (d decision) keptAMIType() string {
	running := value.Text(d.Prior.Group.Get("amiType"))
	if original, ok := d.Family.Original(); ok {
		running = original.AMIType
	} else if d.live != nil {
		return "" // no attempt has ever run
	}
	if !d.Inputs.Get("amiType").IsNull() || running == customAMI || d.templateSetsImage() {
		return ""
	}
	return running
}

// keptRelease is a group's release, if EKS would still start a new group on it.
func (d decision) keptRelease(g cloud.Group) string {
	if g.AMIType == customAMI || d.templateSetsImage() || g.Version != d.newVersion() {
		return ""
	}
	return g.ReleaseVersion
}

// newVersion is the Kubernetes version of a group made now, as near as it is known.
func (d decision) newVersion() string {
	version := cmp.Or(value.Text(d.Inputs.Get("version")), d.Facts.ClusterVersion)
	if version == "" && d.live != nil {
		return d.live.Version
	}
	return version
}

func (d decision) templateSetsImage() bool {
	return d.Facts.Template != nil && d.Facts.Template.ImageID != ""
}

// rollingFrom returns the group that the roll under way began with.
func (d decision) rollingFrom() (cloud.Group, bool) {
	original, ok := d.Family.Original()
	return original, ok && (d.live == nil || d.live.ARN != original.ARN)
}

// reverting reports whether the program asks for the original group again.
func (d decision) reverting(original cloud.Group) bool { return d.Shape().reverts(d, original) }

func (managed) reverts(d decision, original cloud.Group) bool {
	if d.unedited() && d.live.ReleaseVersion != original.ReleaseVersion {
		return false // the last attempt was no revert, and nothing has changed since
	}
	// The template's version is left out: to undo an edit of a template makes yet another version.
	ran := asInputs(original)
	differs := func(input naming.Input) bool { return !value.At(ran, input.Path).IsNull() && d.differs(input, ran) }
	return !slices.ContainsFunc(naming.Replacing(), differs) &&
		d.Inputs.Get("launchTemplate").IsNull() == (original.TemplateID == "") && d.hasRotationOf(original)
}

// undoesEdit reports whether a revert goes back to the very image that ran. One that asks
// for a third release or template is a new attempt, and has to pass the gates like any other.
func (d decision) undoesEdit() bool {
	original, _ := d.rollingFrom()
	switch d.action(d.reasons()) {
	case Retry:
		return d.unedited() && lineage.BirthOf(*d.live).Revert
	case Revert:
		return !slices.ContainsFunc(d.Shape().versions, func(input naming.Input) bool {
			return d.differs(input, asInputs(original)) && (input.Path != "launchTemplate.version" || !d.TemplateRestored)
		})
	}
	return false
}

func (d decision) hasRotationOf(g cloud.Group) bool {
	return !d.rotationHash().IsComputed() && value.Text(d.rotationHash()) == g.Tags[lineage.RotationTag]
}

// asInputs spells what a group runs as a program would.
func asInputs(g cloud.Group) property.Map {
	return value.Of(map[string]any{
		"amiType": g.AMIType, "capacityType": g.CapacityType, "clusterName": g.Cluster.Name,
		"releaseVersion": g.ReleaseVersion, "version": g.Version,
		"diskSize": g.DiskSize, "instanceTypes": g.InstanceTypes, "nodeRoleArn": g.NodeRole, g.Kind.Traits().SubnetsInput: g.Subnets,
		"launchTemplate": map[string]string{"id": g.TemplateID, "name": g.TemplateName, "version": g.TemplateVersion},
	}).AsMap()
}
