package roll

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSlotsThatOtherRollsMayNeed(t *testing.T) {
	of := func(owner, replaces string) map[string]string {
		return map[string]string{OwnerTag: owner, ReplacesTag: member(replaces).ARN}
	}
	mine := Family{group("mine", of("me", "gone"))}
	for name, c := range map[string]struct {
		others   Family
		admitted rolls
		want     int
	}{
		"at rest":                   {others: Family{group("a1", of("a", "gone")), group("plain", nil)}},
		"admitted in this run":      {others: Family{group("a1", of("a", "gone"))}, admitted: rolls{"a": {"a1"}}, want: 2},
		"and its new group is made": {others: Family{group("a1", nil), group("a2", of("a", "a1"))}, admitted: rolls{"a": {"a1"}}, want: 1},
		"under way, from adoption":  {others: Family{group("a1", nil), group("a2", of("a", "a1"))}, want: 1},
		"already reverting":         {others: Family{group("a1", of("a", "gone")), group("a2", of("a", "a1")), group("a3", of("a", "a2"))}},
		"over, with one retained":   {others: Family{group("a1", map[string]string{OwnerTag: "a", stageTag: abandoned}), group("a2", of("a", "a1"))}},
		"this very roll":            {admitted: rolls{"me": {"mine"}}},
	} {
		assert.Equal(t, c.want, reservedSlots(append(c.others, mine...), c.admitted, mine), name)
	}
}
