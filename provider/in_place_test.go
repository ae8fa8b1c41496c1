package provider

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/input"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
)

// An effect is what becomes of an edit, so that no node ends and no pod is evicted without a drain.
type effect string

const (
	rolls   effect = "rolls onto a new group"
	shrinks effect = "drains the surplus nodes"
	asks    effect = "is put to the cluster first"
	refused effect = "is refused"
	// harmless covers a setting that AWS heeds only on later events of its own, such as a launch or a Spot notice.
	harmless effect = "touches no running node"
)

// answer is the most harmful edit of an input, and its effect.
type answer struct {
	edit   string
	effect effect
}

func managedAnswers() map[string]answer {
	return map[string]answer{
		"adoptFrom":            {`"urn:any"`, harmless},
		"amiType":              {`"BOTTLEROCKET_x86_64"`, rolls},
		"autoScalingGroupTags": {`{"team": "shop"}`, harmless},
		"capacityType":         {`"SPOT"`, rolls},
		"clusterName":          {`"other"`, rolls},
		"diskSize":             {`50`, rolls},
		"drain":                {`{"force": true}`, harmless},
		"forceUpdateVersion":   {`true`, harmless},
		"instanceTypes":        {`["t3.small"]`, rolls},
		"kubeconfig":           {`"path"`, harmless},
		"labels":               {`{"team": "shop"}`, asks},
		"launchTemplate":       {`{"id": "lt-1", "version": "2"}`, rolls},
		"nodeGroupName":        {`"fixed"`, refused},
		"nodeGroupNamePrefix":  {`"renamed"`, harmless},
		"nodeRepairConfig":     {`{"enabled": true}`, harmless},
		"nodeRoleArn":          {`"arn:aws:iam::1:role/other"`, rolls},
		"region":               {`"us-east-1"`, rolls},
		"releaseVersion":       {`"1.32.0-20260101"`, rolls},
		"remoteAccess":         {`{"ec2SshKey": "key"}`, rolls},
		"rollOnVersionChange":  {`false`, harmless},
		"rotation":             {`"may"`, rolls},
		"scalingConfig":        {`{"minSize": 1, "desiredSize": 3, "maxSize": 4}`, shrinks},
		"subnetIds":            {`["subnet-z"]`, rolls},
		"tags":                 {`{"team": "shop"}`, harmless},
		"taints":               {`[{"key": "gpu", "effect": "NO_EXECUTE"}]`, rolls},
		"updateConfig":         {`{"maxUnavailable": 5}`, harmless},
		"version":              {`"1.33"`, rolls},
		"warmPoolConfig":       {`{"enabled": true}`, harmless},
	}
}

func selfManagedAnswers() map[string]answer {
	return map[string]answer{
		"adoptFrom":                        {`"urn:any"`, harmless},
		"availabilityZoneDistribution":     {`{"capacityDistributionStrategy": "balanced-only"}`, harmless},
		"availabilityZones":                {`["eu-west-1c"]`, rolls},
		"capacityRebalance":                {`true`, harmless},
		"capacityReservationSpecification": {`{"capacityReservationPreference": "none"}`, harmless},
		"clusterName":                      {`"other"`, harmless},
		"context":                          {`"any"`, harmless},
		"defaultCooldown":                  {`1`, harmless},
		"defaultInstanceWarmup":            {`1`, harmless},
		"desiredCapacity":                  {`2`, shrinks},
		"desiredCapacityType":              {`"vcpu"`, rolls},
		"drain":                            {`{"force": true}`, harmless},
		"enabledMetrics":                   {`["GroupMinSize"]`, harmless},
		"forceDelete":                      {`true`, harmless},
		"forceDeleteWarmPool":              {`true`, harmless},
		"healthCheckGracePeriod":           {`1`, harmless},
		"healthCheckType":                  {`"ELB,EBS"`, rolls},
		"ignoreFailedScalingActivities":    {`true`, harmless},
		"initialLifecycleHooks":            {`[{"name": "drain"}]`, rolls},
		"instanceLifecyclePolicy":          {`{}`, harmless},
		"instanceMaintenancePolicy":        {`{"minHealthyPercentage": 0, "maxHealthyPercentage": 100}`, harmless},
		"instanceRefresh":                  {`{"strategy": "Rolling"}`, refused},
		"kubeconfig":                       {`"path"`, harmless},
		"launchConfiguration":              {`"other"`, rolls},
		"launchTemplate":                   {`{"id": "lt-1", "version": "2"}`, rolls},
		"loadBalancers":                    {`["front"]`, rolls},
		"maxInstanceLifetime":              {`86400`, rolls},
		"maxSize":                          {`4`, shrinks},
		"metricsGranularity":               {`"1Minute"`, harmless},
		"minElbCapacity":                   {`1`, harmless},
		"minSize":                          {`0`, harmless},
		"mixedInstancesPolicy":             {`{"instancesDistribution": {"onDemandBaseCapacity": 1}}`, rolls},
		"name":                             {`"fixed"`, refused},
		"namePrefix":                       {`"renamed"`, harmless},
		"placementGroup":                   {`"close"`, rolls},
		"protectFromScaleIn":               {`false`, harmless},
		"region":                           {`"us-east-1"`, rolls},
		"rotation":                         {`"may"`, rolls},
		"serviceLinkedRoleArn":             {`"arn:any"`, harmless},
		"suspendedProcesses":               {`[]`, rolls},
		"tags":                             {`[{"key": "team", "value": "shop"}]`, harmless},
		"targetGroupArns":                  {`["arn:front"]`, rolls},
		"terminationPolicies":              {`["OldestInstance"]`, harmless},
		"trafficSources":                   {`[{"identifier": "arn:front"}]`, rolls},
		"updateConfig":                     {`{"maxUnavailable": 5}`, harmless},
		"vpcZoneIdentifiers":               {`["subnet-z"]`, rolls},
		"waitForCapacityTimeout":           {`"1m"`, harmless},
		"waitForElbCapacity":               {`1`, harmless},
		"warmPool":                         {`{"minSize": 0}`, harmless},
	}
}

// running is a group of 3 that an autoscaler has taken to 5.
type running struct {
	kind            cloud.Kind
	inputs, outputs string
	arn             string
}

func runningGroups() []running {
	const managedARN = "arn:aws:eks:eu-west-1:1:nodegroup/prod/workers/id"
	return []running{{
		kind: cloud.Managed, arn: managedARN, outputs: `{"arn": "` + managedARN + `"}`,
		inputs: `{"clusterName": "prod", "nodeRoleArn": "arn:aws:iam::1:role/nodes", "subnetIds": ["subnet-a"], "amiType": "AL2023_x86_64_STANDARD",
			"scalingConfig": {"minSize": 1, "desiredSize": 3, "maxSize": 6}}`,
	}, {
		kind: cloud.SelfManaged, arn: "asg:eu-west-1:1:prod:id:workers", outputs: `{"arn": "arn:aws:autoscaling:eu-west-1:1:autoScalingGroup:id:autoScalingGroupName/workers"}`,
		inputs: `{"clusterName": "prod", "minSize": 1, "desiredCapacity": 3, "maxSize": 6, "launchTemplate": {"id": "lt-1", "version": "1"},
			"vpcZoneIdentifiers": ["subnet-a"], "healthCheckType": "ELB", "suspendedProcesses": ["AZRebalance"]}`,
	}}
}

func (g running) plan(t *testing.T, edit string) (replace.Plan, error) {
	program, err := readProgram(kinds()[g.kind], parse(t, g.inputs, edit), &pulumirpc.ConstructRequest{})
	if err != nil {
		return replace.Plan{}, err
	}
	member, _ := lineage.MemberOf(g.arn)
	live := cloud.Group{GroupRef: member.GroupRef, ARN: g.arn, Status: "ACTIVE", Desired: 5, Tags: map[string]string{lineage.OwnerTag: "abc"}}
	live.Suspended = []string{"AZRebalance"}
	plan := replace.Decide(replace.Request{
		Program: program, Owner: "abc", Observed: replace.Observed{Surveyed: true, Region: "eu-west-1", Family: lineage.Family{live}},
		Prior: replace.Prior{
			HasGroup: true, Group: parse(t, g.inputs, g.outputs),
			HasDrain: true, Drain: parse(t, `{"owner": "abc", "declaredSize": 3, "finished": true, "groupArn": "`+g.arn+`"}`),
		},
	})
	return plan, plan.Refusal
}

func (g running) effectOf(t *testing.T, edit string) effect {
	switch plan, err := g.plan(t, edit); {
	case err != nil:
		return refused
	case plan.Action.Replaces():
		return rolls
	case plan.Shrinks:
		assert.Subset(t, plan.Group.IgnoreChanges, replace.ShapeOf(g.kind).Sizes, "the AWS provider must not get the size")
		return shrinks
	case plan.Relabels != nil:
		return asks
	}
	return harmless
}

// A new input has to give its answer here: can a change in place end a node, or evict a pod?
func TestNoInputEndsANodeOrEvictsAPodInPlace(t *testing.T) {
	for i, answers := range []map[string]answer{managedAnswers(), selfManagedAnswers()} {
		g := runningGroups()[i]
		require.Equal(t, harmless, g.effectOf(t, `{}`))
		var inputs []string
		for field := range kinds()[g.kind].args.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("pulumi"), ",")
			inputs = append(inputs, name)
		}
		require.ElementsMatch(t, inputs, slices.Collect(maps.Keys(answers)))
		for input, a := range answers {
			assert.Equal(t, a.effect, g.effectOf(t, `{"`+input+`": `+a.edit+`}`), input)
		}
	}
}

func TestToRaiseASizeNeverShrinksAGroup(t *testing.T) {
	g := runningGroups()[1]
	for edit, size := range map[string]float64{
		`{"desiredCapacity": 4}`:                    5,
		`{"desiredCapacity": 4, "maxSize": 9}`:      5,
		`{"desiredCapacity": 4, "rotation": "may"}`: 5,
		`{"desiredCapacity": 6}`:                    6,
	} {
		plan, err := g.plan(t, edit)
		require.NoError(t, err)
		assert.False(t, plan.Shrinks, edit)
		assert.Equal(t, property.New(size), plan.Group.Inputs.Get("desiredCapacity"), edit)
	}
}

func TestOnlyFalseLetsEKSUpdateInPlace(t *testing.T) {
	g := runningGroups()[0]
	plan, err := g.plan(t, `{"version": "1.33", "rollOnVersionChange": false}`)
	require.NoError(t, err)
	assert.Equal(t, replace.Keep, plan.Action)
}

func TestAGateWithAQueryStringIsSecret(t *testing.T) {
	for url, secret := range map[string]bool{"https://shop.example/up?token=1": true, "https://shop.example/up": false} {
		assert.Equal(t, secret, input.HasSecretSettings(parse(t, `{"drain": {"gates": [{"url": "`+url+`"}]}}`)), url)
	}
}
