package replace

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// size is the desiredSize to pass on, or null for the program's own. With keep,
// it applies only to a replacement.
func (d decision) size() (size property.Value, keep bool) {
	least, declared, most := d.sizes()
	if w := d.wavesOfLive(); w != nil && d.Skip && least.IsNumber() && most.IsNumber() {
		return property.New(float64(max(w.Size, d.live.Desired))), false // nothing of ours will grow it
	}
	live, found := d.liveSize()
	edited := d.appliesSizeEdit()
	if !d.Prior.Exists() || !found || edited && !d.raisesToBelow(live) {
		return property.Value{}, false
	}
	if !least.IsNumber() || !most.IsNumber() {
		return value.Unknown(), false
	}
	// The provider sends all three sizes when one changes, and the one in state is stale.
	keep = !d.editsBounds()
	if !keep && d.live != nil && len(d.reasons()) == 0 {
		live = d.live.Desired // this group stays, whatever size an older one has
		least, most = d.boundsInPlace()
	}
	if edited {
		live = max(live, value.Number(declared))
	}
	live = min(max(live, value.Number(least)), value.Number(most))
	// An update plan holds a run to the ignoreChanges of its preview, which may not have known sizes
	// that come from other resources. So ignore those only where it makes a difference.
	if d.SizesAreOutputs && live == value.Number(value.At(d.Prior.Group, d.Shape().Desired)) {
		keep = false
	}
	return property.New(float64(live)).WithSecret(declared.Secret()), keep
}

func (d decision) appliesSizeEdit() bool {
	return d.sizeEdited() && !d.defersEdits() && !d.ignores(d.Shape().Desired)
}

// resizeToNote is the declared size, if the group is to be resized with no drain, and the journal has room to say so.
func (d decision) resizeToNote() *int {
	_, declared, _ := d.sizes()
	if _, sent := d.wantedSize(); !sent || d.shrinks() || d.postponesSize() || declared.Secret() {
		return nil
	}
	onlyStateLearns := !d.sizeEdited() && !slices.ContainsFunc(d.bounds(), func(b bound) bool { return !d.onlyStateLags(b.Path) })
	if onlyStateLearns || !lineage.MayNoteResize(d.resizeJournal()) {
		return nil
	}
	return new(value.Number(declared))
}

func (d decision) sentSizes() *lineage.Resize {
	size, sent := d.wantedSize()
	if !sent || d.resize() != nil || d.postponesSize() {
		return nil
	}
	least, most := d.boundsInPlace()
	return &lineage.Resize{Size: size, Min: value.Number(least), Max: value.Number(most)}
}

// GroupAtSize is Group with another size to send.
func (p Plan) GroupAtSize(size int) Group {
	g, path := p.Group, p.request.Shape().Desired
	g.Inputs = value.Put(g.Inputs, path, property.New(float64(size)).WithSecret(value.At(g.Inputs, path).Secret()))
	return g
}

// resizeJournal is the group that takes that note. After keep-old the live one's journal holds its rollback, and the attempt's is free.
func (d decision) resizeJournal() cloud.Group {
	switch byAge := d.Family.ByAge(); {
	case d.live == nil:
		return cloud.Group{}
	case lineage.MayNoteResize(*d.live) || len(byAge) == 0:
		return *d.live
	default:
		return byAge[len(byAge)-1]
	}
}

// raisesToBelow reports whether the edit raises the size, to less than an autoscaler has. To raise a number never shrinks a group.
func (d decision) raisesToBelow(live int) bool {
	if d.live != nil && d.live.Desired == 0 && len(d.reasons()) == 0 && d.wavesOfLive() == nil {
		return false // a successor that was born empty takes any size, whatever the old group has
	}
	_, declared, _ := d.sizes()
	remembered := d.Prior.Drain.Get("declaredSize")
	return declared.IsNumber() && remembered.IsNumber() && value.Number(remembered) < value.Number(declared) && value.Number(declared) < live
}

// sizeEdited reports whether the program asks for another size than it did. To leave the size out asks for none.
func (d decision) sizeEdited() bool {
	_, declared, _ := d.sizes()
	switch remembered := d.Prior.Drain.Get("declaredSize"); {
	case declared.IsNull():
		return false
	case remembered.IsNull():
		return d.Prior.HasDrain && d.Shape().sizeIsOptional
	default:
		return declared.IsComputed() || value.Number(declared) != value.Number(remembered)
	}
}

// startingSize is the size that a new group is to have.
func (d decision) startingSize() property.Value {
	size, _ := d.size()
	if size.IsNull() {
		_, size, _ = d.sizes()
	}
	return size
}

// liveSize is that of the largest generation standing, so that a revert has room for everything.
// But an older group's size no longer counts once the program has lowered it, nor that of an attempt which keep-old has left over.
func (d decision) liveSize() (size int, found bool) {
	if _, declared, _ := d.sizes(); d.rollsToLowerSize() && declared.IsNumber() && !d.sizeEdited() {
		return max(d.live.Desired, value.Number(declared)), true
	}
	standing := d.Family.Standing().Filter(func(g cloud.Group) bool { return d.live != nil && g.ARN == d.live.ARN || !d.Family.IsLeftOver(g) })
	// A failed attempt may have been born at a size that the program has taken back since.
	if working := standing.Filter(func(g cloud.Group) bool { return !g.Failed() }); len(working) > 0 {
		standing = working
	}
	for _, g := range standing {
		size, found = max(size, g.Desired), true
	}
	if w := d.wavesUnderWay(); w != nil {
		size = max(size, w.Size)
	}
	if inState := value.At(d.Prior.Group, d.Shape().Desired); !found && inState.IsNumber() {
		return value.Number(inState), true
	}
	return size, found
}

// rollsToLowerSize reports whether an earlier run of the roll that is under way has lowered the size.
func (d decision) rollsToLowerSize() bool {
	if !d.midRoll() || d.ignores(d.Shape().Desired) {
		return false
	}
	if w := d.wavesOfLive(); w != nil {
		_, declared, _ := d.sizes()
		original, _ := d.Family.Original()
		outgrewIt := func(attempt cloud.Group) bool { return attempt.Desired > w.Size }
		lowered := w.Size < w.Before || slices.ContainsFunc(d.Family.Besides(original.GroupRef).Besides(d.live.GroupRef), outgrewIt)
		return lowered && w.Size == value.Number(declared)
	}
	return lineage.BirthOf(*d.live).Lowered
}

// postponesSize reports whether an edit of the size is left to a later run.
func (d decision) postponesSize() bool {
	return d.postponesShrink() || d.Postpones && d.ignores(d.Shape().Desired)
}

// declaredSize is what the next run compares desiredSize with, to tell an edit from an autoscaler's work.
func (d decision) declaredSize() property.Value {
	declared, remembered := value.At(d.Inputs, d.Shape().Desired), d.Prior.Drain.Get("declaredSize")
	inState := value.At(d.Prior.Group, d.Shape().Desired)
	switch {
	case d.postponesSize() && !remembered.IsNull():
		return remembered
	case !d.defersEdits():
		return declared
	case !remembered.IsNull():
		return remembered
	case inState.IsNumber() && value.Number(inState) < value.Number(declared) && (d.live == nil || d.live.Desired < value.Number(declared)):
		return inState // to grow is safe even if it is no edit; to shrink is not
	}
	return declared
}
