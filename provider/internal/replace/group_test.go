package replace

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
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

func declare(inputs property.Map) Request {
	return Request{Owner: "abc", Program: Program{
		Name: "workers", Inputs: inputs, GroupInputs: []string{"amiType", "labels", "scalingConfig", "tags"},
		RollOnVersionChange: value.Plain(inputs.Get("rollOnVersionChange")) == true,
	}}
}

// inState is the outputs of a group that was made from workers.
func inState(t *testing.T, g cloud.Group) property.Map {
	return parse(t, workers).Set("id", property.New(g.Cluster.Name+":"+g.Name))
}

func namePrefix(inputs property.Map) property.Value {
	return Decide(declare(inputs)).Group.Inputs.Get("nodeGroupNamePrefix")
}

func TestTheHashIsPinned(t *testing.T) {
	for edit, want := range map[string]string{
		`{}`:                                    "workers-4c79bdae-",
		`{"amiType": "AL2023_x86_64_STANDARD"}`: "workers-15069a4e-",
		`{"instanceTypes": ["m5a.large", "m5.large"]}`:                                    "workers-7548b61d-",
		`{"rotation": "2026-05", "diskSize": 50, "remoteAccess": {"ec2SshKey": "ops"}}`:   "workers-3b984fa2-",
		`{"launchTemplate": {"id": "lt-1", "version": "2"}, "rollOnVersionChange": true}`: "workers-9c6526bd-",
	} {
		assert.Equal(t, want, value.Text(namePrefix(parse(t, workers, edit))), edit)
	}
}

func TestTheHashIsBlindToWhatDoesNotReplace(t *testing.T) {
	before := namePrefix(parse(t, workers))
	for _, edit := range []string{
		`{"subnetIds": ["subnet-b", "subnet-a"]}`, `{"labels": {"a": "b"}, "tags": {"a": "b"}}`,
		`{"scalingConfig": {"minSize": 0, "desiredSize": 9, "maxSize": 9}}`, `{"taints": [{"key": "a", "effect": "NO_SCHEDULE"}]}`,
		`{"version": "1.32", "releaseVersion": "1.32.0-20250103"}`, `{"drain": {"force": true}, "updateConfig": {"maxUnavailable": 2}}`,
		`{"rollOnVersionChange": true, "rotation": "", "remoteAccess": {}}`,
	} {
		assert.Equal(t, before, namePrefix(parse(t, workers, edit)), edit)
	}
	assert.Equal(t, before, namePrefix(parse(t, workers).Set("labels", value.Unknown())))
	assert.True(t, namePrefix(parse(t, workers).Set("amiType", value.Unknown())).IsComputed())
}

func TestSecretsAndUnknownsReachTheGroupLeafByLeaf(t *testing.T) {
	inputs := parse(t, workers, `{"kubeconfig": "hunter2"}`).
		Set("tags", property.New(parse(t, `{"team": "shop"}`)).WithSecret(true)).
		Set("launchTemplate", property.New(parse(t, `{"id": "lt-1"}`).Set("version", value.Unknown())))

	sent := Decide(declare(inputs)).Group.Inputs

	assert.True(t, value.At(sent, "tags.team").Secret())
	assert.Equal(t, "lt-1", value.Text(value.At(sent, "launchTemplate.id")))
	assert.True(t, value.At(sent, "launchTemplate.version").IsComputed())
	assert.True(t, sent.Get("kubeconfig").IsNull())
}

func TestARollIsForetoldFromNestedReplaceOnChanges(t *testing.T) {
	c := declare(parse(t, workers, `{"labels": {"team": "search", "tier": "gold"}, "scalingConfig": {"minSize": 1, "desiredSize": 9, "maxSize": 9}}`))
	c.Prior = Prior{HasGroup: true, Group: parse(t, workers, `{"labels": {"team": "shop", "tier": "gold"}}`)}
	assert.Empty(t, Decide(c).Reasons)

	c.ReplaceOnChanges = []string{"labels.team", "labels.tier", "scalingConfig"}
	assert.Equal(t, []string{"labels.team: shop -> search", "scalingConfig.maxSize: 6 -> 9"}, Decide(c).Reasons)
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
		reverted.Prior = Prior{HasGroup: true, Group: inState(t, c.family[0]), Drain: parse(t, `{"owner": "abc"}`)}
		reverted.Family, reverted.IgnoreChanges = c.family, c.ignored
		plan := Decide(reverted)

		assert.Equal(t, c.want, strings.Join(plan.Reasons, ", "), name)
		assert.Equal(t, same, value.Text(value.Object(plan.Group.Inputs.Get("tags")).Get(lineage.DeclaredTag)))
	}
}
