package lab

import (
	"maps"
	"strings"

	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

// Resource types.
const (
	PlainType      = "aws:eks:NodeGroup"
	RollingType    = "eksroll:index:RollingNodeGroup"
	PlainASGType   = "aws:autoscaling:Group"
	RollingASGType = "eksroll:index:RollingAutoScalingGroup"
	TagType        = "aws:autoscaling:Tag"
	ScheduleType   = "aws:autoscaling:Schedule"
)

// The amiTypes of the usual migration.
const (
	AL2    = "AL2_x86_64"
	AL2023 = "AL2023_x86_64_STANDARD"
)

// Map is a YAML mapping.
type Map = map[string]any

// A Resource is one entry of a YAML program. Its methods return changed copies.
type Resource struct {
	Type       string `json:"type"`
	Name       string `json:"name,omitempty"`
	Properties Map    `json:"properties,omitempty"`
	Options    Map    `json:"options,omitempty"`
}

// NodeGroup is an auto-named aws.eks.NodeGroup of three AL2 m5.large nodes, one in each of three zones.
func (c *Cluster) NodeGroup() Resource {
	return Resource{Type: PlainType, Properties: Map{
		"clusterName":   c.Name,
		"nodeRoleArn":   "arn:aws:iam::" + awssim.Account + ":role/node",
		"subnetIds":     []string{"subnet-a", "subnet-b", "subnet-c"},
		"amiType":       AL2,
		"instanceTypes": []string{"m5.large"},
		"scalingConfig": Map{"minSize": 0, "desiredSize": 3, "maxSize": 450},
	}}
}

// RollingNodeGroup is the same group as the product's component.
func (c *Cluster) RollingNodeGroup() Resource { return c.NodeGroup().As(RollingType) }

// LaunchTemplate is the id of the cluster's own launch template. Its versions, 1 to 3, are m5.large with an image each.
func (c *Cluster) LaunchTemplate() string {
	if c.template == "" {
		version := func(image string) awssim.TemplateVersion {
			return awssim.TemplateVersion{ImageID: image, InstanceType: "m5.large"}
		}
		c.template = c.aws.AddLaunchTemplate(c.Name+"-nodes", version("ami-1"), version("ami-2"), version("ami-3"))
	}
	return c.template
}

// AutoScalingGroup is an auto-named aws.autoscaling.Group of three nodes, one in each of three zones,
// on version 1 of LaunchTemplate.
func (c *Cluster) AutoScalingGroup() Resource {
	return Resource{Type: PlainASGType, Properties: Map{
		"minSize": 0, "desiredCapacity": 3, "maxSize": 20,
		"vpcZoneIdentifiers": []string{"subnet-a", "subnet-b", "subnet-c"},
		"launchTemplate":     Map{"id": c.LaunchTemplate(), "version": "1"},
		"tags":               []Map{{"key": "kubernetes.io/cluster/" + c.Name, "value": "owned", "propagateAtLaunch": true}},
	}}
}

// RollingAutoScalingGroup is the same group as the product's component.
func (c *Cluster) RollingAutoScalingGroup() Resource {
	return c.AutoScalingGroup().As(RollingASGType).With("clusterName", c.Name)
}

// ASGOf is the expression for the name of the Auto Scaling group behind a node group of the program.
func ASGOf(nodeGroup string) string {
	return "${" + nodeGroup + ".resources[0].autoscalingGroups[0].name}"
}

// ASGTag is an aws.autoscaling.Tag on the named Auto Scaling group.
func ASGTag(asg, key, value string) Resource {
	return Resource{Type: TagType, Properties: Map{
		"autoscalingGroupName": asg, "tag": Map{"key": key, "value": value, "propagateAtLaunch": true},
	}}
}

// ASGAttachment is an aws.autoscaling.Attachment of a target group to the named Auto Scaling group.
func ASGAttachment(asg, targetGroup string) Resource {
	return Resource{Type: "aws:autoscaling:Attachment", Properties: Map{"autoscalingGroupName": asg, "lbTargetGroupArn": targetGroup}}
}

// ASGSchedule is an aws.autoscaling.Schedule that empties the named Auto Scaling group each night.
func ASGSchedule(asg, name string) Resource {
	return Resource{Type: ScheduleType, Properties: Map{
		"autoscalingGroupName": asg, "scheduledActionName": name,
		"recurrence": "0 20 * * *", "minSize": 0, "maxSize": -1, "desiredCapacity": 0,
	}}
}

// As changes the type.
func (r Resource) As(typ string) Resource {
	r.Type = typ
	return r
}

// With sets the property at a dotted path such as "drain.force". A nil value removes it.
func (r Resource) With(path string, value any) Resource {
	r.Properties = with(r.Properties, path, value)
	return r
}

// WithOption is With for resource options.
func (r Resource) WithOption(path string, value any) Resource {
	r.Options = with(r.Options, path, value)
	return r
}

func with(m Map, path string, value any) Map {
	changed := Map{}
	maps.Copy(changed, m)
	key, rest, nested := strings.Cut(path, ".")
	switch {
	case nested:
		inner, _ := m[key].(Map)
		changed[key] = with(inner, rest, value)
	case value == nil:
		delete(changed, key)
	default:
		changed[key] = value
	}
	return changed
}
