package provider

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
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
	return value.Of(merged).AsMap()
}

func TestBadInputNamesThePropertyAndNeverItsValue(t *testing.T) {
	for edit, want := range map[string]string{
		`{"drain": {"stallTimeout": "hunter2"}}`:                                                 "drain.stallTimeout: must be a positive duration",
		`{"drain": {"stallTimeout": 15}}`:                                                        "drain.stallTimeout: must be a positive duration",
		`{"drain": {"timeout": "0s"}}`:                                                           "drain.timeout: must be a positive duration",
		`{"drain": {"settle": "-1s"}}`:                                                           "drain.settle: must be a positive duration",
		`{"drain": {"settle": "20m"}}`:                                                           "drain.settle: must be shorter than drain.stallTimeout",
		`{"drain": {"force": "false"}}`:                                                          "drain.force: must be true or false",
		`{"drain": {"pauseAfter": 1.5}}`:                                                         "drain.pauseAfter: must be a whole number",
		`{"drain": {"froce": true}}`:                                                             "drain.froce: there is no such option",
		`{"drain": {"loadBalancerDelay": "-1s"}}`:                                                "drain.loadBalancerDelay: must be a positive duration",
		`{"drain": {"evictHeldPods": "ci/hunter2"}}`:                                             "drain.evictHeldPods: must be a list of at most 100",
		`{"drain": {"evictHeldPods": ["ci/*", "hunter2"]}}`:                                      "drain.evictHeldPods[1]: must be namespace/workload",
		`{"drain": {"evictHeldPods": ["ci/job/hunter2"]}}`:                                       "drain.evictHeldPods[0]: must be namespace/workload",
		`{"drain": {"evictHeldPods": ["/hunter2"]}}`:                                             "drain.evictHeldPods[0]: must be namespace/workload",
		`{"drain": {"evictHeldPods": ["ci/a*[hunter2"]}}`:                                        "drain.evictHeldPods[0]: must be namespace/workload",
		`{"drain": {"evictHeldPods": [null]}}`:                                                   "drain.evictHeldPods[0]: must be namespace/workload",
		`{"drain": {"windows": {"start": "hunter2"}}}`:                                           "drain.windows: must be a list of at most 50",
		`{"drain": {"windows": [{"start": "9:00", "end": "hunter2"}]}}`:                          "drain.windows[0].end: must be a time of day",
		`{"drain": {"windows": [{"start": 1320, "end": "5:00"}]}}`:                               "drain.windows[0].start: must be a time of day in quotes",
		`{"drain": {"windows": [{"start": "9:00", "end": "5:00", "days": []}]}}`:                 "drain.windows[0].days: must be a list of one or more",
		`{"drain": {"windows": [{"start": "9:00", "end": "5:00", "days": ["mon", "hunter2"]}]}}`: "drain.windows[0].days[1]: must be one day",
		`{"drain": {"windows": [{"start": "9:00", "end": "5:00", "timeZone": "hunter2"}]}}`:      "drain.windows[0].timeZone: must be the IANA name",
		`{"drain": {"windows": [{"start": "9:00", "end": "5:00", "timeZone": "Local"}]}}`:        "drain.windows[0].timeZone: must be the IANA name",
		`{"drain": {"windows": [{"start": "9:00", "end": "5:00", "zone": "hunter2"}]}}`:          "drain.windows[0].zone: there is no such field",
		`{"drain": true}`:             "drain: must be an object",
		`{"kubeconfig": ["hunter2"]}`: "kubeconfig: must be a string",
		`{"drain": {"stallTimeout": "2562047h47m16.854775807s"}}`:           `drain.stallTimeout: must be a positive duration with its unit, such as "90s", "15m" or "1h30m", and at most "1000000h"`,
		`{"drain": {"timeout": "1000001h"}}`:                                "drain.timeout: must be a positive duration",
		`{"tags": {"eksroll.io/owner": "hunter2"}}`:                         "tags: keys that start with eksroll.io/",
		`{"autoScalingGroupTags": {"aws:a": "hunter2"}}`:                    "autoScalingGroupTags: each key",
		`{"scalingConfig": {"minSize": 4, "desiredSize": 4, "maxSize": 3}}`: "scalingConfig.minSize: must not be above maxSize",
	} {
		_, err := readProgram(kinds()[cloud.Managed], parse(t, workers, edit), &pulumirpc.ConstructRequest{})
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestHeldPodsAndTheBalancerDelayReachTheDrain(t *testing.T) {
	read := func(drain property.Map) roll.Settings {
		program, err := readProgram(kinds()[cloud.Managed], parse(t, workers).Set("drain", property.New(drain)), &pulumirpc.ConstructRequest{})
		require.NoError(t, err)
		return program.Settings
	}
	globs := property.New([]property.Value{property.New("ci/*"), value.Unknown()})

	assert.Nil(t, read(property.Map{}).LoadBalancerDelay)
	assert.Equal(t, new(time.Duration(0)), read(parse(t, `{"loadBalancerDelay": "0s"}`)).LoadBalancerDelay)
	assert.Equal(t, []string{"ci/*"}, read(property.Map{}.Set("evictHeldPods", globs)).EvictHeldPods)
	assert.Empty(t, read(property.Map{}.Set("evictHeldPods", value.Unknown())).EvictHeldPods)
}

func TestTheLongestDurationSurvivesInState(t *testing.T) {
	const longestDuration = 1_000_000 * time.Hour // as the refusal says
	stored := value.Of(roll.Generation{Settings: roll.Settings{Timeout: longestDuration - 1}})

	generation, err := generationOf(stored.AsMap())

	require.NoError(t, err)
	assert.Equal(t, longestDuration, generation.Settings.Timeout.Round(time.Second))
}

func TestTheDefaultProvidersIdentityComesFromTheStackConfig(t *testing.T) {
	req := &pulumirpc.ConstructRequest{Config: map[string]string{
		"aws:region": "eu-west-1", "aws:config:profile": "ci", "other:profile": "wrong", "aws:useFipsEndpoint": "true",
		"aws:assumeRoles": `[{"roleArn": "a"}, {"roleArn": "b", "externalId": "x"}]`,
	}}

	access, err := resolveAccess(t.Context(), nil, req, parse(t, `{"region": "us-east-2"}`))

	require.NoError(t, err)
	assert.True(t, access.AWSKnown)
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
	require.NoError(t, value.Decode(parse(t, `{"clusterId": "uid", "tagged": true, "marked": true}`), &record))

	assert.Equal(t, roll.Record{ClusterID: "uid", Tagged: true, Marked: true}, record)
	assert.Equal(t, roll.Generation{
		ARN: "arn:aws:eks:eu-west-1:123456789012:nodegroup/prod/workers-1/id", Owner: "abc", Retained: true,
		AutoScalingGroupTags: map[string]string{"a": "b"},
		Access:               roll.Access{AWS: cloud.Identity{Region: "eu-west-1"}, Kubernetes: kube.Kubeconfig{Source: "~/config", Context: "prod"}},
		Settings: roll.Settings{Timeout: time.Hour, Skip: true, Options: drain.Options{
			StallTimeout: 15 * time.Minute, Settle: time.Second, Force: true, EvictBarePods: true, Surge: true,
			PauseAfter: new(0), MaxUnavailable: 2, MaxUnavailablePercentage: 10,
		}},
		Predecessors: []lineage.Predecessor{{ARN: "older", DrainPending: true, Stray: true}},
	}, generation)
}
