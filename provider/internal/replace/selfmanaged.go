package replace

import (
	"cmp"
	"errors"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// AWS knows neither which cluster a self-managed group is in, nor whether its creation failed.
// This file makes up for both.

// assumedCluster is the one that a self-managed group is taken to be in. A preview may know only the Drain's.
func (r Request) assumedCluster() string {
	return cmp.Or(r.Cluster().Name, r.Prior.GroupOfDrain().Cluster.Name)
}

// Relabelled reports whether a self-managed group gets another clusterName. User data decides
// where nodes join, so that is a correction, and no move.
func (r Request) Relabelled() bool {
	return !r.managed() && r.Prior.HasGroup && r.Prior.HasDrain && r.assumedCluster() != r.Prior.GroupOfDrain().Cluster.Name
}

// neverArrived reports whether the self-managed group in state is one that we asked for, and that has had no Drain.
func (d decision) neverArrived() bool {
	return !d.managed() && d.Prior.HasGroup && !d.defersEdits() && d.Prior.GroupOfDrain().Name != d.PriorGroup().Name
}

// drainCameTooLate reports whether the Drain in state never found the self-managed group that we asked for.
// A run whose --target leaves a failed group out discards it, and yet gives it a Drain.
func (d decision) drainCameTooLate() bool {
	unfinished, found := value.Plain(d.Prior.Drain.Get("finished")) == false, value.Plain(d.Prior.Drain.Get("tagged")) == true
	return !d.managed() && d.Prior.tag(lineage.OwnerTag) != "" && !d.defersEdits() && unfinished && !found
}

// WithFailures returns the family, in which a self-managed group has failed if we asked for it,
// it has had no Drain, and it is short of its size.
func (r Request) WithFailures() lineage.Family {
	family := slices.Clone(r.Family)
	for i, g := range family {
		hadDrain := g.Name == r.Prior.GroupOfDrain().Name || g.Tags[lineage.StageTag] != "" || lineage.WasTornDown(g)
		if g.Short() && g.Tags[lineage.OwnerTag] == r.Owner && !hadDrain {
			family[i] = g.GivenUp()
		}
	}
	return family
}

// Template is the launch template that the program names, by itself or in a mixed instances policy.
func (p Program) Template() (id, name, version string) {
	field := func(plain, inPolicy string) string {
		return cmp.Or(value.Text(value.At(p.Inputs, "launchTemplate."+plain)), value.Text(value.At(p.Inputs, mixedTemplate+"."+inPolicy)))
	}
	return field("id", "launchTemplateId"), field("name", "launchTemplateName"), field("version", "version")
}

const mixedTemplate = "mixedInstancesPolicy.launchTemplate.launchTemplateSpecification"

// revertingSelfManaged compares the template's version too, since to edit it is the usual roll. It can compare
// only the template, the subnets and the rotation, so it is false once any attempt or this edit has changed more.
func (d decision) revertingSelfManaged(original cloud.Group) bool {
	if d.unedited() {
		return lineage.IsRevert(*d.live)
	}
	uncompared := func(path string) bool {
		return !value.Covers([]string{"launchTemplate", mixedTemplate, "vpcZoneIdentifiers"}, path)
	}
	if d.live == nil || d.live.Launching != original.Launching || slices.ContainsFunc(d.changed(d.replacingInputs()), uncompared) {
		return false
	}
	id, name, version := d.Template()
	asksForOriginal := (id != "" && id == original.TemplateID || name != "" && name == original.TemplateName) &&
		(version == original.TemplateVersion || d.TemplateRestored) &&
		value.ReflectedIn(d.Inputs.Get("vpcZoneIdentifiers"), value.Of(original.Subnets)) && d.hasRotationOf(original)
	return asksForOriginal && slices.ContainsFunc(d.Family.Standing(), func(g cloud.Group) bool {
		return !value.Same(property.New(asInputs(g)), property.New(asInputs(original))) || !d.hasRotationOf(g)
	})
}

// weighted reports whether the sizes of the new group, or of an old one, count something other than instances.
func (d decision) weighted() bool {
	hasWeight := func(override property.Value) bool {
		weight := value.Text(value.Object(override).Get("weightedCapacity"))
		return weight != "" && weight != "1"
	}
	return cmp.Or(value.Text(d.Inputs.Get("desiredCapacityType")), "units") != "units" ||
		slices.ContainsFunc(value.Items(value.At(d.Inputs, "mixedInstancesPolicy.launchTemplate.overrides")), hasWeight) ||
		slices.ContainsFunc(d.Family.Standing(), func(g cloud.Group) bool { return g.Weighted })
}

func (d decision) checkWaves() error {
	waves := d.wavesAtBirth()
	switch {
	case waves == nil:
		return nil
	case d.weighted():
		return errors.New("drain.maxExtraNodes: waves count nodes, and the size of a group with weights or a desiredCapacityType does not. Remove it for this roll")
	case !d.Inputs.Get("warmPool").IsNull(), slices.ContainsFunc(d.Family.Standing(), func(g cloud.Group) bool { return g.HasWarmPool }):
		return errors.New("drain.maxExtraNodes: a warm pool launches instances of its own as its group shrinks, so no such limit can hold. Remove it, or remove warmPool first")
	}
	for _, key := range []string{"minElbCapacity", "waitForElbCapacity"} {
		if value.Number(d.Inputs.Get(key)) > waves.Extra {
			return errors.New(key + ": the AWS provider would wait for more instances than drain.maxExtraNodes lets a group start with. " +
				"Remove it: the roll waits for healthy targets itself")
		}
	}
	return nil
}
