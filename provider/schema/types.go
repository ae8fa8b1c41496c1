package schema

import "github.com/pulumi/pulumi-go-provider/infer"

// These types repeat the shapes of aws.eks.NodeGroup, so that the SDKs depend
// on neither major version of the AWS SDK.

// DrainOptions is the `drain` input.
type DrainOptions struct {
	Abort             *bool    `pulumi:"abort,optional"`
	ByZone            *bool    `pulumi:"byZone,optional"`
	EvictBarePods     *bool    `pulumi:"evictBarePods,optional"`
	EvictHeldPods     []string `pulumi:"evictHeldPods,optional"`
	Force             *bool    `pulumi:"force,optional"`
	Gates             []Gate   `pulumi:"gates,optional"`
	Hooks             []Hook   `pulumi:"hooks,optional"`
	LoadBalancerDelay *string  `pulumi:"loadBalancerDelay,optional"`
	MaxExtraNodes     *int     `pulumi:"maxExtraNodes,optional"`
	PauseAfter        *int     `pulumi:"pauseAfter,optional"`
	Rollback          *bool    `pulumi:"rollback,optional"`
	Settle            *string  `pulumi:"settle,optional"`
	Skip              *bool    `pulumi:"skip,optional"`
	Soak              *string  `pulumi:"soak,optional"`
	StallTimeout      *string  `pulumi:"stallTimeout,optional"`
	Surge             *bool    `pulumi:"surge,optional"`
	Timeout           *string  `pulumi:"timeout,optional"`
	Windows           []Window `pulumi:"windows,optional"`
}

// Annotate describes the type.
func (d *DrainOptions) Annotate(a infer.Annotator) {
	a.Describe(&d, "How pods are moved off the old nodes. Durations are written like `90s` or `1h30m`, and are at most `1000000h`.")
	a.Describe(&d.Abort, "Move the pods of the roll that is under way back to the old nodes, and fail every update while this is set. With no roll under way it does nothing, and an edit that would start one is refused. Default: false.")
	a.Describe(&d.ByZone, "Finish the nodes of one availability zone before those of the next begin. A rollback ignores this. Default: false.")
	a.Describe(&d.Windows, "When nodes may be drained, in at most 50 windows. Outside them an update applies its other edits, defers those that need nodes, and succeeds. A roll pauses when its window closes. Soaks, rollbacks and reverts ignore windows. Default: any time.")
	a.Describe(&d.Gates, "Your own health checks, at most 20. No pod moves unless all pass. One that fails stops the roll, and one with no verdict holds it for up to `stallTimeout`. Default: none.")
	a.Describe(&d.Hooks, "URLs to call before and after the roll, and before and after each node, at most 20. The roll waits for each. Default: none.")
	a.Describe(&d.MaxExtraNodes, "Roll in waves, with at most this many nodes beyond the group's size. With 0, each old node ends before its replacement is launched, and workloads run short within their budgets. A value at or above that size is an ordinary roll. Default: none, which doubles the group for the length of a roll.")
	a.Describe(&d.Rollback, "When a gate fails, or the moved pods crash or do not become Ready, move them back to the old nodes, then fail the update. With false they stay where they are. Default: true.")
	a.Describe(&d.Soak, "How long after the last pod has moved the old group is kept, while gates and the moved workloads are watched. Default: `0s`.")
	a.Describe(&d.EvictBarePods, "Evict pods that have no controller. Nothing brings them back. Default: false.")
	a.Describe(&d.EvictHeldPods, "Globs of `namespace/workload`, such as `kube-system/cluster-autoscaler`, whose pods are not waited for, be it for `safe-to-evict: \"false\"`, `do-not-disrupt` or a Job's end. It also accepts the loss of a DaemonSet, and of the data that a workload or a `namespace/claim` keeps on a node. Budgets still hold. At most 100, of 512 characters each. Default: none.")
	a.Describe(&d.Force, "Once `stallTimeout` has passed, delete the pods that block instead of stopping. It also lets a roll begin that is sure to be blocked. The new group must still be healthy, and the gates and hooks must pass. Default: false.")
	a.Describe(&d.LoadBalancerDelay, "How long a load balancer takes to register a target, and to deregister one, where AWS cannot be asked. If eksroll sees no load balancer, setting it has the roll wait for one that sends to every node. Default: `5m`.")
	a.Describe(&d.PauseAfter, "Stop once this many nodes are drained, as a canary. With 0, stop before the first pod moves. Raise or remove it to go on. A revert does not pause, nor does a group with no node. Default: no pause.")
	a.Describe(&d.Settle, "How long a replacement pod must stay Ready before it counts. Default: `0s`.")
	a.Describe(&d.Skip, "Never contact the cluster: create the new group, then delete the old one undrained. Default: false.")
	a.Describe(&d.StallTimeout, "Stop when nothing has advanced for this long, the wait for new nodes included. Default: `15m`.")
	a.Describe(&d.Surge, "Start a Deployment's replacement pod before the old one goes: for every Deployment if true, and for none if false. Default: only where an eviction would leave it no Ready pod, or its budget can never allow one.")
	a.Describe(&d.Timeout, "Stop cleanly this long after the run first uses eksroll, to fit a CI job's limit. The next `pulumi up` goes on. Default: none.")
}

// Gate is one of `drain.gates`.
type Gate struct {
	Alarm   *string           `pulumi:"alarm,optional"`
	Headers map[string]string `pulumi:"headers,optional" provider:"secret"`
	Query   *string           `pulumi:"query,optional"`
	URL     *string           `pulumi:"url,optional"`
	Wait    *bool             `pulumi:"wait,optional"`
}

// Annotate describes the type.
func (g *Gate) Annotate(a infer.Annotator) {
	a.Describe(&g, "One health check: an `alarm`, a `url`, or a `url` with a `query`.")
	a.Describe(&g.Alarm, "The name of a CloudWatch alarm, metric or composite, in the cluster's region. It fails in the state ALARM. Default: none.")
	a.Describe(&g.Headers, "HTTP headers for `url`. They are always secret, and never follow a redirect to another host. Default: none.")
	a.Describe(&g.Query, "A Prometheus instant query, for the server at `url`. It fails when it returns any series. Default: none.")
	a.Describe(&g.URL, "An http or https URL, which fails on any status but 2xx; or with `query`, a Prometheus server's base URL. One that starts with `/` goes to the cluster's API, which reaches a Service through its proxy path. Default: none.")
	a.Describe(&g.Wait, "Take a failure as a reason to wait, for up to `stallTimeout`, and not as harm. Use it for a check that fails while a system catches up after a move. Default: false.")
}

// Hook is one of `drain.hooks`.
type Hook struct {
	Headers map[string]string `pulumi:"headers,optional" provider:"secret"`
	Timeout *string           `pulumi:"timeout,optional"`
	URL     string            `pulumi:"url"`
	When    string            `pulumi:"when"`
}

// Annotate describes the type.
func (h *Hook) Annotate(a infer.Annotator) {
	a.Describe(&h, "A URL that gets a POST of JSON at one point of a roll. 200 or 204 lets the roll go on. 202, 429 or 503 has it ask again. Any other status stops it.")
	a.Describe(&h.Headers, "HTTP headers for `url`. They are always secret, and never follow a redirect to another host. Default: none.")
	a.Describe(&h.Timeout, "For how long the hook may have the roll ask again, for the roll or for one node. Default: `1h`.")
	a.Describe(&h.URL, "An http or https URL. One that starts with `/` goes to the cluster's API, which reaches a Service through its proxy path.")
	a.Describe(&h.When, "`beforeRoll`, `beforeNode`, `afterNode` or `afterRoll`.")
}

// Window is one of `drain.windows`.
type Window struct {
	Days     []string `pulumi:"days,optional"`
	End      string   `pulumi:"end"`
	Start    string   `pulumi:"start"`
	TimeZone *string  `pulumi:"timeZone,optional"`
}

// Annotate describes the type.
func (w *Window) Annotate(a infer.Annotator) {
	a.Describe(&w, "A span of the week in which nodes may be drained.")
	a.Describe(&w.Days, "The days on which the window starts, such as `Mon` or `Monday`. Default: every day.")
	a.Describe(&w.End, "The time of day at which it closes, such as `05:00`. An `end` that is not after `start` is on the next day.")
	a.Describe(&w.Start, "The time of day at which it opens, such as `22:00`.")
	a.Describe(&w.TimeZone, "An IANA time zone, such as `Europe/Berlin`. Default: `UTC`.")
}

// LaunchTemplate is the `launchTemplate` input.
type LaunchTemplate struct {
	ID      *string `pulumi:"id,optional"`
	Name    *string `pulumi:"name,optional"`
	Version string  `pulumi:"version"`
}

// Annotate describes the type.
func (t *LaunchTemplate) Annotate(a infer.Annotator) {
	a.Describe(&t, "One version of an EC2 launch template.")
	a.Describe(&t.ID, "The template's id. Give this or `name`.")
	a.Describe(&t.Name, "The template's name. Give this or `id`.")
	a.Describe(&t.Version, "A version number, usually the template's `latestVersion` output. Avoid `$Latest`: a preview cannot see a version that the same run adds.")
}

// NodeRepairConfig is the `nodeRepairConfig` input.
type NodeRepairConfig struct {
	Enabled                             *bool                `pulumi:"enabled,optional"`
	MaxParallelNodesRepairedCount       *int                 `pulumi:"maxParallelNodesRepairedCount,optional"`
	MaxParallelNodesRepairedPercentage  *int                 `pulumi:"maxParallelNodesRepairedPercentage,optional"`
	MaxUnhealthyNodeThresholdCount      *int                 `pulumi:"maxUnhealthyNodeThresholdCount,optional"`
	MaxUnhealthyNodeThresholdPercentage *int                 `pulumi:"maxUnhealthyNodeThresholdPercentage,optional"`
	NodeRepairConfigOverrides           []NodeRepairOverride `pulumi:"nodeRepairConfigOverrides,optional"`
}

// Annotate describes the type.
func (c *NodeRepairConfig) Annotate(a infer.Annotator) {
	a.Describe(&c, "Automatic node repair by EKS. All but `enabled` need version 7 of the AWS provider.")
	a.Describe(&c.Enabled, "Let EKS repair unhealthy nodes. Default: false.")
	a.Describe(&c.MaxParallelNodesRepairedCount, "The most nodes under repair at once. Give this or the percentage. Default: chosen by EKS.")
	a.Describe(&c.MaxParallelNodesRepairedPercentage, "The most nodes under repair at once, as a percentage. Default: chosen by EKS.")
	a.Describe(&c.MaxUnhealthyNodeThresholdCount, "Repairs stop when more nodes than this are unhealthy. Give this or the percentage. Default: chosen by EKS.")
	a.Describe(&c.MaxUnhealthyNodeThresholdPercentage, "Repairs stop when more than this percentage of nodes is unhealthy. Default: chosen by EKS.")
	a.Describe(&c.NodeRepairConfigOverrides, "Other repairs for particular faults. Default: none.")
}

// NodeRepairOverride is one of `nodeRepairConfig.nodeRepairConfigOverrides`.
type NodeRepairOverride struct {
	MinRepairWaitTimeMins   int    `pulumi:"minRepairWaitTimeMins"`
	NodeMonitoringCondition string `pulumi:"nodeMonitoringCondition"`
	NodeUnhealthyReason     string `pulumi:"nodeUnhealthyReason"`
	RepairAction            string `pulumi:"repairAction"`
}

// Annotate describes the type.
func (o *NodeRepairOverride) Annotate(a infer.Annotator) {
	a.Describe(&o, "What EKS does about one kind of node fault.")
	a.Describe(&o.MinRepairWaitTimeMins, "Minutes to wait before repairing.")
	a.Describe(&o.NodeMonitoringCondition, "The node condition that reports the fault.")
	a.Describe(&o.NodeUnhealthyReason, "The reason given in that condition.")
	a.Describe(&o.RepairAction, "`Replace`, `Reboot` or `NoAction`.")
}

// RemoteAccess is the `remoteAccess` input.
type RemoteAccess struct {
	Ec2SshKey              *string  `pulumi:"ec2SshKey,optional"`
	SourceSecurityGroupIDs []string `pulumi:"sourceSecurityGroupIds,optional"`
}

// Annotate describes the type.
func (r *RemoteAccess) Annotate(a infer.Annotator) {
	a.Describe(&r, "Who can log in to the nodes.")
	a.Describe(&r.Ec2SshKey, "The name of an EC2 key pair. Default: none.")
	a.Describe(&r.SourceSecurityGroupIDs, "The security groups that may connect. Default: any address, if there is a key.")
}

// ScalingConfig is the `scalingConfig` input.
type ScalingConfig struct {
	DesiredSize int `pulumi:"desiredSize"`
	MaxSize     int `pulumi:"maxSize"`
	MinSize     int `pulumi:"minSize"`
}

// Annotate describes the type.
func (s *ScalingConfig) Annotate(a infer.Annotator) {
	a.Describe(&s, "The size of a group and its bounds.")
	a.Describe(&s.DesiredSize, "The size at creation, and whenever you edit this number. Otherwise a group and its replacements keep the size that an autoscaler gave them.")
	a.Describe(&s.MaxSize, "The most nodes that the group may have.")
	a.Describe(&s.MinSize, "The fewest nodes that the group may have.")
}

// Taint is one of `taints`.
type Taint struct {
	Effect string  `pulumi:"effect"`
	Key    string  `pulumi:"key"`
	Value  *string `pulumi:"value,optional"`
}

// Annotate describes the type.
func (t *Taint) Annotate(a infer.Annotator) {
	a.Describe(&t, "A Kubernetes taint, as EKS spells it.")
	a.Describe(&t.Effect, "`NO_SCHEDULE`, `NO_EXECUTE` or `PREFER_NO_SCHEDULE`.")
	a.Describe(&t.Key, "The key that pods must tolerate.")
	a.Describe(&t.Value, "The value that goes with the key. Default: empty.")
}

// UpdateConfig is the `updateConfig` input.
type UpdateConfig struct {
	MaxUnavailable           *int    `pulumi:"maxUnavailable,optional"`
	MaxUnavailablePercentage *int    `pulumi:"maxUnavailablePercentage,optional"`
	UpdateStrategy           *string `pulumi:"updateStrategy,optional"`
}

// Annotate describes the type.
func (c *UpdateConfig) Annotate(a infer.Annotator) {
	a.Describe(&c, "The pace of a roll, and of an in-place update by EKS. Give a count or a percentage.")
	a.Describe(&c.MaxUnavailable, "How many old nodes drain at once, from 1 to 100. Default: in a roll, one at first and up to a quarter of the nodes; in an update by EKS, 1.")
	a.Describe(&c.MaxUnavailablePercentage, "What percentage of the old nodes drains at once: rounded down, and at least one node. Default: none.")
	a.Describe(&c.UpdateStrategy, "`DEFAULT` or `MINIMAL`, for in-place updates only. Needs version 7 of the AWS provider. Default: `DEFAULT`.")
}

// WarmPoolConfig is the `warmPoolConfig` input.
type WarmPoolConfig struct {
	MaxGroupPreparedCapacity *int    `pulumi:"maxGroupPreparedCapacity,optional"`
	MinSize                  *int    `pulumi:"minSize,optional"`
	PoolState                *string `pulumi:"poolState,optional"`
	ReuseOnScaleIn           *bool   `pulumi:"reuseOnScaleIn,optional"`
}

// Annotate describes the type.
func (c *WarmPoolConfig) Annotate(a infer.Annotator) {
	a.Describe(&c, "Instances prepared ahead of a scale-out.")
	a.Describe(&c.MaxGroupPreparedCapacity, "The most instances in the group and the pool together. Default: chosen by EKS.")
	a.Describe(&c.MinSize, "The fewest instances in the pool. Default: chosen by EKS.")
	a.Describe(&c.PoolState, "The state that instances wait in, such as `STOPPED` or `RUNNING`. Default: chosen by EKS.")
	a.Describe(&c.ReuseOnScaleIn, "Return instances to the pool on a scale-in. Default: false.")
}

// GroupResources is one of the `resources` output.
type GroupResources struct {
	AutoscalingGroups           []AutoscalingGroup `pulumi:"autoscalingGroups,optional"`
	RemoteAccessSecurityGroupID *string            `pulumi:"remoteAccessSecurityGroupId,optional"`
}

// Annotate describes the type.
func (r *GroupResources) Annotate(a infer.Annotator) {
	a.Describe(&r, "What EKS created for a group.")
	a.Describe(&r.AutoscalingGroups, "The Auto Scaling groups that hold the instances.")
	a.Describe(&r.RemoteAccessSecurityGroupID, "The security group that admits SSH, if `remoteAccess` is set.")
}

// AutoscalingGroup is one of `resources[].autoscalingGroups`.
type AutoscalingGroup struct {
	Name *string `pulumi:"name,optional"`
}

// Annotate describes the type.
func (g *AutoscalingGroup) Annotate(a infer.Annotator) {
	a.Describe(&g, "An Auto Scaling group that EKS manages.")
	a.Describe(&g.Name, "Its name.")
}
