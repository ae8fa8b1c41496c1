package provider

import (
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

func (*component) completeManaged(group registered, outputs map[string]property.Value) {
	outputs["nodeGroupId"], outputs["autoScalingGroupName"] = property.New(group.id), autoScalingGroupName(group.outputs)
	unknownUntilCreated(group, outputs, "arn", "nodeGroupId", "nodeGroupName", "autoScalingGroupName")
}

func (c *component) completeSelfManaged(group registered, outputs map[string]property.Value) {
	outputs["clusterName"] = c.program.Inputs.Get("clusterName")
	unknownUntilCreated(group, outputs, "arn", "name")
}

func unknownUntilCreated(group registered, outputs map[string]property.Value, keys ...string) {
	if group.id != "" {
		return
	}
	for _, key := range keys {
		outputs[key] = value.Unknown()
	}
}

func autoScalingGroupName(outputs property.Map) property.Value {
	resources := outputs.Get("resources")
	if resources.HasComputed() {
		return value.Unknown()
	}
	path := property.PathFromSegments(property.NewSegment(0), property.NewSegment("autoscalingGroups"), property.NewSegment(0), property.NewSegment("name"))
	name, _ := path.Get(resources) // null until EKS has made one
	return property.New(value.Text(name))
}
