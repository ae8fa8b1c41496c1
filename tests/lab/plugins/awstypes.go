package plugins

import (
	"fmt"
	"regexp"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"
)

// Resource types, as pulumi-aws names them.
const (
	NodeGroupToken        = "aws:eks/nodeGroup:NodeGroup"
	AutoScalingGroupToken = "aws:autoscaling/group:Group"
	TagToken              = "aws:autoscaling/tag:Tag"
	AttachmentToken       = "aws:autoscaling/attachment:Attachment"
	ScheduleToken         = "aws:autoscaling/schedule:Schedule"
)

// An awsType is one resource type, as pulumi-aws and as Terraform know it.
type awsType struct {
	token, terraform string
	// name is the input that pulumi-aws auto-names unless namePrefix is set, if there is one.
	name, namePrefix string
	// defaults are Terraform's, which pulumi-aws writes into the inputs.
	defaults object
	// hasTagsAll is true of a type whose tags are a map, to which the provider's defaultTags are added.
	hasTagsAll bool
	// createdAnyway finds the id in the errors that come only after AWS has made the resource.
	createdAnyway *regexp.Regexp
}

// awsTypes is all that the stand-in serves.
var awsTypes = []awsType{
	{
		token: NodeGroupToken, terraform: "aws_eks_node_group", name: "nodeGroupName", namePrefix: "nodeGroupNamePrefix", hasTagsAll: true,
		createdAnyway: regexp.MustCompile(`waiting for EKS Node Group \((\S+)\) create`),
	},
	{
		token: AutoScalingGroupToken, terraform: "aws_autoscaling_group", name: "name", namePrefix: "namePrefix",
		defaults: object{
			"forceDelete": false, "forceDeleteWarmPool": false, "healthCheckGracePeriod": 300, "ignoreFailedScalingActivities": false,
			"metricsGranularity": "1Minute", "protectFromScaleIn": false, "waitForCapacityTimeout": "10m",
		},
		createdAnyway: regexp.MustCompile(`(?:(?:waiting for|setting|suspending|enabling|reading) Auto Scaling Group|creating Auto Scaling Warm Pool) \((\S+)\)`),
	},
	{token: TagToken, terraform: "aws_autoscaling_group_tag"},
	{token: AttachmentToken, terraform: "aws_autoscaling_attachment"},
	{token: ScheduleToken, terraform: "aws_autoscaling_schedule"},
}

func terraformTypes() []string {
	var names []string
	for _, t := range awsTypes {
		names = append(names, t.terraform)
	}
	return names
}

func typeOf(urn string) (awsType, error) {
	for _, t := range awsTypes {
		if strings.Contains(urn, t.token+"::") {
			return t, nil
		}
	}
	return awsType{}, fmt.Errorf("the lab's AWS provider does not serve the type of %s", urn)
}

// bridgedNames spells the type as the dynamic bridge does, such as eksNodeGroup and EksNodeGroup.
func (t awsType) bridgedNames() (lower, upper string) {
	for _, word := range strings.Split(t.terraform, "_")[1:] {
		upper += strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.ToLower(upper[:1]) + upper[1:], upper
}

func (t awsType) bridgedToken() string {
	lower, upper := t.bridgedNames()
	return "aws:index/" + lower + ":" + upper
}

// bridgedID is the property in which the dynamic bridge keeps Terraform's id.
func (t awsType) bridgedID() string {
	lower, _ := t.bridgedNames()
	return lower + "Id"
}

func (t awsType) bridgedURN(urn string) string {
	return strings.Replace(urn, t.token+"::", t.bridgedToken()+"::", 1)
}

func (t awsType) bridgedState(state *structpb.Struct, id string) *structpb.Struct {
	if len(state.GetFields()) == 0 {
		return state // An import.
	}
	return edited(state, map[string]*structpb.Value{t.bridgedID(): structpb.NewStringValue(id)})
}

// pulumiState drops the outputs that pulumi-aws lacks, and with them the bridge's record of its exact state.
func (t awsType) pulumiState(state *structpb.Struct) *structpb.Struct {
	return edited(state, map[string]*structpb.Value{t.bridgedID(): nil, "timeouts": nil, "__pulumi_raw_state_delta": nil})
}
