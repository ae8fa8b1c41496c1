package replace

import (
	"cmp"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/advice"
	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// Request is all that Decide goes by.
type Request struct {
	Program
	Prior Prior
	Observed
	// Owner is the prior owner id, or a fresh one if there is none.
	Owner string
	// Postpones is true when the edits that need nodes are left to a later run.
	Postpones bool
}

// Program is what the program asks of one component, and how it is run.
type Program struct {
	Kind   cloud.Kind
	Name   string
	Inputs property.Map
	// GroupInputs names every input of the plain resource.
	GroupInputs []string
	// IgnoreChanges and ReplaceOnChanges are the component's resource options.
	IgnoreChanges, ReplaceOnChanges []string
	// KeepsGroups is true under protect or retainOnDelete.
	KeepsGroups bool
	// SizesAreOutputs is true when a size depends on another resource.
	SizesAreOutputs bool
	// TemplateIsOutput is true when launchTemplate does.
	TemplateIsOutput bool
	// SettingsAreOutputs is true when drain does.
	SettingsAreOutputs bool
	// ReadInputs sets these two.
	Settings            roll.Settings
	RollOnVersionChange bool
	// Skip is drain.skip, from the inputs or the environment.
	Preview, Skip bool
}

// Prior is what state held of the component when the run began.
type Prior struct {
	// Group, Drain and Claim are the children's outputs.
	Group, Drain, Claim property.Map
	HasGroup, HasDrain  bool
	// Adopting is true when the group is a plain resource so far.
	Adopting bool
	// Renamed is true when the children are in state under another component's URN.
	Renamed bool
}

// Observed is what the run has learnt from AWS so far.
type Observed struct {
	// Surveyed is false when AWS could not be asked, which only a preview or drain.skip allows.
	Surveyed bool
	Region   string
	Family   lineage.Family
	// Facts are read only if a Plan has NeedsFacts.
	Facts advice.Facts
	// PinnedVersion is the $Latest or $Default that Inputs has a number in place of.
	PinnedVersion string
	// TemplateRestored is true when the declared version of the launch template holds what the one that the roll began with does.
	TemplateRestored bool
	// Discarded are the failed attempts that this run has had deleted.
	Discarded lineage.Family
}

const rollOnVersionChange = "rollOnVersionChange"

// RollsOnMovingVersion reports whether a version such as $Latest has to be read, for rollOnVersionChange to tell a change.
func (p Program) RollsOnMovingVersion() bool {
	return p.RollOnVersionChange && p.hasMovingVersion()
}

// PinVersion puts a number in the place of such a version.
func (r *Request) PinVersion(number string) {
	moving := value.At(r.Inputs, "launchTemplate.version")
	r.PinnedVersion = value.Text(moving)
	r.Inputs = r.Inputs.Set("launchTemplate", value.With(r.Inputs.Get("launchTemplate"), "version", property.WithGoValue(moving, number)))
}

func (p Program) hasMovingVersion() bool {
	return strings.HasPrefix(value.Text(value.At(p.Inputs, "launchTemplate.version")), "$")
}

func (p Program) ignores(path string) bool { return value.Covers(p.IgnoreChanges, path) }

// sizes returns them as declared.
func (p Program) sizes() (least, desired, most property.Value) {
	shape := p.Shape()
	return value.At(p.Inputs, shape.Min), value.At(p.Inputs, shape.Desired), value.At(p.Inputs, shape.Max)
}

// Exists reports whether state has a group or a Drain.
func (p Prior) Exists() bool { return p.HasGroup || p.HasDrain }

// Owner is empty until the component has asked for a group of its own.
func (p Prior) Owner() string {
	if p.Adopting {
		return "" // a tag from an earlier life may still be in use by another component
	}
	return cmp.Or(value.Text(p.Drain.Get("owner")), p.tag(lineage.OwnerTag), value.Text(p.Claim.Get("owner")))
}

// creationFailed goes by the ARN. The AWS provider fails before it reads the group back, so state then has only the inputs and the id.
func (p Prior) creationFailed() bool { return p.HasGroup && p.Group.Get("arn").IsNull() }

func (p Prior) tag(key string) string { return value.Text(Tags(p.Group).Get(key)) }

// GroupOfDrain names the group that the Drain in state belongs to.
func (p Prior) GroupOfDrain() lineage.Member {
	member, _ := lineage.MemberOf(value.Text(p.Drain.Get("groupArn")))
	return member
}

// PriorGroup names the group in state. One whose creation failed may have only an id.
func (r Request) PriorGroup() lineage.Member {
	group := r.Prior.Group
	if member, ok := lineage.MemberOf(r.ARNOf(group)); ok {
		return member
	}
	id := r.Shape().ID(value.Text(group.Get("clusterName")), value.Text(group.Get(r.Shape().Name)))
	return lineage.Member{GroupRef: r.ParseGroupID(cmp.Or(value.Text(group.Get("id")), id), cmp.Or(value.Text(group.Get("region")), r.Region))}
}

// ARNOf is what a roll knows a group by, given its outputs. It is "" for one that has no ARN.
func (r Request) ARNOf(group property.Map) string {
	return r.Shape().arn(r, value.Text(group.Get("arn")))
}

// ParseGroupID reads the AWS provider's id for a group. It is zero for an empty id.
func (r Request) ParseGroupID(id, region string) cloud.GroupRef {
	cluster, name := r.Shape().parseID(r, id)
	if name == "" {
		return cloud.GroupRef{}
	}
	return cloud.GroupRef{Cluster: cloud.ClusterRef{Region: region, Name: cluster}, Name: name, Kind: r.Kind}
}

// Live returns the group that state names, as AWS has it now, or nil.
func (r Request) Live() *cloud.Group {
	if live, ok := r.Family.Find(r.PriorGroup()); ok {
		return &live
	}
	return nil
}

// Cluster is where the program puts the group.
func (r Request) Cluster() cloud.ClusterRef {
	return cloud.ClusterRef{Region: r.Region, Name: value.Text(r.Inputs.Get("clusterName"))}
}

// decision is a Request with its live group looked up.
type decision struct {
	Request
	live *cloud.Group
	// reasons predicts why the group will be replaced. Nearly every other answer depends on it.
	reasons func() []string
}

func (r Request) decision() decision {
	d := decision{Request: r, live: r.Live()}
	d.reasons = sync.OnceValue(func() []string { return d.findReasons() })
	return d
}

// defersEdits reports whether this run only takes the group over, from the plain
// resource, from another name or from another clusterName, and leaves any edit to the next.
func (d decision) defersEdits() bool {
	return d.Prior.HasGroup && (d.Prior.Owner() == "" || d.Prior.Renamed || d.Relabelled())
}
