package replace

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/stretchr/testify/assert"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

const (
	pool = `{
		"clusterName": "prod", "minSize": 1, "maxSize": 6, "vpcZoneIdentifiers": ["subnet-a", "subnet-b"],
		"tags": [{"key": "team", "value": "shop", "propagateAtLaunch": true}],
		"mixedInstancesPolicy": {"launchTemplate": {
			"launchTemplateSpecification": {"launchTemplateId": "lt-1", "version": "1"},
			"overrides": [{"instanceType": "m5.large"}, {"instanceType": "m5.xlarge", "weightedCapacity": "2"}]}}
	}`
	// poolInState has what AWS and the provider fill in.
	poolInState = `{
		"arn": "arn:aws:autoscaling:eu-west-1:123456789012:autoScalingGroup:uuid:autoScalingGroupName/pool-1", "desiredCapacity": 3,
		"tags": [{"key": "eksroll.io/owner", "value": "abc", "propagateAtLaunch": false}, {"key": "team", "value": "shop", "propagateAtLaunch": true},
			{"key": "eksroll.io/replaces", "value": "pool-0", "propagateAtLaunch": false}],
		"mixedInstancesPolicy": {"instancesDistribution": {"onDemandPercentageAboveBaseCapacity": 100}, "launchTemplate": {
			"launchTemplateSpecification": {"launchTemplateId": "lt-1", "launchTemplateName": "nodes", "version": "1"},
			"overrides": [{"instanceType": "m5.large", "weightedCapacity": "", "instanceRequirements": null}, {"instanceType": "m5.xlarge", "weightedCapacity": "2"}]}}
	}`
	poolARN = "asg:eu-west-1:123456789012:prod:uuid:pool-1"
)

// editPool decides on a running self-managed group, after one edit whose value is JSON.
func editPool(t *testing.T, path, to string) Plan { return Decide(editedPool(t, path, to)) }

func editedPool(t *testing.T, path, to string) Request {
	member, _ := lineage.MemberOf(poolARN)
	live := cloud.Group{
		GroupRef: member.GroupRef, ARN: poolARN, Status: "ACTIVE", Desired: 5,
		Tags: map[string]string{lineage.OwnerTag: "abc", lineage.ReplacesTag: "pool-0", lineage.RecordedTag: "true"},
	}
	inputs := value.Put(parse(t, pool), path, parse(t, `{"to": `+to+`}`).Get("to"))
	return Request{
		Owner:    "abc",
		Program:  Program{Kind: cloud.SelfManaged, Name: "pool", Inputs: inputs, GroupInputs: []string{"maxSize", "mixedInstancesPolicy", "tags"}},
		Prior:    Prior{Group: parse(t, pool, poolInState), Drain: parse(t, `{"owner": "abc", "groupArn": "`+poolARN+`"}`), HasGroup: true, HasDrain: true},
		Observed: Observed{Surveyed: true, Region: "eu-west-1", Family: lineage.Family{live}},
	}
}

func TestWhatRollsASelfManagedGroup(t *testing.T) {
	const template = "mixedInstancesPolicy.launchTemplate."
	for _, c := range []struct {
		path, to string
		want     Action
	}{
		{"maxSize", `6`, Keep},
		{"maxSize", `9`, Keep},
		{"tags", `[]`, Keep},
		{"vpcZoneIdentifiers", `["subnet-b", "subnet-a"]`, Keep},
		{"mixedInstancesPolicy.instancesDistribution.onDemandPercentageAboveBaseCapacity", `100`, Keep},
		{"mixedInstancesPolicy.instancesDistribution.onDemandPercentageAboveBaseCapacity", `0`, Roll},
		{template + "launchTemplateSpecification.version", `"2"`, Roll},
		{template + "overrides", `[{"instanceType": "m5.xlarge", "weightedCapacity": "2"}, {"instanceType": "m5.large"}]`, Roll},
		{template + "overrides", `[{"instanceType": "m5.large"}, {"instanceType": "m5.xlarge"}]`, Roll},
		{"initialLifecycleHooks", `[{"name": "handler"}]`, Roll},
		{"placementGroup", `"near"`, Roll},
		{"clusterName", `"corrected"`, Rename},
	} {
		assert.Equal(t, c.want, editPool(t, c.path, c.to).Action, "%s: %s", c.path, c.to)
	}
}

func TestOurTagsInAListApplyOnlyAtABirth(t *testing.T) {
	replaces := func(p Plan) string { return value.Text(Tags(p.Group.Inputs).Get(lineage.ReplacesTag)) }

	unedited := editPool(t, "maxSize", `6`)
	assert.Contains(t, unedited.Group.IgnoreChanges, "tags")
	assert.Equal(t, poolARN, replaces(unedited), "in case of --replace")

	edited := editPool(t, "tags", `[{"key": "team", "value": "shop", "propagateAtLaunch": false}]`)
	assert.NotContains(t, edited.Group.IgnoreChanges, "tags")
	assert.False(t, Tags(edited.Group.Inputs).Get(lineage.RecordedTag).IsNull(), "a refresh in this run may tell state of it")
	assert.Equal(t, "pool-0", replaces(edited))
}

func TestASelfManagedGroupKeepsItsLiveSizeUntilOneIsDeclared(t *testing.T) {
	rolled := editPool(t, "placementGroup", `"near"`).Group
	assert.Equal(t, property.New(5.0), rolled.Inputs.Get("desiredCapacity"))

	declared := editPool(t, "desiredCapacity", `6`).Group
	assert.Equal(t, property.New(6.0), declared.Inputs.Get("desiredCapacity"))
	assert.NotContains(t, declared.IgnoreChanges, "desiredCapacity")

	assert.True(t, editPool(t, "desiredCapacity", `2`).Shrinks)
}

func TestTheSelfManagedHashIsPinned(t *testing.T) {
	assert.Equal(t, "pool-8c94f1df-", value.Text(editPool(t, "maxSize", `6`).Group.Inputs.Get("namePrefix")))
}

func TestWavesRefuseAWaitThatASmallGroupCannotEnd(t *testing.T) {
	for _, key := range []string{"minElbCapacity", "waitForElbCapacity"} {
		r := editedPool(t, "mixedInstancesPolicy.launchTemplate.overrides", `[{"instanceType": "m6i.large"}]`)
		r.Inputs, r.Settings.MaxExtraNodes = r.Inputs.Set(key, property.New(2.0)), new(2)
		assert.NoError(t, Decide(r).Refusal)

		r.Settings.MaxExtraNodes = new(1)
		assert.ErrorContains(t, Decide(r).Refusal, key+": ")
	}
}
