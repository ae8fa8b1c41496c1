package replace

import (
	"fmt"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/stretchr/testify/assert"

	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

type sizes struct{ min, desired, max int }

func (s sizes) input() string {
	return fmt.Sprintf(`{"scalingConfig": {"minSize": %d, "desiredSize": %d, "maxSize": %d}}`, s.min, s.desired, s.max)
}

func (s sizes) bounds() property.Value { return value.Of(map[string]int{"min": s.min, "max": s.max}) }

// resized is a group at rest, with the sizes that state has, that AWS has, that the program gave last time, and that it gives now.
func resized(t *testing.T, inState, inAWS, before, now sizes) Request {
	g := generation("old")
	g.Min, g.Desired, g.Max = inAWS.min, inAWS.desired, inAWS.max
	r := stack(t, now.input(), g, g, g)
	r.Prior.Group = r.Prior.Group.Set("scalingConfig", parse(t, inState.input()).Get("scalingConfig"))
	r.Prior.Drain = r.Prior.Drain.Set("declaredSize", value.Of(before.desired)).Set(BoundsKey, before.bounds())
	return r
}

func TestAnEditOfABoundThatStateHidesIsApplied(t *testing.T) {
	for name, c := range map[string]struct {
		inState, inAWS, before, now sizes
		want                        *lineage.Resize
	}{
		"a maximum put back after a shrink": {sizes{1, 3, 10}, sizes{1, 3, 3}, sizes{1, 3, 3}, sizes{1, 3, 10}, &lineage.Resize{Size: 3, Min: 1, Max: 10}},
		"a lower minimum after waves":       {sizes{1, 1, 6}, sizes{3, 4, 6}, sizes{3, 4, 6}, sizes{1, 4, 6}, &lineage.Resize{Size: 4, Min: 1, Max: 6}},
		"a minimum put back after a shrink": {sizes{3, 3, 6}, sizes{1, 1, 6}, sizes{1, 1, 6}, sizes{3, 1, 6}, &lineage.Resize{Size: 3, Min: 3, Max: 6}},
		"a maximum below the live size":     {sizes{1, 1, 4}, sizes{1, 6, 9}, sizes{1, 3, 9}, sizes{1, 3, 4}, &lineage.Resize{Size: 4, Min: 1, Max: 4}},
		"beside an edit that state shows":   {sizes{1, 3, 10}, sizes{1, 3, 3}, sizes{1, 3, 3}, sizes{2, 3, 10}, &lineage.Resize{Size: 3, Min: 2, Max: 10}},
		"an edit that state shows":          {sizes{1, 3, 10}, sizes{1, 3, 3}, sizes{1, 3, 3}, sizes{1, 3, 8}, nil},
		"no edit, but a scheduled action":   {sizes{1, 3, 10}, sizes{0, 15, 20}, sizes{1, 3, 10}, sizes{1, 3, 10}, nil},
	} {
		plan := Decide(resized(t, c.inState, c.inAWS, c.before, c.now))

		assert.Equal(t, c.want, plan.Resize, name)
		assert.Equal(t, c.now.bounds(), plan.DeclaredBounds, name)
	}
}

func TestBoundsAreGivenAgainAfterAResizeThatFailed(t *testing.T) {
	declared := sizes{1, 3, 6}
	r := resized(t, declared, sizes{3, 3, 6}, declared, declared)
	r.Prior.Drain = r.Prior.Drain.Set(BoundsKey, UnsettledBounds())

	assert.Equal(t, &lineage.Resize{Size: 3, Min: 1, Max: 6}, Decide(r).Resize)
}

func TestABoundThatIsIgnoredStaysAsAWSHasIt(t *testing.T) {
	r := resized(t, sizes{1, 1, 6}, sizes{3, 15, 20}, sizes{3, 4, 6}, sizes{1, 4, 6})
	r.IgnoreChanges = []string{"scalingConfig.maxSize"}

	assert.Equal(t, &lineage.Resize{Size: 15, Min: 1, Max: 20}, Decide(r).Resize)
}

func TestAnEditThatIsNotAppliedIsNotRemembered(t *testing.T) {
	before := sizes{1, 3, 9}
	hidden := resized(t, sizes{1, 1, 4}, sizes{1, 6, 9}, before, sizes{1, 3, 4})
	skipped := hidden
	skipped.Skip = true
	for name, r := range map[string]Request{"a closed window": hidden.Postponed(), "a rename": renamed(hidden), "drain.skip": skipped} {
		assert.Equal(t, before.bounds(), Decide(r).DeclaredBounds, name)
	}

	for _, pattern := range []string{"*", "scalingConfig.desiredSize"} {
		raised := resized(t, before, before, before, sizes{1, 5, 9})
		raised.ReplaceOnChanges = []string{pattern}
		assert.Equal(t, []string{"scalingConfig.desiredSize: 3 -> 5"}, Decide(raised).NodeEdits)
		assert.Equal(t, property.New(3.0), Decide(raised.Postponed()).DeclaredSize)
	}
}

func TestStateThatLagsAfterWavesReplacesNoGroup(t *testing.T) {
	declared := sizes{3, 4, 6}
	r := resized(t, sizes{1, 1, 6}, declared, declared, declared)
	r.ReplaceOnChanges = []string{"*"}

	plan := Decide(r)

	assert.Equal(t, Keep, plan.Action)
	assert.Subset(t, plan.Group.IgnoreChanges, []string{"scalingConfig.minSize", "scalingConfig.desiredSize"})
}

func TestALowerSizeOutlastsTheAttemptThatItCameWith(t *testing.T) {
	const thirdImage = `{"amiType": "BOTTLEROCKET_x86_64", "scalingConfig": {"minSize": 1, "desiredSize": 2, "maxSize": 6}}`
	old := generation("old")
	first := Decide(stack(t, thirdImage, old, old, old)).Group.Inputs
	for born, want := range map[string]int{
		value.Text(Tags(first).Get(lineage.DeclaredTag)): 2,
		"waves=5/5/5/1/3": 2, // lowered between two waves
		"amiType":         5, // an autoscaler has grown the old group after a rollback
	} {
		attempt := successorOf(old, "ACTIVE")
		attempt.Desired, attempt.Tags[lineage.DeclaredTag] = 2, born
		r := stack(t, thirdImage, attempt, attempt, old, attempt)
		r.Prior.Drain = r.Prior.Drain.Set("declaredSize", property.New(2.0))

		assert.Equal(t, want, value.Number(Decide(r).Replacement.StartingSize), born)
	}
}
