package sdk_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

// Both call their group "workers". One rolls just after its creation, while the other asks for no drain.
func TestTwoProgramsInOneProcessKeepToTheirOwnDrains(t *testing.T) {
	t.Parallel()
	p, l := pythonProgram(t, "migrate.py"), labWithInstalledPlugin(t, lab.Options{AWSv7: true})
	l.AddCluster("other")
	other := func(amiType string) stage {
		return stage{"stack": "other", "clusterName": "other", "amiType": amiType, "minAvailable": 0, "drain": lab.Map{"skip": true}}
	}
	p.up(t, l, other(lab.AL2))
	created := p.up(t, l, stage{}, other(lab.AL2))
	l.Deployment("web", 3)

	l.Mark()
	rolled := p.up(t, l, migration(), other(lab.AL2023))

	expectMigrated(t, l)
	assert.NotEqual(t, created[1].NodeGroupName, rolled[1].NodeGroupName)
}
