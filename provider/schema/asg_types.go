package schema

import "github.com/pulumi/pulumi-go-provider/infer"

// These types repeat the shapes of aws.autoscaling.Group.

// GroupAvailabilityZoneDistribution is the `availabilityZoneDistribution` input.
type GroupAvailabilityZoneDistribution struct {
	CapacityDistributionStrategy *string `pulumi:"capacityDistributionStrategy,optional"`
}

// Annotate describes the type.
func (t *GroupAvailabilityZoneDistribution) Annotate(a infer.Annotator) {
	a.Describe(&t, "How instances are shared out among zones.")
	a.Describe(&t.CapacityDistributionStrategy, "`balanced-best-effort` turns to another zone when a launch fails, and `balanced-only` does not. Default: `balanced-best-effort`.")
}

// GroupCapacityReservationSpecification is the `capacityReservationSpecification` input.
type GroupCapacityReservationSpecification struct {
	CapacityReservationPreference *string                         `pulumi:"capacityReservationPreference,optional"`
	CapacityReservationTarget     *GroupCapacityReservationTarget `pulumi:"capacityReservationTarget,optional"`
}

// Annotate describes the type.
func (t *GroupCapacityReservationSpecification) Annotate(a infer.Annotator) {
	a.Describe(&t, "Which capacity reservations new instances use.")
	a.Describe(&t.CapacityReservationPreference, "`default`, `capacity-reservations-only`, `capacity-reservations-first` or `none`. Default: `default`, which leaves it to the launch template.")
	a.Describe(&t.CapacityReservationTarget, "The reservations to use. Default: any that is open.")
}

// GroupCapacityReservationTarget is `capacityReservationSpecification.capacityReservationTarget`.
type GroupCapacityReservationTarget struct {
	CapacityReservationIDs               []string `pulumi:"capacityReservationIds,optional"`
	CapacityReservationResourceGroupArns []string `pulumi:"capacityReservationResourceGroupArns,optional"`
}

// Annotate describes the type.
func (t *GroupCapacityReservationTarget) Annotate(a infer.Annotator) {
	a.Describe(&t, "Particular capacity reservations. Give one of the two lists.")
	a.Describe(&t.CapacityReservationIDs, "The reservations' ids.")
	a.Describe(&t.CapacityReservationResourceGroupArns, "The resource groups that hold them.")
}

// GroupInitialLifecycleHook is one of `initialLifecycleHooks`.
type GroupInitialLifecycleHook struct {
	DefaultResult         *string `pulumi:"defaultResult,optional"`
	HeartbeatTimeout      *int    `pulumi:"heartbeatTimeout,optional"`
	LifecycleTransition   string  `pulumi:"lifecycleTransition"`
	Name                  string  `pulumi:"name"`
	NotificationMetadata  *string `pulumi:"notificationMetadata,optional"`
	NotificationTargetArn *string `pulumi:"notificationTargetArn,optional"`
	RoleArn               *string `pulumi:"roleArn,optional"`
}

// Annotate describes the type.
func (t *GroupInitialLifecycleHook) Annotate(a infer.Annotator) {
	a.Describe(&t, "A pause in an instance's launch or termination, for something else to act.")
	a.Describe(&t.DefaultResult, "`CONTINUE` or `ABANDON`, for when nobody answers in time. Default: `ABANDON`.")
	a.Describe(&t.HeartbeatTimeout, "Seconds to wait for an answer. Default: 3600.")
	a.Describe(&t.LifecycleTransition, "`autoscaling:EC2_INSTANCE_LAUNCHING` or `autoscaling:EC2_INSTANCE_TERMINATING`.")
	a.Describe(&t.Name, "The hook's name within the group.")
	a.Describe(&t.NotificationMetadata, "Text to send with each notification. Default: none.")
	a.Describe(&t.NotificationTargetArn, "The SQS queue or SNS topic to notify. Default: EventBridge alone.")
	a.Describe(&t.RoleArn, "The role that may publish to that queue or topic. Default: none.")
}

// GroupInstanceLifecyclePolicy is the `instanceLifecyclePolicy` input.
type GroupInstanceLifecyclePolicy struct {
	RetentionTriggers *GroupRetentionTriggers `pulumi:"retentionTriggers,optional"`
}

// Annotate describes the type.
func (t *GroupInstanceLifecyclePolicy) Annotate(a infer.Annotator) {
	a.Describe(&t, "When an instance is kept instead of terminated.")
	a.Describe(&t.RetentionTriggers, "The events that keep one. Default: none.")
}

// GroupRetentionTriggers is `instanceLifecyclePolicy.retentionTriggers`.
type GroupRetentionTriggers struct {
	TerminateHookAbandon *string `pulumi:"terminateHookAbandon,optional"`
}

// Annotate describes the type.
func (t *GroupRetentionTriggers) Annotate(a infer.Annotator) {
	a.Describe(&t, "The events that keep an instance.")
	a.Describe(&t.TerminateHookAbandon, "`retain` or `terminate`, for an instance whose termination hook is abandoned. Default: `terminate`.")
}

// GroupInstanceMaintenancePolicy is the `instanceMaintenancePolicy` input.
type GroupInstanceMaintenancePolicy struct {
	MaxHealthyPercentage int `pulumi:"maxHealthyPercentage"`
	MinHealthyPercentage int `pulumi:"minHealthyPercentage"`
}

// Annotate describes the type.
func (t *GroupInstanceMaintenancePolicy) Annotate(a infer.Annotator) {
	a.Describe(&t, "The bounds on capacity while Auto Scaling itself replaces instances.")
	a.Describe(&t.MaxHealthyPercentage, "The most capacity, from 100 to 200 percent of the desired size.")
	a.Describe(&t.MinHealthyPercentage, "The least capacity in service, from 0 to 100 percent of the desired size.")
}

// GroupInstanceRefresh is the `instanceRefresh` input.
type GroupInstanceRefresh struct {
	Preferences *GroupInstanceRefreshPreferences `pulumi:"preferences,optional"`
	Strategy    string                           `pulumi:"strategy"`
	Triggers    []string                         `pulumi:"triggers,optional"`
}

// Annotate describes the type.
func (t *GroupInstanceRefresh) Annotate(a infer.Annotator) {
	a.Describe(&t, "Refused. The type exists so that a program which still has one gets an error that says what to write instead.")
	a.Describe(&t.Preferences, "Refused with the rest of `instanceRefresh`.")
	a.Describe(&t.Strategy, "Refused with the rest of `instanceRefresh`.")
	a.Describe(&t.Triggers, "Use the `replaceOnChanges` option instead.")
}

// GroupInstanceRefreshPreferences is `instanceRefresh.preferences`.
type GroupInstanceRefreshPreferences struct {
	AlarmSpecification        *GroupInstanceRefreshAlarms `pulumi:"alarmSpecification,optional"`
	AutoRollback              *bool                       `pulumi:"autoRollback,optional"`
	CheckpointDelay           *string                     `pulumi:"checkpointDelay,optional"`
	CheckpointPercentages     []int                       `pulumi:"checkpointPercentages,optional"`
	InstanceWarmup            *string                     `pulumi:"instanceWarmup,optional"`
	MaxHealthyPercentage      *int                        `pulumi:"maxHealthyPercentage,optional"`
	MinHealthyPercentage      *int                        `pulumi:"minHealthyPercentage,optional"`
	ScaleInProtectedInstances *string                     `pulumi:"scaleInProtectedInstances,optional"`
	SkipMatching              *bool                       `pulumi:"skipMatching,optional"`
	StandbyInstances          *string                     `pulumi:"standbyInstances,optional"`
}

// Annotate describes the type.
func (t *GroupInstanceRefreshPreferences) Annotate(a infer.Annotator) {
	a.Describe(&t, "Refused. Each property names what takes its place in a roll.")
	a.Describe(&t.AlarmSpecification, "Use `drain.gates` instead.")
	a.Describe(&t.AutoRollback, "Use `drain.rollback` instead.")
	a.Describe(&t.CheckpointDelay, "Use `drain.pauseAfter` instead.")
	a.Describe(&t.CheckpointPercentages, "Use `drain.pauseAfter` instead.")
	a.Describe(&t.InstanceWarmup, "Use `drain.settle` instead.")
	a.Describe(&t.MaxHealthyPercentage, "Use `drain.maxExtraNodes` instead.")
	a.Describe(&t.MinHealthyPercentage, "Use `updateConfig` instead.")
	a.Describe(&t.ScaleInProtectedInstances, "A roll drains protected instances too.")
	a.Describe(&t.SkipMatching, "A roll replaces every instance.")
	a.Describe(&t.StandbyInstances, "A roll drains instances on standby too.")
}

// GroupInstanceRefreshAlarms is `instanceRefresh.preferences.alarmSpecification`.
type GroupInstanceRefreshAlarms struct {
	Alarms []string `pulumi:"alarms,optional"`
}

// Annotate describes the type.
func (t *GroupInstanceRefreshAlarms) Annotate(a infer.Annotator) {
	a.Describe(&t, "Refused with the rest of `instanceRefresh`.")
	a.Describe(&t.Alarms, "Use `drain.gates` instead.")
}

// GroupLaunchTemplate is the `launchTemplate` input.
type GroupLaunchTemplate struct {
	ID      *string `pulumi:"id,optional"`
	Name    *string `pulumi:"name,optional"`
	Version *string `pulumi:"version,optional"`
}

// Annotate describes the type.
func (t *GroupLaunchTemplate) Annotate(a infer.Annotator) {
	a.Describe(&t, "One version of an EC2 launch template.")
	a.Describe(&t.ID, "The template's id. Give this or `name`.")
	a.Describe(&t.Name, "The template's name. Give this or `id`.")
	a.Describe(&t.Version, "A version number, usually the template's `latestVersion` output. It must be given: `$Latest` and `$Default` are refused, since Pulumi would not see them change.")
}

// GroupTag is one of `tags`.
type GroupTag struct {
	Key               string `pulumi:"key"`
	PropagateAtLaunch bool   `pulumi:"propagateAtLaunch"`
	Value             string `pulumi:"value"`
}

// Annotate describes the type.
func (t *GroupTag) Annotate(a infer.Annotator) {
	a.Describe(&t, "A tag of an Auto Scaling group.")
	a.Describe(&t.Key, "The tag's key.")
	a.Describe(&t.PropagateAtLaunch, "Whether new instances get the tag too.")
	a.Describe(&t.Value, "The tag's value.")
}

// GroupTrafficSource is one of `trafficSources`.
type GroupTrafficSource struct {
	Identifier string  `pulumi:"identifier"`
	Type       *string `pulumi:"type,optional"`
}

// Annotate describes the type.
func (t *GroupTrafficSource) Annotate(a infer.Annotator) {
	a.Describe(&t, "Something that sends traffic to the instances.")
	a.Describe(&t.Identifier, "The name of a classic load balancer, or the ARN of a target group.")
	a.Describe(&t.Type, "`elb`, `elbv2` or `vpc-lattice`. A roll judges the health of targets in the first two. Default: as the identifier implies.")
}

// GroupUpdateConfig is the `updateConfig` input.
type GroupUpdateConfig struct {
	MaxUnavailable           *int `pulumi:"maxUnavailable,optional"`
	MaxUnavailablePercentage *int `pulumi:"maxUnavailablePercentage,optional"`
}

// Annotate describes the type.
func (t *GroupUpdateConfig) Annotate(a infer.Annotator) {
	a.Describe(&t, "The pace of a roll. Give a count or a percentage.")
	a.Describe(&t.MaxUnavailable, "How many old nodes drain at once, from 1 to 100. Default: one at first, and up to a quarter of the nodes as they finish.")
	a.Describe(&t.MaxUnavailablePercentage, "What percentage of the old nodes drains at once: rounded down, and at least one node. Default: none.")
}

// GroupWarmPool is the `warmPool` input.
type GroupWarmPool struct {
	InstanceReusePolicy      *GroupInstanceReusePolicy `pulumi:"instanceReusePolicy,optional"`
	MaxGroupPreparedCapacity *int                      `pulumi:"maxGroupPreparedCapacity,optional"`
	MinSize                  *int                      `pulumi:"minSize,optional"`
	PoolState                *string                   `pulumi:"poolState,optional"`
}

// Annotate describes the type.
func (t *GroupWarmPool) Annotate(a infer.Annotator) {
	a.Describe(&t, "Instances prepared ahead of a scale-out.")
	a.Describe(&t.InstanceReusePolicy, "What a scale-in does with its instances. Default: it terminates them.")
	a.Describe(&t.MaxGroupPreparedCapacity, "The most instances in the group and the pool together. Default: `maxSize`.")
	a.Describe(&t.MinSize, "The fewest instances in the pool. Default: 0.")
	a.Describe(&t.PoolState, "`Stopped`, `Running` or `Hibernated`: the state that instances wait in. Default: `Stopped`.")
}

// GroupInstanceReusePolicy is `warmPool.instanceReusePolicy`.
type GroupInstanceReusePolicy struct {
	ReuseOnScaleIn *bool `pulumi:"reuseOnScaleIn,optional"`
}

// Annotate describes the type.
func (t *GroupInstanceReusePolicy) Annotate(a infer.Annotator) {
	a.Describe(&t, "What a scale-in does with its instances.")
	a.Describe(&t.ReuseOnScaleIn, "Return them to the pool. Default: false.")
}
