package replace

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

func TestAGroupIsBornSmallOnlyAsAReplacement(t *testing.T) {
	old := generation("old")
	for name, c := range map[string]struct {
		request     Request
		extra, born int
	}{
		"a roll":           {stack(t, al2023, old, old, old), 2, 2},
		"no spare node":    {stack(t, al2023, old, old, old), 0, 0},
		"a limit of none":  {stack(t, al2023, old, old, old), 5, 5},
		"a first group":    {declare(parse(t, workers)), 2, 3},
		"no edit":          {stack(t, `{}`, old, old, old), 2, 5},
		"an adoption":      {adopting(t, al2023, old), 2, 5},
		"a group now gone": {stack(t, al2023, old, old), 2, 3},
	} {
		c.request.Settings.MaxExtraNodes = &c.extra
		assert.Equal(t, c.born, value.Number(value.At(Decide(c.request).Group.Inputs, "scalingConfig.desiredSize")), name)
	}
}

func TestWavesAreRefusedWhereAWSLaunchesOrKeepsInstancesByItself(t *testing.T) {
	old := generation("old")
	pooled := stack(t, `{"amiType": "AL2023_x86_64_STANDARD", "warmPoolConfig": {"minSize": 1}}`, old, old, old)
	require.NoError(t, Decide(pooled).Refusal)
	pooled.Settings.MaxExtraNodes = new(2)
	require.ErrorContains(t, Decide(pooled).Refusal, "remove warmPoolConfig first")

	assert.True(t, retainsInstances(parse(t, `{"instanceLifecyclePolicy": {"retentionTriggers": {"terminateHookAbandon": "retain"}}}`)))
	assert.False(t, retainsInstances(parse(t, `{"instanceLifecyclePolicy": {"retentionTriggers": {"terminateHookAbandon": "terminate"}}}`)))
}

func TestAGrowingGroupIsLeftToTheRollUnlessThatIsSkipped(t *testing.T) {
	old := generation("old")
	next := successorOf(old, "ACTIVE")
	old.Desired, next.Desired, next.Tags[lineage.DeclaredTag] = 3, 4, "waves=5/5/5/2/3"
	r := stack(t, al2023, next, next, old, next)

	plan := Decide(r)
	assert.Contains(t, plan.Group.IgnoreChanges, "scalingConfig")
	assert.Equal(t, &lineage.Waves{Size: 5, Before: 5, Old: 5, Extra: 2, Declared: 3, Min: 1, Max: 6}, plan.Handover(next.GroupRef).Waves)

	r.Skip = true
	plan = Decide(r)
	assert.False(t, value.Covers(plan.Group.IgnoreChanges, "scalingConfig.desiredSize"))
	assert.Equal(t, 5, value.Number(value.At(plan.Group.Inputs, "scalingConfig.desiredSize")))

	old.Tags[lineage.ProgressTag] = "rolled-back 1 new"
	assert.ErrorContains(t, Decide(r).Refusal, "drain.skip: the roll was rolled back")
}

func TestOnlyTheImageThatRanUndoesAnEdit(t *testing.T) {
	old := generation("old")
	old.ReleaseVersion, old.TemplateID, old.TemplateVersion = "r1", "lt-1", "1"
	next := successorOf(old, "ACTIVE")
	for _, c := range []struct {
		release, template string
		restored, undoes  bool
	}{{"r1", "1", false, true}, {"r3", "1", false, false}, {"r1", "3", false, false}, {"r1", "3", true, true}} {
		r := stack(t, `{"releaseVersion": "`+c.release+`", "launchTemplate": {"id": "lt-1", "version": "`+c.template+`"}}`, next, next, old, next)
		r.TemplateRestored = c.restored
		assert.Equal(t, c.undoes, Decide(r).UndoesEdit, "%+v", c)
	}
}

func TestACauseShowsNoSecretAndStaysText(t *testing.T) {
	from := property.New("a")
	assert.Equal(t, "key changed", describeChange("key", from, property.New("hunter2").WithSecret(true)))
	assert.Equal(t, `key: a -> "\u003c{%reset%}\u003e\n"`, describeChange("key", from, property.New("<{%reset%}>\n")))
	assert.Equal(t, "key: (unset) -> a", describeChange("key", property.Value{}, from))
}
