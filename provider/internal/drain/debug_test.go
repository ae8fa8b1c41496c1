package drain

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

func TestDebugNamesTheRuleOfEachDecision(t *testing.T) {
	w := newWorld(2, 1)
	w.add(app{name: "bare", kind: snapshot.KindPod}, "old-0")
	w.roll.PauseAfter = new(1)
	w.beginTurn("old-0")
	assert.Empty(t, expect(t, w).Notes)

	w.roll.Debug = true

	assert.Equal(t, []Note{
		{"pod shop/bare-0", "waits: it has no controller, so it would not come back (drain.evictBarePods lets it go)", "bareRule"},
		{"node old-0", "has its turn", "admitted"},
		{"node old-1", "waits for its turn", "admitted"},
	}, expect(t, w).Notes)
}
