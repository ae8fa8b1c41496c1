package replace

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/naming"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// selfManaged holds the rules for plain Auto Scaling groups. AWS knows neither which
// cluster one is in, nor whether its creation failed, and this makes up for both.
type selfManaged struct{}

func selfManagedShape() Shape {
	return Shape{
		Name: "name", NamePrefix: "namePrefix",
		Min: "minSize", Desired: cloud.SelfManaged.Traits().SizeInput, Max: "maxSize", Sizes: []string{"minSize", "desiredCapacity", "maxSize"},
		Own:       []string{"adoptFrom", "clusterName", "drain", "kubeconfig", "rotation", "updateConfig"},
		replacing: naming.SelfManaged(),
		forced: []string{
			"availabilityZones", "launchConfiguration", "launchTemplate", "mixedInstancesPolicy", "placementGroup", "vpcZoneIdentifiers",
		},
		maxTags: lineage.MaxSelfManagedUserTags, sizeIsOptional: true, kindRules: selfManaged{},
	}
}

func (selfManaged) ID(_, name string) string { return name }

func (selfManaged) parseID(r Request, id string) (cluster, name string) {
	return r.assumedCluster(), id
}

func (selfManaged) arn(r Request, output string) string {
	return cloud.SelfManagedARN(output, r.assumedCluster())
}

func (selfManaged) InCluster(r Request, group property.Map) bool {
	tags := Tags(group)
	return !tags.Get(lineage.OwnerTag).IsNull() || !tags.Get(cloud.ClusterTag+r.Cluster().Name).IsNull()
}

func (selfManaged) checkReplacement(d decision) ([]string, error) { return nil, d.checkWaves() }

// word is the last part of a path, since a tag has no room for such long ones.
func (selfManaged) word(path string) string { return path[strings.LastIndex(path, ".")+1:] }

func (selfManaged) inputName(path string) string {
	name, _, _ := strings.Cut(path, ".")
	return name
}

func (selfManaged) inherited(decision) property.Map { return property.Map{} }

func (selfManaged) failure(cloud.Group) string { return "could not launch its instances in time" }

func (s selfManaged) failedInState(d decision) bool { return s.mayHaveFailed(d) }

// assumedCluster is the one that a self-managed group is taken to be in. A preview may know only the Drain's.
func (r Request) assumedCluster() string {
	return cmp.Or(r.Cluster().Name, r.Prior.GroupOfDrain().Cluster.Name)
}

// Relabelled reports whether a self-managed group gets another clusterName. User data decides
// where nodes join, so that is a correction, and no move.
func (r Request) Relabelled() bool {
	return r.Kind.Traits().JoinsUnwatched && r.Prior.HasGroup && r.Prior.HasDrain && r.assumedCluster() != r.Prior.GroupOfDrain().Cluster.Name
}

// mayHaveFailed is true of a group that we asked for, and that no Drain has found. It may have a
// Drain all the same: a run whose --target leaves a failed group out discards it, and yet gives it one.
func (selfManaged) mayHaveFailed(d decision) bool {
	drain := d.Prior.Drain
	failedUntagged := value.Plain(drain.Get("finished")) == false && value.Plain(drain.Get("tagged")) != true
	foundNothing := failedUntagged && d.Prior.tag(lineage.OwnerTag) != ""
	return d.Prior.HasGroup && !d.defersEdits() && (d.Prior.GroupOfDrain().Name != d.PriorGroup().Name || foundNothing)
}

// WithFailures returns the family, in which a self-managed group has failed if we asked for it,
// it has had no Drain, and it is short of its size. So has one that reached its size after the AWS provider gave up on it.
func (r Request) WithFailures() lineage.Family {
	family := slices.Clone(r.Family)
	for i, g := range family {
		hadDrain := g.Name == r.Prior.GroupOfDrain().Name || lineage.StageOf(g) != "" || lineage.WasTornDown(g)
		givenUp := g.Kind.Traits().JoinsUnwatched && r.Prior.creationFailed() && r.PriorGroup().Is(g)
		if (g.Short() || givenUp) && g.Tags[lineage.OwnerTag] == r.Owner && !hadDrain {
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

// reverts compares the template's version too, since to edit it is the usual roll. It can compare
// only the template, the subnets and the rotation, so it is false once any attempt or this edit has changed more.
func (selfManaged) reverts(d decision, original cloud.Group) bool {
	if d.unedited() {
		return lineage.BirthOf(*d.live).Revert
	}
	uncompared := func(path string) bool {
		return !value.Covers([]string{"launchTemplate", mixedTemplate, "vpcZoneIdentifiers"}, path)
	}
	if d.live == nil || d.live.Launching != original.Launching || slices.ContainsFunc(d.changed(d.replacingInputs()), uncompared) {
		return false
	}
	id, name, version := d.Template()
	sameTemplate := id != "" && id == original.TemplateID || name != "" && name == original.TemplateName
	sameVersion := version == original.TemplateVersion || d.TemplateRestored
	sameSubnets := value.ReflectedIn(d.Inputs.Get("vpcZoneIdentifiers"), value.Of(original.Subnets))
	asksForOriginal := sameTemplate && sameVersion && sameSubnets && d.hasRotationOf(original)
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
		return errors.New("drain.maxExtraNodes: waves count nodes, and the size of a group with weights or a desiredCapacityType does not. " +
			"Remove it for this roll")
	case !d.Inputs.Get("warmPool").IsNull(), slices.ContainsFunc(d.Family.Standing(), func(g cloud.Group) bool { return g.HasWarmPool }):
		return errWarmPool("warmPool")
	case retainsInstances(d.Inputs), retainsInstances(d.Prior.Group):
		return errors.New("drain.maxExtraNodes: under an instanceLifecyclePolicy that retains, an old instance may stay until someone ends it, " +
			"and its wave would wait for ever. Remove it, or remove the policy first")
	}
	for _, key := range []string{"minElbCapacity", "waitForElbCapacity"} {
		if value.Number(d.Inputs.Get(key)) > waves.Extra {
			return errors.New(key + ": the AWS provider would wait for more instances than drain.maxExtraNodes lets a group start with. " +
				"Remove it: the roll waits for healthy targets itself")
		}
	}
	return nil
}

func retainsInstances(group property.Map) bool {
	return value.Text(value.At(group, "instanceLifecyclePolicy.retentionTriggers.terminateHookAbandon")) == "retain"
}

func attachmentInputs() []string {
	return []string{"targetGroupArns", "loadBalancers", "trafficSources"}
}

// attachments lists the load balancers that a group's inputs or outputs name, of the inputs that the program sets.
func (r Request) attachments(group property.Map) (names []string) {
	for _, key := range attachmentInputs() {
		for _, item := range value.Items(group.Get(key)) {
			if name := cmp.Or(value.Text(item), value.Text(value.Object(item).Get("identifier"))); !r.Inputs.Get(key).IsNull() && name != "" {
				names = append(names, name)
			}
		}
	}
	return names
}
