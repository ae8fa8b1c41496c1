package report

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// The heartbeat still reads the status that a stop is made from.
func TestAnInterruptLeavesItsStatusAsItWas(t *testing.T) {
	blockers := []Blocker{{Subject: "shop/web", Cause: Replacement}, {Subject: "shop/db", Cause: Budget}}
	status := Status{Blockers: slices.Clone(blockers)}

	stop := Interrupted(t.Context(), status)

	assert.Equal(t, blockers[1:], stop.Status.Blockers)
	assert.Equal(t, blockers, status.Blockers)
}
