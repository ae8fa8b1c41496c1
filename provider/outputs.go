package provider

import (
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/survey"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

func (c *component) completeManaged(group registered, outputs map[string]property.Value) {
	outputs["nodeGroupId"], outputs["autoScalingGroupName"] = property.New(group.id), autoScalingGroupName(group.outputs)
	outputs["runningRelease"] = outputs["releaseVersion"]
	if c.staysOn != nil {
		outputs["runningRelease"] = property.New(c.staysOn.ReleaseVersion).WithSecret(outputs["releaseVersion"].Secret())
	}
	unknownUntilCreated(group, outputs, "runningRelease", "arn", "nodeGroupId", "nodeGroupName", "autoScalingGroupName")
}

func (c *component) completeSelfManaged(group registered, outputs map[string]property.Value) {
	outputs["clusterName"] = c.program.Inputs.Get("clusterName")
	unknownUntilCreated(group, outputs, "arn", "name")
}

// staysOn returns the group that a roll began with, if this run is known to leave the roll unfinished.
func staysOn(l *link, groups *survey.Component, current cloud.GroupRef) *cloud.Group {
	original, ok := groups.Family.Original()
	if !ok || original.GroupRef == current || groups.Skip || groups.Preview {
		return nil
	}
	// With no arrival, --target or --exclude has left the Drain out, and the update succeeds.
	if l.arrival != nil && !groups.Settings.MustRollBack(groups.Family.Besides(current).ProgressOnto(current.Name)) {
		return nil
	}
	return &original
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
