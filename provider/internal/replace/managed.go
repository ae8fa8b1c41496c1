package replace

import (
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/naming"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// managed holds the rules for EKS's own node groups.
type managed struct{}

func managedShape() Shape {
	return Shape{
		Name: "nodeGroupName", NamePrefix: "nodeGroupNamePrefix",
		Min: "scalingConfig.minSize", Desired: cloud.Managed.Traits().SizeInput, Max: "scalingConfig.maxSize", Sizes: []string{"scalingConfig"},
		Own:       []string{"adoptFrom", "autoScalingGroupTags", "drain", "kubeconfig", rollOnVersionChange, "rotation"},
		replacing: naming.Replacing(), versions: naming.Versions(),
		maxTags: lineage.MaxUserTags, advised: true, leastMax: 1, hasTagsAll: true, kindRules: managed{},
	}
}

func (managed) ID(cluster, name string) string { return cluster + ":" + name }

func (managed) parseID(_ Request, id string) (cluster, name string) {
	cluster, name, _ = strings.Cut(id, ":")
	return cluster, name
}

func (managed) arn(_ Request, output string) string { return output }

// InCluster takes a cluster that is not known yet for any.
func (managed) InCluster(r Request, group property.Map) bool {
	member, _ := lineage.MemberOf(value.Text(group.Get("arn")))
	otherRegion := r.Region != "" && member.Name != "" && member.Cluster.Region != r.Region
	return !otherRegion && (r.Inputs.Get("clusterName").IsComputed() || value.Text(group.Get("clusterName")) == r.Cluster().Name)
}

func (managed) checkReplacement(d decision) ([]string, error) {
	hasPool := func(group property.Map) bool {
		pool := group.Get("warmPoolConfig")
		return !pool.IsNull() && value.Plain(value.Object(pool).Get("enabled")) != false && value.Object(pool).Len() > 0
	}
	if d.wavesAtBirth() != nil && (hasPool(d.Inputs) || hasPool(d.Prior.Group)) {
		return nil, errWarmPool("warmPoolConfig")
	}
	return d.inheritanceWarnings(), nil
}

func (managed) word(path string) string      { return path }
func (managed) inputName(path string) string { return path }

// failedInState takes in the statuses that a refresh may have read while a failed group was being discarded.
func (managed) failedInState(d decision) bool {
	status := value.Text(d.Prior.Group.Get("status"))
	return d.Prior.creationFailed() || slices.Contains([]string{"CREATE_FAILED", "DELETING", "DELETE_FAILED"}, status)
}
func (managed) mayHaveFailed(d decision) bool { return d.live == nil }
func (managed) failure(g cloud.Group) string  { return "is " + string(g.Status) }
