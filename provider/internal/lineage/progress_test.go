package lineage

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// Both are part of the state format.

func TestProgressHoldsForOneSuccessor(t *testing.T) {
	soaking := Progress{Milestone: Soaking, Since: time.UnixMilli(1767225600000), Successor: "workers-b"}
	family := Family{{Tags: map[string]string{ProgressTag: "soaking 1767225600000 workers-b"}}}

	assert.Equal(t, Entry(family[0].Tags), soaking.Entry())
	assert.Equal(t, soaking, family.ProgressOnto("workers-b"))
	assert.Zero(t, family.ProgressOnto("workers-c"))
}

func TestABirthReadsBackAsItWasWritten(t *testing.T) {
	const tag = "amiType launchTemplate.version retry=0a1b2c3d revert waves=8/8/10/2/6"
	revert := Waves{Size: 8, Before: 8, Old: 10, Extra: 2, Declared: 6}

	birth := BirthOf(cloud.Group{Tags: map[string]string{DeclaredTag: tag}})

	assert.Equal(t, Birth{Inputs: []string{"amiType", "launchTemplate.version"}, Retry: "0a1b2c3d", Revert: true, Waves: &revert}, birth)
	assert.Equal(t, tag, birth.String())
	assert.Equal(t, 12, revert.Peak())
	assert.Equal(t, 10, Waves{Size: 4, Before: 8, Old: 8, Extra: 2}.Peak(), "a group that shrinks keeps its old size as the base")
}
