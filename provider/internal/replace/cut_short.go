package replace

import (
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// withResizeCutShort returns the prior state as it would be, had the last run to resize the group got as far as its Drain.
// Otherwise, to put that edit back would be no edit.
func (d decision) withResizeCutShort() Prior {
	prior := d.Prior
	if d.live == nil || !prior.HasDrain {
		return prior
	}
	if _, noted := lineage.ResizeOf(d.resizeJournal()); noted || d.hasDrainOfResizedAttempt() {
		prior.Drain = prior.Drain.Set(BoundsKey, UnsettledBounds())
	}
	if size := d.sizeLastAskedFor(); !size.IsNull() {
		prior.Drain = prior.Drain.Set("declaredSize", size)
	}
	return prior
}

// sizeLastAskedFor is null where the Drain in state knows that.
func (d decision) sizeLastAskedFor() property.Value {
	_, declared, _ := d.sizes()
	journal, liveSize := d.resizeJournal(), property.New(float64(d.live.Desired))
	asked, noted := lineage.ResizeOf(journal)
	isEditedSinceNote := noted && value.Number(declared) != asked
	switch {
	case isEditedSinceNote && journal.GroupRef == d.live.GroupRef:
		return property.New(float64(asked))
	case isEditedSinceNote: // an attempt's note may be about the attempt itself
		return liveSize
	case lineage.ShrinkOf(*d.live).UndoesResize && value.Number(declared) < d.live.Desired, d.hasDrainOfResizedAttempt():
		return liveSize
	case d.wasBornResized():
		return value.At(d.Prior.Group, d.Shape().Desired)
	}
	return property.Value{}
}

// otherGroupOfDrain returns the group that the Drain in state is for, unless that is the live one.
func (d decision) otherGroupOfDrain() (g cloud.Group, ok bool) {
	g, ok = d.Family.Find(d.Prior.GroupOfDrain())
	return g, ok && g.GroupRef != d.live.GroupRef
}

// hasDrainOfResizedAttempt reports whether keep-old has left the Drain of a later generation, which may have been made for other sizes.
func (d decision) hasDrainOfResizedAttempt() bool {
	later, ok := d.otherGroupOfDrain()
	if !ok || !later.CreatedAt.After(d.live.CreatedAt) {
		return false
	}
	_, declared, _ := d.sizes()
	birth := lineage.BirthOf(later)
	if w := birth.Waves; w != nil && declared.IsNumber() && (w.Size < w.Before || w.Declared != value.Number(declared)) {
		return true
	}
	return birth.Lowered || declared.IsNumber() && value.Number(declared) > d.live.Desired
}

// wasBornResized reports whether the run that made the live group gave it another size, and did not get as far as its Drain.
// A smaller size matters only once the program asks for more.
func (d decision) wasBornResized() bool {
	older, ok := d.otherGroupOfDrain()
	if !ok || older.CreatedAt.After(d.live.CreatedAt) {
		return false
	}
	_, declared, _ := d.sizes()
	birth := lineage.BirthOf(*d.live)
	shrunk := birth.Lowered && birth.Waves == nil || lineage.HasBegunToShrink(older)
	return birth.Raised || shrunk && value.Number(value.At(d.Prior.Group, d.Shape().Desired)) < value.Number(declared)
}
