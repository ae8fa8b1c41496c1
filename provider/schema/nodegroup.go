package schema

import (
	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// RollingNodeGroupArgs are the component's inputs.
type RollingNodeGroupArgs struct {
	AmiType             *string           `pulumi:"amiType,optional"`
	CapacityType        *string           `pulumi:"capacityType,optional"`
	ClusterName         string            `pulumi:"clusterName"`
	DiskSize            *int              `pulumi:"diskSize,optional"`
	ForceUpdateVersion  *bool             `pulumi:"forceUpdateVersion,optional"`
	InstanceTypes       []string          `pulumi:"instanceTypes,optional"`
	Labels              map[string]string `pulumi:"labels,optional"`
	LaunchTemplate      *LaunchTemplate   `pulumi:"launchTemplate,optional"`
	NodeGroupName       *string           `pulumi:"nodeGroupName,optional"`
	NodeGroupNamePrefix *string           `pulumi:"nodeGroupNamePrefix,optional"`
	NodeRepairConfig    *NodeRepairConfig `pulumi:"nodeRepairConfig,optional"`
	NodeRoleArn         string            `pulumi:"nodeRoleArn"`
	Region              *string           `pulumi:"region,optional"`
	ReleaseVersion      *string           `pulumi:"releaseVersion,optional"`
	RemoteAccess        *RemoteAccess     `pulumi:"remoteAccess,optional"`
	ScalingConfig       ScalingConfig     `pulumi:"scalingConfig"`
	SubnetIDs           []string          `pulumi:"subnetIds"`
	Tags                map[string]string `pulumi:"tags,optional"`
	Taints              []Taint           `pulumi:"taints,optional"`
	UpdateConfig        *UpdateConfig     `pulumi:"updateConfig,optional"`
	Version             *string           `pulumi:"version,optional"`
	WarmPoolConfig      *WarmPoolConfig   `pulumi:"warmPoolConfig,optional"`

	AdoptFrom            *string           `pulumi:"adoptFrom,optional"`
	AutoScalingGroupTags map[string]string `pulumi:"autoScalingGroupTags,optional"`
	Drain                *DrainOptions     `pulumi:"drain,optional"`
	Kubeconfig           *string           `pulumi:"kubeconfig,optional" provider:"secret"`
	RollOnVersionChange  *bool             `pulumi:"rollOnVersionChange,optional"`
	Rotation             *string           `pulumi:"rotation,optional"`
}

// Annotate holds the text that users see in their editor.
func (r *RollingNodeGroupArgs) Annotate(a infer.Annotator) {
	a.Describe(&r.AmiType, "The operating system and architecture of the nodes, such as `AL2023_x86_64_STANDARD`. A change rolls the group. Default: the type that the group runs, or EKS's choice for a first group.")
	a.Describe(&r.CapacityType, "`ON_DEMAND`, `SPOT` or `CAPACITY_BLOCK`. A change rolls the group. Default: `ON_DEMAND`.")
	a.Describe(&r.ClusterName, "The EKS cluster that the nodes join. A change rolls the group.")
	a.Describe(&r.DiskSize, "The root volume of each node, in GiB. Not allowed beside `launchTemplate`. A change rolls the group. Default: 20, or 50 on Windows.")
	a.Describe(&r.ForceUpdateVersion, "Let an in-place version update by EKS go on when a PodDisruptionBudget blocks it. It has no bearing on a roll. Default: false.")
	a.Describe(&r.InstanceTypes, "EC2 instance types, the preferred one first. A change, even of order, rolls the group. Default: `t3.medium`.")
	a.Describe(&r.Labels, "Kubernetes labels for every node. They change in place. Default: none.")
	a.Describe(&r.LaunchTemplate, "The EC2 launch template to start nodes from. Adding one, or naming another, rolls the group. Default: none.")
	a.Describe(&r.NodeGroupName, "Refused: the old and the new group run side by side, so they cannot share a name. Write `nodeGroupNamePrefix` instead.")
	a.Describe(&r.NodeGroupNamePrefix, "Groups are named `<prefix>-<hash>-<unique>`, and a prefix of over 27 characters keeps its first 19 and its last 8. A change waits for the next roll. Default: the resource's logical name.")
	a.Describe(&r.NodeRepairConfig, "Whether and how EKS repairs unhealthy nodes. It changes in place. Default: no repair.")
	a.Describe(&r.NodeRoleArn, "The IAM role that the nodes run as. A change rolls the group.")
	a.Describe(&r.Region, "The AWS region of the cluster. Needs version 7 of the AWS provider. Default: the provider's region.")
	a.Describe(&r.ReleaseVersion, "The release of the EKS-optimized AMI. A change rolls the group, unless `rollOnVersionChange` is false. Default: the latest when the group is created; on a revert, the one that the old group ran.")
	a.Describe(&r.RemoteAccess, "SSH access to the nodes. Not allowed beside `launchTemplate`. A change rolls the group. Default: none.")
	a.Describe(&r.ScalingConfig, "How many nodes the group has. It changes in place.")
	a.Describe(&r.SubnetIDs, "The subnets that nodes start in. Order does not matter; any other change rolls the group.")
	a.Describe(&r.Tags, "AWS tags for the node group itself; EKS does not pass them on to instances. They change in place. Keys under `eksroll.io/` are reserved. Default: none.")
	a.Describe(&r.Taints, "Kubernetes taints for every node. They change in place. Default: none.")
	a.Describe(&r.UpdateConfig, "How many old nodes drain at once, in a roll and in an in-place update by EKS. Default: a roll begins with one, and goes up to a quarter of the nodes as they finish.")
	a.Describe(&r.Version, "The Kubernetes version of the nodes. A change rolls the group, unless `rollOnVersionChange` is false. Default: the cluster's version when the group is created.")
	a.Describe(&r.WarmPoolConfig, "A pool of instances prepared ahead of a scale-out. Needs a recent version 7 of the AWS provider. Default: none.")

	a.Describe(&r.AdoptFrom, "The URN of the `aws.eks.NodeGroup` to take over. Default: the one with the same logical name and parent, if there is one.")
	a.Describe(&r.AutoScalingGroupTags, "Tags for the Auto Scaling group behind each generation, such as the autoscaler's node-template tags. They are set before the drain. Default: none.")
	a.Describe(&r.Drain, "How pods are moved off the old nodes. Default: each option's own.")
	a.Describe(&r.Kubeconfig, "A kubeconfig for the cluster: its contents, or a path. Default: that of a Kubernetes provider in `providers`, or else the cluster is reached as the AWS provider's identity.")
	a.Describe(&r.RollOnVersionChange, "Roll onto a new group when `launchTemplate.version`, `releaseVersion` or `version` changes. With false, EKS updates the nodes in place, under its own rules and with no way back. Turning it on or off rolls nothing. Default: true.")
	a.Describe(&r.Rotation, "Any change of this string rolls the group: a month, say, for regular patching. Default: none.")
}

// RollingNodeGroup holds the component's outputs.
type RollingNodeGroup struct {
	pulumi.ResourceState

	AmiType             string            `pulumi:"amiType"`
	Arn                 string            `pulumi:"arn"`
	CapacityType        string            `pulumi:"capacityType"`
	ClusterName         string            `pulumi:"clusterName"`
	DiskSize            int               `pulumi:"diskSize"`
	ForceUpdateVersion  *bool             `pulumi:"forceUpdateVersion,optional"`
	InstanceTypes       []string          `pulumi:"instanceTypes"`
	Labels              map[string]string `pulumi:"labels,optional"`
	LaunchTemplate      *LaunchTemplate   `pulumi:"launchTemplate,optional"`
	NodeGroupName       string            `pulumi:"nodeGroupName"`
	NodeGroupNamePrefix string            `pulumi:"nodeGroupNamePrefix"`
	NodeRepairConfig    NodeRepairConfig  `pulumi:"nodeRepairConfig"`
	NodeRoleArn         string            `pulumi:"nodeRoleArn"`
	Region              string            `pulumi:"region"`
	ReleaseVersion      string            `pulumi:"releaseVersion"`
	RemoteAccess        *RemoteAccess     `pulumi:"remoteAccess,optional"`
	Resources           []GroupResources  `pulumi:"resources"`
	ScalingConfig       ScalingConfig     `pulumi:"scalingConfig"`
	Status              string            `pulumi:"status"`
	SubnetIDs           []string          `pulumi:"subnetIds"`
	Tags                map[string]string `pulumi:"tags,optional"`
	TagsAll             map[string]string `pulumi:"tagsAll"`
	Taints              []Taint           `pulumi:"taints,optional"`
	UpdateConfig        UpdateConfig      `pulumi:"updateConfig"`
	Version             string            `pulumi:"version"`
	WarmPoolConfig      *WarmPoolConfig   `pulumi:"warmPoolConfig,optional"`

	AutoScalingGroupName string `pulumi:"autoScalingGroupName"`
	NodeGroupID          string `pulumi:"nodeGroupId"`
	RunningRelease       string `pulumi:"runningRelease"`
}

// Annotate holds the text that users see in their editor.
func (r *RollingNodeGroup) Annotate(a infer.Annotator) {
	a.Describe(&r, "An EKS managed node group that is replaced without an outage. It takes the inputs of `aws.eks.NodeGroup`. "+
		"When an edit needs new nodes, it starts a second group, moves the pods over within their disruption budgets, and only then deletes the old group.\n\n"+nodeGroupExamples)
	a.Describe(&r.AmiType, "The operating system and architecture of the nodes.")
	a.Describe(&r.Arn, "The ARN of the current group.")
	a.Describe(&r.CapacityType, "How the instances are bought.")
	a.Describe(&r.ClusterName, "The cluster that the nodes belong to.")
	a.Describe(&r.DiskSize, "The root volume of each node in GiB, or 0 with a launch template.")
	a.Describe(&r.ForceUpdateVersion, "Whether an in-place update by EKS overrides disruption budgets.")
	a.Describe(&r.InstanceTypes, "The EC2 instance types in use.")
	a.Describe(&r.Labels, "The Kubernetes labels that the group puts on its nodes.")
	a.Describe(&r.LaunchTemplate, "The launch template that nodes start from.")
	a.Describe(&r.NodeGroupName, "The name of the current group. It changes with each roll, before the drain, so workloads can select on it.")
	a.Describe(&r.NodeGroupNamePrefix, "The start of the current group's name, hash included.")
	a.Describe(&r.NodeRepairConfig, "The repair settings in force.")
	a.Describe(&r.NodeRoleArn, "The IAM role that the nodes run as.")
	a.Describe(&r.Region, "The AWS region of the group.")
	a.Describe(&r.ReleaseVersion, "The AMI release of the current group, which is the new one as soon as a roll has begun.")
	a.Describe(&r.RemoteAccess, "The SSH settings in force.")
	a.Describe(&r.Resources, "What EKS created for the group.")
	a.Describe(&r.ScalingConfig, "The group's sizes when Pulumi last read them.")
	a.Describe(&r.Status, "The group's EKS status when Pulumi last read it.")
	a.Describe(&r.SubnetIDs, "The subnets that nodes start in.")
	a.Describe(&r.Tags, "The group's AWS tags, with those under `eksroll.io/` that record its lineage.")
	a.Describe(&r.TagsAll, "The group's AWS tags together with the provider's default tags.")
	a.Describe(&r.Taints, "The Kubernetes taints that the group puts on its nodes.")
	a.Describe(&r.UpdateConfig, "How many nodes drain at once.")
	a.Describe(&r.Version, "The Kubernetes version of the nodes.")
	a.Describe(&r.WarmPoolConfig, "The warm pool settings in force.")
	a.Describe(&r.AutoScalingGroupName, "The Auto Scaling group behind the current group.")
	a.Describe(&r.RunningRelease, "The AMI release that the pods run on once this update has succeeded. "+
		"It stays the old one while a roll is deferred, left out of the update, or rolled back. Promote a release by this output.")
	a.Describe(&r.NodeGroupID, "`<cluster>:<group>`: what `id` is on `aws.eks.NodeGroup`.")
}
