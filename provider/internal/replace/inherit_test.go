package replace

import (
	"testing"
	"time"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"

	"github.com/eksroll/pulumi-eksroll/provider/internal/advice"
	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

func TestWhatANewGroupInherits(t *testing.T) {
	const al2, ran = "AL2_x86_64", "1.32.0-20250103"
	old := cloud.Group{GroupRef: cloud.GroupRef{Cluster: cloud.ClusterRef{Name: "prod"}, Name: "old"}, ARN: "old", Blueprint: cloud.Blueprint{
		AMIType: al2, ReleaseVersion: ran, Version: "1.32", CapacityType: "SPOT", NodeRole: "arn:aws:iam::123456789012:role/nodes",
		InstanceTypes: []string{"m5.large", "m5a.large"}, Subnets: []string{"subnet-a", "subnet-b"},
	}}
	successor := func(status ekstypes.NodegroupStatus, tags map[string]string) cloud.Group {
		g := old
		g.Name, g.ARN, g.Status, g.Tags = "new", "new", status, tags
		g.CreatedAt, g.ReleaseVersion = time.Unix(1, 0), "1.32.0-20250601"
		return g
	}
	rotated := successor(ekstypes.NodegroupStatusActive, map[string]string{lineage.RotationTag: "another"})
	failed := successor(ekstypes.NodegroupStatusCreateFailed, nil)
	custom, templated := old, old
	custom.AMIType, custom.ReleaseVersion, custom.TemplateID, custom.TemplateVersion = customAMI, "ami-1", "lt-1", "1"
	templated.TemplateID, templated.TemplateVersion = "lt-1", "1"
	const template = `{"launchTemplate": {"id": "lt-1", "version": "3"}}`

	for name, c := range map[string]struct {
		family lineage.Family // the group in state comes first
		edit   string
		facts  advice.Facts
		want   map[string]any
	}{
		"a first group":                 {want: map[string]any{}},
		"a roll":                        {family: lineage.Family{old}, want: map[string]any{"amiType": al2}},
		"a roll onto a custom AMI":      {family: lineage.Family{old}, edit: template, facts: advice.Facts{Template: &advice.Template{ImageID: "ami-1"}}, want: map[string]any{}},
		"a retry":                       {family: lineage.Family{failed, old}, want: map[string]any{"amiType": al2}},
		"another edit in mid-roll":      {family: lineage.Family{rotated, old}, edit: `{"subnetIds": ["subnet-a"]}`, want: map[string]any{"amiType": al2}},
		"a revert":                      {family: lineage.Family{rotated, old}, want: map[string]any{"amiType": al2, "releaseVersion": ran, "capacityType": "SPOT"}},
		"a revert of a template's edit": {family: lineage.Family{rotated, templated}, edit: template, want: map[string]any{"amiType": al2, "releaseVersion": ran, "capacityType": "SPOT"}},
		"a revert onto a custom AMI":    {family: lineage.Family{rotated, custom}, edit: template, want: map[string]any{"capacityType": "SPOT"}},
		"a revert after an upgrade":     {family: lineage.Family{rotated, old}, facts: advice.Facts{ClusterVersion: "1.33"}, want: map[string]any{"amiType": al2, "capacityType": "SPOT"}},
		"a revert that names a release": {family: lineage.Family{rotated, old}, edit: `{"releaseVersion": "1.32.0-20250301"}`, want: map[string]any{"amiType": al2, "capacityType": "SPOT"}},
	} {
		if c.edit == "" {
			c.edit = "{}"
		}
		group := declare(parse(t, workers, `{"amiType": null}`, c.edit))
		group.Family, group.Facts = c.family, c.facts
		if len(c.family) > 0 {
			group.Prior.Group = inState(t, c.family[0])
		}
		got := map[string]any{}
		for key, v := range (managed{}).inherited((group.decision())).All {
			if !v.IsNull() {
				got[key] = value.Plain(v)
			}
		}
		assert.Equal(t, c.want, got, name)
	}
}
