// Package naming names the generations of a node group.
package naming

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// Input is an input of a group that cannot be changed on its running nodes.
type Input struct {
	// Path is the Pulumi property path.
	Path string
	// Set is true for a list whose order does not matter.
	Set bool
	// Sticky is true when leaving the input out keeps its old value.
	Sticky bool
	// Objects is true for a list of objects, in which AWS fills in the fields that a program leaves out.
	Objects bool
}

// Replacing lists the inputs for which the AWS provider replaces a managed group.
func Replacing() []Input {
	return []Input{
		{Path: "amiType", Sticky: true},
		{Path: "capacityType", Sticky: true},
		{Path: "clusterName"},
		{Path: "diskSize", Sticky: true},
		{Path: "instanceTypes", Sticky: true},
		{Path: "launchTemplate.id", Sticky: true},
		{Path: "launchTemplate.name", Sticky: true},
		{Path: "nodeRoleArn"},
		{Path: "region", Sticky: true},
		{Path: "remoteAccess.ec2SshKey"},
		{Path: "remoteAccess.sourceSecurityGroupIds", Set: true},
		{Path: "subnetIds", Set: true},
	}
}

// Versions lists the inputs that replace a group only under rollOnVersionChange.
func Versions() []Input {
	return []Input{
		{Path: "launchTemplate.version", Sticky: true},
		{Path: "releaseVersion", Sticky: true},
		{Path: "version", Sticky: true},
	}
}

// SelfManaged lists the inputs of aws.autoscaling.Group that need new nodes.
func SelfManaged() []Input {
	const template, distribution = "mixedInstancesPolicy.launchTemplate.", "mixedInstancesPolicy.instancesDistribution."
	return []Input{
		{Path: "availabilityZones", Set: true, Sticky: true},
		{Path: "initialLifecycleHooks", Set: true, Objects: true},
		{Path: "launchConfiguration"},
		{Path: "launchTemplate.id", Sticky: true},
		{Path: "launchTemplate.name", Sticky: true},
		{Path: "launchTemplate.version"},
		{Path: distribution + "onDemandAllocationStrategy", Sticky: true},
		{Path: distribution + "onDemandBaseCapacity", Sticky: true},
		{Path: distribution + "onDemandPercentageAboveBaseCapacity", Sticky: true},
		{Path: distribution + "spotAllocationStrategy", Sticky: true},
		{Path: distribution + "spotInstancePools", Sticky: true},
		{Path: distribution + "spotMaxPrice"},
		{Path: template + "launchTemplateSpecification.launchTemplateId", Sticky: true},
		{Path: template + "launchTemplateSpecification.launchTemplateName", Sticky: true},
		{Path: template + "launchTemplateSpecification.version"},
		{Path: template + "overrides", Objects: true},
		{Path: "placementGroup"},
		{Path: "region", Sticky: true},
		{Path: "vpcZoneIdentifiers", Set: true, Sticky: true},
	}
}

// Canonical spells a value so that two are equal exactly when the AWS provider
// sees no change. A value that is absent or empty is "".
func (in Input) Canonical(value any) string {
	if list, ok := value.([]any); ok {
		items := make([]string, len(list))
		for i, item := range list {
			items[i] = Input{}.Canonical(item)
		}
		if in.Set {
			slices.Sort(items)
			items = slices.Compact(items)
		}
		return strings.Join(items, ",")
	}
	if value == nil || value == "" {
		return ""
	}
	text, _ := json.Marshal(value) // strings and numbers always marshal
	return string(text)
}

// Hash is eight hex digits for a set of canonical values, by path. Empty values
// do not count, so an input added in a later release leaves hashes alone.
func Hash(values map[string]string) string {
	present := map[string]string{}
	for path, value := range values {
		if value != "" {
			present[path] = value
		}
	}
	text, _ := json.Marshal(present) // sorted by key
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:4])
}

// EKS allows 63 characters. The AWS provider appends 26, and the hash takes 10.
const maxStem = 27

// A longer stem keeps its end too, which is often all that tells it from its siblings.
const keptEnd = 8

var notAllowed = regexp.MustCompile(`[^0-9A-Za-z_-]+`)

// Prefix is the name prefix for the AWS provider: "<stem>-<hash>-".
// It is valid for EKS whatever the stem holds.
func Prefix(stem, hash string) string {
	stem = strings.TrimLeft(notAllowed.ReplaceAllString(stem, "-"), "_-")
	stem = strings.TrimSuffix(stem, "-")
	if len(stem) > maxStem {
		stem = stem[:maxStem-keptEnd] + stem[len(stem)-keptEnd:]
	}
	if stem == "" {
		stem = "nodes"
	}
	return stem + "-" + hash + "-"
}
