package provider

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
)

const workers = `{
	"clusterName": "prod", "nodeRoleArn": "arn:aws:iam::123456789012:role/nodes", "amiType": "AL2_x86_64",
	"subnetIds": ["subnet-a", "subnet-b"], "instanceTypes": ["m5.large", "m5a.large"],
	"scalingConfig": {"minSize": 1, "desiredSize": 3, "maxSize": 6}
}`

// parse reads JSON objects, later ones overriding the keys of earlier ones.
func parse(t *testing.T, objects ...string) property.Map {
	merged := map[string]any{}
	for _, text := range objects {
		require.NoError(t, json.Unmarshal([]byte(text), &merged))
	}
	return fromPlain(merged).AsMap()
}

func declare(inputs property.Map) *component {
	return &component{inputs: inputs, req: &pulumirpc.ConstructRequest{Name: "workers"}}
}

func TestTheHashIsPinned(t *testing.T) {
	for edit, want := range map[string]string{
		`{}`:                                    "workers-4c79bdae-",
		`{"amiType": "AL2023_x86_64_STANDARD"}`: "workers-15069a4e-",
		`{"instanceTypes": ["m5a.large", "m5.large"]}`:                                    "workers-7548b61d-",
		`{"rotation": "2026-05", "diskSize": 50, "remoteAccess": {"ec2SshKey": "ops"}}`:   "workers-3b984fa2-",
		`{"launchTemplate": {"id": "lt-1", "version": "2"}, "rollOnVersionChange": true}`: "workers-9c6526bd-",
	} {
		assert.Equal(t, want, text(declare(parse(t, workers, edit)).namePrefix()), edit)
	}
}

func TestTheHashIsBlindToWhatDoesNotReplace(t *testing.T) {
	before := declare(parse(t, workers)).namePrefix()
	for _, edit := range []string{
		`{"subnetIds": ["subnet-b", "subnet-a"]}`, `{"labels": {"a": "b"}, "tags": {"a": "b"}}`,
		`{"scalingConfig": {"minSize": 0, "desiredSize": 9, "maxSize": 9}}`, `{"taints": [{"key": "a", "effect": "NO_SCHEDULE"}]}`,
		`{"version": "1.32", "releaseVersion": "1.32.0-20250103"}`, `{"drain": {"force": true}, "updateConfig": {"maxUnavailable": 2}}`,
		`{"rollOnVersionChange": true, "rotation": "", "remoteAccess": {}}`,
	} {
		assert.Equal(t, before, declare(parse(t, workers, edit)).namePrefix(), edit)
	}
	assert.Equal(t, before, declare(parse(t, workers).Set("labels", unknown)).namePrefix())
	assert.True(t, declare(parse(t, workers).Set("amiType", unknown)).namePrefix().IsComputed())
}

func TestSecretsAndUnknownsReachTheGroupLeafByLeaf(t *testing.T) {
	inputs := parse(t, workers, `{"kubeconfig": "hunter2"}`).
		Set("tags", property.New(parse(t, `{"team": "shop"}`)).WithSecret(true)).
		Set("launchTemplate", property.New(parse(t, `{"id": "lt-1"}`).Set("version", unknown)))

	_, sent := declare(inputs).groupRequest()

	assert.True(t, at(sent, "tags.team").Secret())
	assert.Equal(t, "lt-1", text(at(sent, "launchTemplate.id")))
	assert.True(t, at(sent, "launchTemplate.version").IsComputed())
	assert.True(t, sent.Get("kubeconfig").IsNull())
}

func TestARollIsForetoldFromNestedReplaceOnChanges(t *testing.T) {
	c := declare(parse(t, workers, `{"labels": {"team": "search", "tier": "gold"}, "scalingConfig": {"minSize": 1, "desiredSize": 9, "maxSize": 9}}`))
	c.past = past{groupURN: "urn", group: parse(t, workers, `{"labels": {"team": "shop", "tier": "gold"}}`)}
	assert.Empty(t, c.causes())

	c.req.ReplaceOnChanges = []string{"labels.team", "labels.tier", "scalingConfig"}
	assert.Equal(t, []string{"labels.team changed", "scalingConfig.maxSize changed"}, c.causes())
}

// The tag is spelled out, because it is part of state format 1.
func TestRemovingAnInputRollsOnlyToUndoTheRollUnderWay(t *testing.T) {
	bornWith := func(name, declared string) cloud.Group {
		return cloud.Group{GroupRef: cloud.GroupRef{Name: name}, ARN: name, Tags: map[string]string{"eksroll.io/declared": declared}}
	}
	interrupted := cloud.Group{Tags: map[string]string{lineage.ReplacesTag: "working"}}
	const same, spot = "amiType instanceTypes", "amiType capacityType instanceTypes"
	for name, c := range map[string]struct {
		family  lineage.Family
		ignored []string
		want    string
	}{
		"a revert":                    {family: lineage.Family{bornWith("new", spot), bornWith("old", same)}, want: "capacityType was removed"},
		"to an adopted group":         {family: lineage.Family{bornWith("new", spot), bornWith("old", "")}, want: "capacityType was removed"},
		"to a group that once had it": {family: lineage.Family{bornWith("new", spot), bornWith("old", spot)}, want: "capacityType was removed"},
		"the roll is over":            {family: lineage.Family{bornWith("new", spot)}},
		"the other group is newer":    {family: lineage.Family{bornWith("working", spot), interrupted}},
		"it is ignored":               {family: lineage.Family{bornWith("new", spot), bornWith("old", same)}, ignored: []string{"capacityType"}},
		"it replaces nothing":         {family: lineage.Family{bornWith("new", same+" version"), bornWith("old", same)}},
		"unless it rolled by that":    {family: lineage.Family{bornWith("new", same+" version rollOnVersionChange"), bornWith("old", same)}, want: "version was removed"},
	} {
		reverted := declare(parse(t, workers))
		reverted.past = past{groupURN: childURN("urn:pulumi:s::p::"+componentType+"::workers", nodeGroupType), drain: parse(t, `{"owner": "abc"}`)}
		reverted.urn, reverted.family, reverted.live, reverted.req.IgnoreChanges = "urn:pulumi:s::p::"+componentType+"::workers", c.family, &c.family[0], c.ignored

		assert.Equal(t, c.want, reverted.forcedBy(), name)
		assert.Equal(t, same, text(reverted.birthTags().Get(lineage.DeclaredTag)))
	}
}

func TestBadInputNamesThePropertyAndNeverItsValue(t *testing.T) {
	for edit, want := range map[string]string{
		`{"drain": {"stallTimeout": "hunter2"}}`:                            "drain.stallTimeout: must be a positive duration",
		`{"drain": {"stallTimeout": 15}}`:                                   "drain.stallTimeout: must be a positive duration",
		`{"drain": {"timeout": "0s"}}`:                                      "drain.timeout: must be a positive duration",
		`{"drain": {"settle": "-1s"}}`:                                      "drain.settle: must be a positive duration",
		`{"drain": {"settle": "20m"}}`:                                      "drain.settle: must be shorter than drain.stallTimeout",
		`{"drain": {"force": "false"}}`:                                     "drain.force: must be true or false",
		`{"drain": {"pauseAfter": 1.5}}`:                                    "drain.pauseAfter: must be a whole number",
		`{"drain": {"froce": true}}`:                                        "drain.froce: there is no such option",
		`{"drain": {"loadBalancerDelay": "-1s"}}`:                           "drain.loadBalancerDelay: must be a positive duration",
		`{"drain": {"evictHeldPods": "ci/hunter2"}}`:                        "drain.evictHeldPods: must be a list of at most 100",
		`{"drain": {"evictHeldPods": ["ci/*", "hunter2"]}}`:                 "drain.evictHeldPods[1]: must be namespace/workload",
		`{"drain": {"evictHeldPods": ["ci/job/hunter2"]}}`:                  "drain.evictHeldPods[0]: must be namespace/workload",
		`{"drain": {"evictHeldPods": ["/hunter2"]}}`:                        "drain.evictHeldPods[0]: must be namespace/workload",
		`{"drain": {"evictHeldPods": ["ci/a*[hunter2"]}}`:                   "drain.evictHeldPods[0]: must be namespace/workload",
		`{"drain": {"evictHeldPods": [null]}}`:                              "drain.evictHeldPods[0]: must be namespace/workload",
		`{"drain": true}`:                                                   "drain: must be an object",
		`{"kubeconfig": ["hunter2"]}`:                                       "kubeconfig: must be a string",
		`{"drain": {"stallTimeout": "2562047h47m16.854775807s"}}`:           `drain.stallTimeout: must be a positive duration with its unit, such as "90s", "15m" or "1h30m", and at most "1000000h"`,
		`{"drain": {"timeout": "1000001h"}}`:                                "drain.timeout: must be a positive duration",
		`{"tags": {"eksroll.io/owner": "hunter2"}}`:                         "tags: keys that start with eksroll.io/",
		`{"autoScalingGroupTags": {"aws:a": "hunter2"}}`:                    "autoScalingGroupTags: each key",
		`{"scalingConfig": {"minSize": 4, "desiredSize": 4, "maxSize": 3}}`: "scalingConfig.minSize: must not be above maxSize",
	} {
		_, err := validate(parse(t, workers, edit), &pulumirpc.ConstructRequest{})
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestHeldPodsAndTheBalancerDelayReachTheDrain(t *testing.T) {
	read := func(drain property.Map) roll.Settings {
		settings, err := validate(parse(t, workers).Set("drain", property.New(drain)), &pulumirpc.ConstructRequest{})
		require.NoError(t, err)
		return settings
	}
	globs := property.New([]property.Value{property.New("ci/*"), unknown})

	assert.Nil(t, read(property.Map{}).LoadBalancerDelay)
	assert.Equal(t, new(time.Duration(0)), read(parse(t, `{"loadBalancerDelay": "0s"}`)).LoadBalancerDelay)
	assert.Equal(t, []string{"ci/*"}, read(property.Map{}.Set("evictHeldPods", globs)).EvictHeldPods)
	assert.Empty(t, read(property.Map{}.Set("evictHeldPods", unknown)).EvictHeldPods)
}

func TestTheLongestDurationSurvivesInState(t *testing.T) {
	stored := valueOf(roll.Generation{Settings: roll.Settings{Timeout: longestDuration - 1}})

	generation, err := generationOf(stored.AsMap())

	require.NoError(t, err)
	assert.Equal(t, longestDuration, generation.Settings.Timeout.Round(time.Second))
}

func TestTheDefaultProvidersIdentityComesFromTheStackConfig(t *testing.T) {
	req := &pulumirpc.ConstructRequest{Config: map[string]string{
		"aws:region": "eu-west-1", "aws:config:profile": "ci", "other:profile": "wrong", "aws:useFipsEndpoint": "true",
		"aws:assumeRoles": `[{"roleArn": "a"}, {"roleArn": "b", "externalId": "x"}]`,
	}}

	access, known, _, err := resolveAccess(t.Context(), nil, req, parse(t, `{"region": "us-east-2"}`))

	require.NoError(t, err)
	assert.True(t, known)
	assert.Equal(t, cloud.Identity{
		Region: "us-east-2", Profile: "ci", UseFIPSEndpoint: true, AssumeRoles: []cloud.Role{{RoleARN: "a"}, {RoleARN: "b", ExternalID: "x"}},
	}, access.AWS)
}

// State format 1. A stack that holds this must open in every later release.
func TestReadsTheDrainsStateFormat1(t *testing.T) {
	generation, err := generationOf(parse(t, `{
		"groupArn": "arn:aws:eks:eu-west-1:123456789012:nodegroup/prod/workers-1/id", "owner": "abc", "plugin": "0.1.0-00000000",
		"declaredSize": 3, "retained": true, "autoScalingGroupTags": {"a": "b"},
		"access": {"aws": {"region": "eu-west-1"}, "kubernetes": {"kubeconfig": "~/config", "context": "prod"}},
		"settings": {"stallTimeout": 900000000000, "timeout": 3600000000000, "settle": 1000000000, "force": true, "evictBarePods": true,
			"surge": true, "skip": true, "pauseAfter": 0, "maxUnavailable": 2, "maxUnavailablePercentage": 10},
		"predecessors": [{"arn": "older", "guarded": true, "stray": true}]
	}`))
	require.NoError(t, err)
	var record roll.Record
	require.NoError(t, transcode(plainMap(parse(t, `{"clusterId": "uid", "tagged": true, "marked": true}`)), &record))

	assert.Equal(t, roll.Record{ClusterID: "uid", Tagged: true, Marked: true}, record)
	assert.Equal(t, roll.Generation{
		ARN: "arn:aws:eks:eu-west-1:123456789012:nodegroup/prod/workers-1/id", Owner: "abc", Retained: true,
		AutoScalingGroupTags: map[string]string{"a": "b"},
		Access:               roll.Access{AWS: cloud.Identity{Region: "eu-west-1"}, Kubernetes: kube.Kubeconfig{Source: "~/config", Context: "prod"}},
		Settings: roll.Settings{Timeout: time.Hour, Skip: true, Options: drain.Options{
			StallTimeout: 15 * time.Minute, Settle: time.Second, Force: true, EvictBarePods: true, Surge: true,
			PauseAfter: new(0), MaxUnavailable: 2, MaxUnavailablePercentage: 10,
		}},
		Predecessors: []lineage.Predecessor{{ARN: "older", Guarded: true, Stray: true}},
	}, generation)
}

type oldEngine struct {
	pulumirpc.EngineClient
	answer codes.Code
}

func (e oldEngine) RequirePulumiVersion(context.Context, *pulumirpc.RequirePulumiVersionRequest, ...grpc.CallOption) (*pulumirpc.RequirePulumiVersionResponse, error) {
	return nil, status.Error(e.answer, "no")
}

func TestAnOlderCLIGetsAClearError(t *testing.T) {
	for _, answer := range []codes.Code{codes.Unimplemented, codes.Unknown} {
		assert.EqualError(t, requireCLI(t.Context(), oldEngine{answer: answer}),
			"eksroll needs Pulumi CLI 3.252.0 or later; upgrade the CLI and run the command again")
	}
}
