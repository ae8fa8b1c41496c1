package replace

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/naming"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// A shrink and a roll in waves give a group its bounds behind the AWS provider, so state keeps the earlier ones.
// The provider then sees no change in a return to those. So the Drain remembers what the program declared,
// which tells such an edit from the work of a scheduled action or of somebody in the console.

// BoundsKey is the Drain's input, and its output, for Plan.DeclaredBounds.
const BoundsKey = "declaredBounds"

// UnsettledBounds is for the Drain to remember when it cannot tell which bounds the group was left with.
func UnsettledBounds() property.Value { return property.New(property.Map{}) }

// A bound is the minimum or the maximum size.
type bound struct {
	naming.Input
	// key is its name in DeclaredBounds.
	key string
	// live is what AWS has.
	live int
}

func (d decision) bounds() []bound {
	least, most := bound{Input: naming.Input{Path: d.Shape().Min}, key: "min"}, bound{Input: naming.Input{Path: d.Shape().Max}, key: "max"}
	if d.live != nil {
		least.live, most.live = d.live.Min, d.live.Max
	}
	return []bound{least, most}
}

func (p Program) sizeBounds() []naming.Input {
	return []naming.Input{{Path: p.Shape().Min}, {Path: p.Shape().Max}}
}

// boundsInPlace are those that a group that stays is to have. One that the program ignores stays as it is.
func (d decision) boundsInPlace() (least, most property.Value) {
	var sizes [2]property.Value
	for i, b := range d.bounds() {
		sizes[i] = value.At(d.Inputs, b.Path)
		if d.ignores(b.Path) && !lineage.HasBegunToShrink(*d.live) { // a shrink lowers the minimum for a time
			sizes[i] = property.New(float64(b.live))
		}
	}
	return sizes[0], sizes[1]
}

// editsBounds reports whether this run gives a bound to the group, by the AWS provider or by the Drain.
func (d decision) editsBounds() bool {
	return len(d.changed(d.sizeBounds())) > 0 && !d.keepsStaleBounds() || d.hidesBoundsEdit()
}

// hidesBoundsEdit reports whether the program has changed a bound to what state has and AWS has not.
func (d decision) hidesBoundsEdit() bool {
	remembered := d.Prior.Drain.Get(BoundsKey)
	if d.live == nil || remembered.IsNull() || d.weighted() {
		return false
	}
	return slices.ContainsFunc(d.bounds(), func(b bound) bool {
		declared := value.At(d.Inputs, b.Path)
		edited := !d.ignores(b.Path) && value.Plain(declared) != value.Plain(value.Object(remembered).Get(b.key))
		return edited && !d.differs(b.Input, d.Prior.Group) && value.Number(declared) != b.live
	})
}

// onlyStateLags reports whether an input is a bound that the Drain has applied already, or will when its waves end.
func (d decision) onlyStateLags(path string) bool {
	return d.live != nil && slices.ContainsFunc(d.bounds(), func(b bound) bool {
		declared := value.At(d.Inputs, b.Path)
		applied := declared.IsNumber() && value.Number(declared) == b.live
		return b.Path == path && (applied || d.wavesOfLive() != nil)
	})
}

// keepsStaleBounds is true when the update by which state would learn the bounds would replace the group instead.
func (d decision) keepsStaleBounds() bool {
	changed := d.changed(d.sizeBounds())
	replaces := slices.ContainsFunc(changed, func(path string) bool { return value.Covers(d.ReplaceOnChanges, path) })
	return replaces && !slices.ContainsFunc(changed, func(path string) bool { return !d.onlyStateLags(path) })
}

// declaredBounds is what the next run compares the bounds with. An edit that this run does not apply is not among them.
func (d decision) declaredBounds() property.Value {
	remembered := d.Prior.Drain.Get(BoundsKey)
	stays := d.live != nil && len(d.reasons()) == 0
	drainApplies := d.resize() != nil || d.wavesOfLive() != nil
	switch {
	case d.Skip && d.wavesOfLive() != nil:
		return UnsettledBounds()
	case d.defersEdits(), d.postponesShrink(), stays && d.hidesBoundsEdit() && !drainApplies:
		return remembered
	}
	declared := map[string]property.Value{}
	for _, b := range d.bounds() {
		declared[b.key] = value.At(d.Inputs, b.Path)
		if stays && d.ignores(b.Path) {
			declared[b.key] = value.Object(remembered).Get(b.key)
		}
	}
	return property.New(declared)
}
