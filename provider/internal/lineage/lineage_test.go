package lineage

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

func member(name string) Member {
	m, _ := MemberOf("arn:aws:eks:eu-west-1:123456789012:nodegroup/prod/" + name + "/id")
	return m
}

func group(name string, tags map[string]string) cloud.Group {
	return cloud.Group{GroupRef: member(name).GroupRef, ARN: member(name).ARN, Tags: tags}
}

// The tags are spelled out, because running groups carry them from one release to the next.
func TestPredecessorsInStateFormat1(t *testing.T) {
	family := Family{
		group("awaiting", map[string]string{"eksroll.io/stage": "guarded"}),
		group("outlasted", map[string]string{"eksroll.io/stage": "unguarded"}),
		group("retained", map[string]string{"eksroll.io/stage": "abandoned"}),
		group("working", map[string]string{"eksroll.io/replaces": member("outlasted").ARN}),
		group("failed", nil),
		group("unrecorded", nil),
		group("current", nil),
	}

	assert.Equal(t, []Predecessor{
		{ARN: member("awaiting").ARN, DrainPending: true},
		{ARN: member("outlasted").ARN},
		{ARN: member("working").ARN, DrainPending: true},
		{ARN: member("failed").ARN},
		{ARN: member("unrecorded").ARN, Stray: true},
	}, family.Predecessors(member("current").GroupRef, member("failed"), member("working")))
	assert.Equal(t, []string{"retained"}, family.Abandoned().Names())
	assert.Equal(t,
		[]string{"eksroll.io/owner", "eksroll.io/rotation", "eksroll.io/declared", "eksroll.io/successor", "eksroll.io/plugin", "eksroll.io/drainer", "eksroll.io/teardown"},
		[]string{OwnerTag, RotationTag, DeclaredTag, SuccessorTag, PluginTag, DrainerTag, TeardownTag})
}

func TestAReusedNameIsNotTheSameGroup(t *testing.T) {
	stranger := group("workers", nil)
	stranger.ARN += "-another"

	_, found := Family{stranger}.Find(member("workers"))

	assert.False(t, found)
}
