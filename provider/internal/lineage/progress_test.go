package lineage

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// Both are part of the state format.

func TestProgressHoldsForOneSuccessor(t *testing.T) {
	soaking := Progress{Soaking, time.UnixMilli(1767225600000)}
	family := Family{{Tags: map[string]string{ProgressTag: "soaking 1767225600000 workers-b"}}}

	assert.Equal(t, Entry(family[0].Tags), soaking.Entry("workers-b"))
	assert.Equal(t, soaking, family.ProgressOnto("workers-b"))
	assert.Zero(t, family.ProgressOnto("workers-c"))
}

func TestWavesAreAWordAmongTheDeclared(t *testing.T) {
	revert := Waves{Size: 8, Before: 8, Old: 10, Extra: 2, Declared: 6}

	read, ok := WavesOf(cloud.Group{Tags: map[string]string{DeclaredTag: "amiType revert waves=8/8/10/2/6"}})

	assert.True(t, ok)
	assert.Equal(t, revert, read)
	assert.Equal(t, "waves=8/8/10/2/6", revert.Word())
	assert.Equal(t, 12, revert.Peak())
	assert.Equal(t, 10, Waves{Size: 4, Before: 8, Old: 8, Extra: 2}.Peak(), "a group that shrinks keeps its old size as the base")
}
