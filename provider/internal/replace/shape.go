package replace

import (
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/input"
	"github.com/eksroll/pulumi-eksroll/provider/internal/naming"
)

// Shape is all that differs between the kinds of group, in a program and in state. All its paths but Own are the plain resource's.
type Shape struct {
	Name, NamePrefix  string
	Min, Desired, Max string
	// Sizes are the inputs that hold those three.
	Sizes []string
	// Own names the component's inputs that the plain resource does not have.
	Own []string

	// replacing need new nodes, and versions do under rollOnVersionChange.
	replacing, versions []naming.Input
	// forced take in those of replacing that the AWS provider would change in place.
	forced  []string
	maxTags int
	// advised is true when package advice has rules for the kind.
	advised bool
	// sizeIsOptional is true when a program may leave Desired out.
	sizeIsOptional bool
	// leastMax is the lowest Max that AWS takes.
	leastMax int
	// hasTagsAll is true when the AWS provider writes tags by its own tagsAll, which adds the defaultTags to the input.
	hasTagsAll bool

	kindRules
}

// kindRules are the decisions that each kind of group makes in its own way.
type kindRules interface {
	// ID is the AWS provider's id for a group, which parseID reads.
	ID(cluster, name string) string
	parseID(r Request, id string) (cluster, name string)
	// arn is what a roll knows a group by, given the ARN in its outputs.
	arn(r Request, output string) string
	// InCluster reports whether a group in state may be in the program's cluster, given its outputs.
	InCluster(r Request, group property.Map) bool

	checkInputs(*input.Reader)
	checkReplacement(decision) (warnings []string, err error)
	// word stands for an input in a lineage.Birth, and inputName in a message.
	word(path string) string
	inputName(path string) string

	// tags returns that input with the lineage's tags in it, and the paths that are to apply only at a birth.
	tags(decision) (tags property.Value, atBirth []string)
	editsTags(decision) bool
	inherited(decision) property.Map
	reverts(d decision, original cloud.Group) bool
	// harmfulEdit names an input whose edit the AWS provider would make in place.
	// harm completes a sentence on how that ends nodes or evicts pods.
	harmfulEdit(decision) (input, harm string)
	// versionChange says which Kubernetes version and release a roll goes from, and to.
	versionChange(decision) string
	nodeTemplate(Request, Replacement) *drain.NodeTemplate

	// failedInState reports whether state alone shows that its group's creation failed, and mayHaveFailed whether AWS cannot rule that out.
	failedInState(decision) bool
	mayHaveFailed(decision) bool
	// failure completes a sentence on a group that has failed.
	failure(cloud.Group) string
}

// ShapeOf describes a kind of group.
func ShapeOf(kind cloud.Kind) Shape {
	return [...]func() Shape{cloud.Managed: managedShape, cloud.SelfManaged: selfManagedShape}[kind]()
}

// Shape is that of the program's kind of group.
func (p Program) Shape() Shape { return ShapeOf(p.Kind) }
