package eks

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

func TestSlotsThatOtherRollsMayNeed(t *testing.T) {
	of := func(owner, replaces string) map[string]string {
		return map[string]string{lineage.OwnerTag: owner, lineage.ReplacesTag: member(replaces).ARN}
	}
	mine := lineage.Family{group("mine", of("me", "gone"))}
	for name, c := range map[string]struct {
		others   lineage.Family
		admitted rolls
		want     int
	}{
		"at rest":                   {others: lineage.Family{group("a1", of("a", "gone")), group("plain", nil)}},
		"admitted in this run":      {others: lineage.Family{group("a1", of("a", "gone"))}, admitted: rolls{"a": {"a1"}}, want: 2},
		"and its new group is made": {others: lineage.Family{group("a1", nil), group("a2", of("a", "a1"))}, admitted: rolls{"a": {"a1"}}, want: 1},
		"under way, from adoption":  {others: lineage.Family{group("a1", nil), group("a2", of("a", "a1"))}, want: 1},
		"already reverting":         {others: lineage.Family{group("a1", of("a", "gone")), group("a2", of("a", "a1")), group("a3", of("a", "a2"))}},
		"over, with one retained":   {others: lineage.Family{group("a1", map[string]string{lineage.OwnerTag: "a", lineage.StageTag: string(lineage.Abandoned)}), group("a2", of("a", "a1"))}},
		"this very roll":            {admitted: rolls{"me": {"mine"}}},
	} {
		assert.Equal(t, c.want, reservedSlots(append(c.others, mine...), c.admitted, mine), name)
	}
}

func member(name string) lineage.Member {
	m, _ := lineage.MemberOf("arn:aws:eks:eu-west-1:123456789012:nodegroup/prod/" + name + "/id")
	return m
}

func group(name string, tags map[string]string) cloud.Group {
	return cloud.Group{GroupRef: member(name).GroupRef, ARN: member(name).ARN, Tags: tags}
}
