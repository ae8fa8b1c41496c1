package provider

import (
	"testing"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

func TestSelfManagedInputsAreChecked(t *testing.T) {
	const pool = `{"clusterName": "prod", "minSize": 1, "maxSize": 6, "launchTemplate": {"id": "lt-1", "version": 7}}`
	check := func(edit string) error {
		_, err := readProgram(kinds()[cloud.SelfManaged], parse(t, pool, edit), &pulumirpc.ConstructRequest{})
		return err
	}
	mixed := func(version string) string {
		return `{"launchTemplate": null, "mixedInstancesPolicy": {"launchTemplate": {"launchTemplateSpecification": {"version": 1},
			"overrides": [{"instanceType": "m5.large"}, {"launchTemplateSpecification": {"version": ` + version + `}}]}}}`
	}
	require.NoError(t, check(`{"updateConfig": {"maxUnavailablePercentage": 25}}`))
	require.NoError(t, check(mixed(`2`)))
	for edit, want := range map[string]string{
		`{"clusterName": null}`:                                                  "clusterName: is required",
		`{"clusterName": "arn:aws:eks:eu-west-1:1:cluster/prod"}`:                "not the ARN",
		`{"launchTemplate": {"id": "lt-1"}}`:                                     "launchTemplate.version: must be a version number",
		mixed(`"$Default"`):                                                      "overrides[1].launchTemplateSpecification.version: must be a version number",
		`{"minSize": 7}`:                                                         "minSize: must not be above maxSize",
		`{"tags": {"team": "shop"}}`:                                             "tags: must be a list",
		`{"tags": [{"key": "eksroll.io/owner"}]}`:                                "tags: keys that start with eksroll.io/",
		`{"updateConfig": {"maxUnavailable": 0}}`:                                "updateConfig.maxUnavailable: must be a whole number from 1 to 100",
		`{"updateConfig": {"maxUnavailable": 1, "maxUnavailablePercentage": 5}}`: "not both",
		`{"rollOnVersionChange": true}`:                                          "only a RollingNodeGroup has this input",
	} {
		assert.ErrorContains(t, check(edit), want)
	}
}
