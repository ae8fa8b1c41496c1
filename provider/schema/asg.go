package schema

import (
	"reflect"

	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// RollingAutoScalingGroupArgs are the component's inputs.
type RollingAutoScalingGroupArgs struct {
	AvailabilityZoneDistribution     *GroupAvailabilityZoneDistribution     `pulumi:"availabilityZoneDistribution,optional"`
	AvailabilityZones                []string                               `pulumi:"availabilityZones,optional"`
	CapacityRebalance                *bool                                  `pulumi:"capacityRebalance,optional"`
	CapacityReservationSpecification *GroupCapacityReservationSpecification `pulumi:"capacityReservationSpecification,optional"`
	Context                          *string                                `pulumi:"context,optional"`
	DefaultCooldown                  *int                                   `pulumi:"defaultCooldown,optional"`
	DefaultInstanceWarmup            *int                                   `pulumi:"defaultInstanceWarmup,optional"`
	DesiredCapacity                  *int                                   `pulumi:"desiredCapacity,optional"`
	DesiredCapacityType              *string                                `pulumi:"desiredCapacityType,optional"`
	EnabledMetrics                   []string                               `pulumi:"enabledMetrics,optional"`
	ForceDelete                      *bool                                  `pulumi:"forceDelete,optional"`
	ForceDeleteWarmPool              *bool                                  `pulumi:"forceDeleteWarmPool,optional"`
	HealthCheckGracePeriod           *int                                   `pulumi:"healthCheckGracePeriod,optional"`
	HealthCheckType                  *string                                `pulumi:"healthCheckType,optional"`
	IgnoreFailedScalingActivities    *bool                                  `pulumi:"ignoreFailedScalingActivities,optional"`
	InitialLifecycleHooks            []GroupInitialLifecycleHook            `pulumi:"initialLifecycleHooks,optional"`
	InstanceLifecyclePolicy          *GroupInstanceLifecyclePolicy          `pulumi:"instanceLifecyclePolicy,optional"`
	InstanceMaintenancePolicy        *GroupInstanceMaintenancePolicy        `pulumi:"instanceMaintenancePolicy,optional"`
	InstanceRefresh                  *GroupInstanceRefresh                  `pulumi:"instanceRefresh,optional"`
	LaunchConfiguration              *string                                `pulumi:"launchConfiguration,optional"`
	LaunchTemplate                   *GroupLaunchTemplate                   `pulumi:"launchTemplate,optional"`
	LoadBalancers                    []string                               `pulumi:"loadBalancers,optional"`
	MaxInstanceLifetime              *int                                   `pulumi:"maxInstanceLifetime,optional"`
	MaxSize                          int                                    `pulumi:"maxSize"`
	MetricsGranularity               *string                                `pulumi:"metricsGranularity,optional"`
	MinElbCapacity                   *int                                   `pulumi:"minElbCapacity,optional"`
	MinSize                          int                                    `pulumi:"minSize"`
	MixedInstancesPolicy             *GroupMixedInstancesPolicy             `pulumi:"mixedInstancesPolicy,optional"`
	Name                             *string                                `pulumi:"name,optional"`
	NamePrefix                       *string                                `pulumi:"namePrefix,optional"`
	PlacementGroup                   *string                                `pulumi:"placementGroup,optional"`
	ProtectFromScaleIn               *bool                                  `pulumi:"protectFromScaleIn,optional"`
	Region                           *string                                `pulumi:"region,optional"`
	ServiceLinkedRoleArn             *string                                `pulumi:"serviceLinkedRoleArn,optional"`
	SuspendedProcesses               []string                               `pulumi:"suspendedProcesses,optional"`
	Tags                             []GroupTag                             `pulumi:"tags,optional"`
	TargetGroupArns                  []string                               `pulumi:"targetGroupArns,optional"`
	TerminationPolicies              []string                               `pulumi:"terminationPolicies,optional"`
	TrafficSources                   []GroupTrafficSource                   `pulumi:"trafficSources,optional"`
	VpcZoneIdentifiers               []string                               `pulumi:"vpcZoneIdentifiers,optional"`
	WaitForCapacityTimeout           *string                                `pulumi:"waitForCapacityTimeout,optional"`
	WaitForElbCapacity               *int                                   `pulumi:"waitForElbCapacity,optional"`
	WarmPool                         *GroupWarmPool                         `pulumi:"warmPool,optional"`

	AdoptFrom    *string            `pulumi:"adoptFrom,optional"`
	ClusterName  string             `pulumi:"clusterName"`
	Drain        *DrainOptions      `pulumi:"drain,optional"`
	Kubeconfig   *string            `pulumi:"kubeconfig,optional" provider:"secret"`
	Rotation     *string            `pulumi:"rotation,optional"`
	UpdateConfig *GroupUpdateConfig `pulumi:"updateConfig,optional"`
}

// Annotate holds the text that users see in their editor.
func (r *RollingAutoScalingGroupArgs) Annotate(a infer.Annotator) {
	a.Describe(&r.AvailabilityZoneDistribution, "How instances are shared out among zones. Default: evenly, as far as there is capacity.")
	a.Describe(&r.AvailabilityZones, "The zones whose default subnets nodes start in. Not allowed beside `vpcZoneIdentifiers`. A change rolls the group. Default: those of the subnets.")
	a.Describe(&r.CapacityRebalance, "Replace a Spot instance when EC2 warns that it may be taken back. Default: false.")
	a.Describe(&r.CapacityReservationSpecification, "Which capacity reservations new instances use. Default: as the launch template says.")
	a.Describe(&r.Context, "Passed on to AWS, which reserves it. Default: none.")
	a.Describe(&r.DefaultCooldown, "Seconds between one simple scaling activity and the next. Default: 300.")
	a.Describe(&r.DefaultInstanceWarmup, "Seconds before a new instance's metrics count towards scaling. Default: none.")
	a.Describe(&r.DesiredCapacity, "The size at creation, and whenever you edit this number. Otherwise a group and its replacements keep the size that an autoscaler gave them. Default: `minSize`.")
	a.Describe(&r.DesiredCapacityType, "What the sizes count: `units`, `vcpu` or `memory-mib`. Default: `units`.")
	a.Describe(&r.EnabledMetrics, "The group metrics to send to CloudWatch, such as `GroupDesiredCapacity`. Default: none.")
	a.Describe(&r.ForceDelete, "Delete the group without first scaling it to zero, and so without its termination hooks. The drain still comes first. Default: false.")
	a.Describe(&r.ForceDeleteWarmPool, "Delete the warm pool without waiting for its instances to end. Default: false.")
	a.Describe(&r.HealthCheckGracePeriod, "Seconds before a new instance's health is judged. Default: 300.")
	a.Describe(&r.HealthCheckType, "`EC2` or `ELB`: whose verdict has an instance replaced. Default: `EC2`.")
	a.Describe(&r.IgnoreFailedScalingActivities, "Keep waiting for capacity when a launch fails. Default: false.")
	a.Describe(&r.InitialLifecycleHooks, "Hooks that each generation has before its first instance starts. A change rolls the group. Default: none.")
	a.Describe(&r.InstanceLifecyclePolicy, "When an instance is kept instead of terminated. Needs a recent version 7 of the AWS provider. Default: never.")
	a.Describe(&r.InstanceMaintenancePolicy, "How much capacity there is while Auto Scaling itself replaces instances. It has no bearing on a roll. Default: none.")
	a.Describe(&r.InstanceRefresh, "Refused: an instance refresh ends nodes with their pods on them, and a roll takes its place. Remove it, and set the pace in `updateConfig`.")
	a.Describe(&r.LaunchConfiguration, "The name of a launch configuration to start nodes from. A change rolls the group. Default: none.")
	a.Describe(&r.LaunchTemplate, "The launch template to start nodes from. Give this, `mixedInstancesPolicy` or `launchConfiguration`. A change, even of the version, rolls the group.")
	a.Describe(&r.LoadBalancers, "The names of classic load balancers that send traffic to the instances. A roll waits until the new ones are in service there. Default: none.")
	a.Describe(&r.MaxInstanceLifetime, "Seconds after which Auto Scaling replaces an instance, which eksroll does not drain. Prefer `rotation`. Default: no limit.")
	a.Describe(&r.MaxSize, "The most capacity that the group may have. It changes in place.")
	a.Describe(&r.MetricsGranularity, "How often `enabledMetrics` are sent. Default: `1Minute`.")
	a.Describe(&r.MinElbCapacity, "How many instances must be healthy in the load balancers before a new group counts as created. Default: none.")
	a.Describe(&r.MinSize, "The least capacity that the group may have. It changes in place.")
	a.Describe(&r.MixedInstancesPolicy, "A launch template with several instance types, or with a share of Spot. Any change rolls the group. Default: none.")
	a.Describe(&r.Name, "Refused: the old and the new group run side by side, so they cannot share a name. Write `namePrefix` instead.")
	a.Describe(&r.NamePrefix, "Groups are named `<prefix>-<hash>-<unique>`, with the prefix cut to 27 characters. A change waits for the next roll. Default: the resource's logical name.")
	a.Describe(&r.PlacementGroup, "The name of the placement group that instances start in. A change rolls the group. Default: none.")
	a.Describe(&r.ProtectFromScaleIn, "Keep a scale-in from choosing new instances. It does not keep a roll from ending them. Default: false.")
	a.Describe(&r.Region, "The AWS region of the group and its cluster. Needs version 7 of the AWS provider. Default: the provider's region.")
	a.Describe(&r.ServiceLinkedRoleArn, "The role as which Auto Scaling acts. Default: the account's own for that service.")
	a.Describe(&r.SuspendedProcesses, "The processes that Auto Scaling must not run, such as `AZRebalance`. Default: none.")
	a.Describe(&r.Tags, "AWS tags for the group, and for new instances if they propagate. They change in place. Keys under `eksroll.io/` are reserved. Default: none.")
	a.Describe(&r.TargetGroupArns, "The target groups that send traffic to the instances. A roll waits until the new ones are healthy there. Default: none.")
	a.Describe(&r.TerminationPolicies, "How a scale-in chooses its instances, the first rule first. Default: `Default`.")
	a.Describe(&r.TrafficSources, "What sends traffic to the instances, in the place of `loadBalancers` and `targetGroupArns`. Default: none.")
	a.Describe(&r.VpcZoneIdentifiers, "The subnets that nodes start in. Order does not matter; any other change rolls the group.")
	a.Describe(&r.WaitForCapacityTimeout, "How long the AWS provider waits for instances to be in service, or `0` for no wait. The wait for nodes is `drain.stallTimeout`. Default: `10m`.")
	a.Describe(&r.WaitForElbCapacity, "How many instances must be healthy in the load balancers after a creation or a change of size. Default: none.")
	a.Describe(&r.WarmPool, "A pool of instances prepared ahead of a scale-out. Each generation has its own. Default: none.")

	a.Describe(&r.AdoptFrom, "The URN of the `aws.autoscaling.Group` to take over. Default: the one with the same logical name and parent, if there is one.")
	a.Describe(&r.ClusterName, "The EKS cluster that the user data has the nodes join. It tells eksroll where to drain them, and moves no node.")
	a.Describe(&r.Drain, "How pods are moved off the old nodes. Default: each option's own.")
	a.Describe(&r.Kubeconfig, "A kubeconfig for the cluster: its contents, or a path. Default: that of a Kubernetes provider in `providers`, or else the cluster is reached as the AWS provider's identity.")
	a.Describe(&r.Rotation, "Any change of this string rolls the group: a month, say, for regular patching. Default: none.")
	a.Describe(&r.UpdateConfig, "How many old nodes drain at once. Default: one at first, and up to a quarter of the nodes as they finish.")
}

// RollingAutoScalingGroup holds the component's outputs.
type RollingAutoScalingGroup struct {
	pulumi.ResourceState

	Arn                              string                                `pulumi:"arn"`
	AvailabilityZoneDistribution     GroupAvailabilityZoneDistribution     `pulumi:"availabilityZoneDistribution"`
	AvailabilityZones                []string                              `pulumi:"availabilityZones"`
	CapacityRebalance                *bool                                 `pulumi:"capacityRebalance,optional"`
	CapacityReservationSpecification GroupCapacityReservationSpecification `pulumi:"capacityReservationSpecification"`
	Context                          *string                               `pulumi:"context,optional"`
	DefaultCooldown                  int                                   `pulumi:"defaultCooldown"`
	DefaultInstanceWarmup            *int                                  `pulumi:"defaultInstanceWarmup,optional"`
	DesiredCapacity                  int                                   `pulumi:"desiredCapacity"`
	DesiredCapacityType              *string                               `pulumi:"desiredCapacityType,optional"`
	EnabledMetrics                   []string                              `pulumi:"enabledMetrics,optional"`
	ForceDelete                      *bool                                 `pulumi:"forceDelete,optional"`
	ForceDeleteWarmPool              *bool                                 `pulumi:"forceDeleteWarmPool,optional"`
	HealthCheckGracePeriod           *int                                  `pulumi:"healthCheckGracePeriod,optional"`
	HealthCheckType                  string                                `pulumi:"healthCheckType"`
	IgnoreFailedScalingActivities    *bool                                 `pulumi:"ignoreFailedScalingActivities,optional"`
	InitialLifecycleHooks            []GroupInitialLifecycleHook           `pulumi:"initialLifecycleHooks,optional"`
	InstanceLifecyclePolicy          GroupInstanceLifecyclePolicy          `pulumi:"instanceLifecyclePolicy"`
	InstanceMaintenancePolicy        *GroupInstanceMaintenancePolicy       `pulumi:"instanceMaintenancePolicy,optional"`
	InstanceRefresh                  *GroupInstanceRefresh                 `pulumi:"instanceRefresh,optional"`
	LaunchConfiguration              *string                               `pulumi:"launchConfiguration,optional"`
	LaunchTemplate                   GroupLaunchTemplate                   `pulumi:"launchTemplate"`
	LoadBalancers                    []string                              `pulumi:"loadBalancers"`
	MaxInstanceLifetime              *int                                  `pulumi:"maxInstanceLifetime,optional"`
	MaxSize                          int                                   `pulumi:"maxSize"`
	MetricsGranularity               *string                               `pulumi:"metricsGranularity,optional"`
	MinElbCapacity                   *int                                  `pulumi:"minElbCapacity,optional"`
	MinSize                          int                                   `pulumi:"minSize"`
	MixedInstancesPolicy             GroupMixedInstancesPolicy             `pulumi:"mixedInstancesPolicy"`
	Name                             string                                `pulumi:"name"`
	NamePrefix                       string                                `pulumi:"namePrefix"`
	PlacementGroup                   *string                               `pulumi:"placementGroup,optional"`
	PredictedCapacity                int                                   `pulumi:"predictedCapacity"`
	ProtectFromScaleIn               *bool                                 `pulumi:"protectFromScaleIn,optional"`
	Region                           string                                `pulumi:"region"`
	ServiceLinkedRoleArn             string                                `pulumi:"serviceLinkedRoleArn"`
	SuspendedProcesses               []string                              `pulumi:"suspendedProcesses,optional"`
	Tags                             []GroupTag                            `pulumi:"tags,optional"`
	TargetGroupArns                  []string                              `pulumi:"targetGroupArns"`
	TerminationPolicies              []string                              `pulumi:"terminationPolicies,optional"`
	TrafficSources                   []GroupTrafficSource                  `pulumi:"trafficSources"`
	VpcZoneIdentifiers               []string                              `pulumi:"vpcZoneIdentifiers"`
	WaitForCapacityTimeout           *string                               `pulumi:"waitForCapacityTimeout,optional"`
	WaitForElbCapacity               *int                                  `pulumi:"waitForElbCapacity,optional"`
	WarmPool                         *GroupWarmPool                        `pulumi:"warmPool,optional"`
	WarmPoolSize                     int                                   `pulumi:"warmPoolSize"`

	ClusterName string `pulumi:"clusterName"`
}

// Annotate holds the text that users see in their editor.
func (r *RollingAutoScalingGroup) Annotate(a infer.Annotator) {
	a.Describe(&r, "An Auto Scaling group of self-managed EKS nodes that is replaced without an outage. It takes the inputs of `aws.autoscaling.Group`. "+
		"When an edit needs new nodes, it starts a second group, moves the pods over within their disruption budgets, and only then deletes the old group.\n\n"+autoScalingGroupExamples)
	for field, output := range reflect.ValueOf(r).Elem().Fields() {
		if !field.Anonymous {
			a.Describe(output.Addr().Interface(), "The input of this name, as the current group has it.")
		}
	}
	a.Describe(&r.Arn, "The ARN of the current group.")
	a.Describe(&r.ClusterName, "The cluster that the nodes belong to.")
	a.Describe(&r.DesiredCapacity, "The group's size when Pulumi last read it.")
	a.Describe(&r.Name, "The name of the current group, which is what `id` is on `aws.autoscaling.Group`. It changes with each roll, before the drain.")
	a.Describe(&r.NamePrefix, "The start of the current group's name, hash included.")
	a.Describe(&r.PredictedCapacity, "The size that a predictive scaling policy foresees.")
	a.Describe(&r.Tags, "The group's AWS tags, with those under `eksroll.io/` that record its lineage.")
	a.Describe(&r.WarmPoolSize, "How many instances the warm pool had when Pulumi last read it.")
}
