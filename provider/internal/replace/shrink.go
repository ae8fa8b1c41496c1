package replace

import (
	"errors"
	"fmt"

	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// editsInPlace reports whether the group stays, takes this run's edits, and may be drained for them.
func (d decision) editsInPlace() bool {
	return d.live != nil && !d.Skip && !d.defersEdits() && len(d.reasons()) == 0
}

// wantedSize is what the AWS provider would make the size of a group that stays, if this run has it send one.
func (d decision) wantedSize() (size int, sent bool) {
	if !d.editsInPlace() || d.wavesOfLive() != nil {
		return 0, false
	}
	least, declared, most := d.sizes()
	wanted, _ := d.size()
	if wanted.IsNull() {
		wanted = declared
	}
	known := wanted.IsNumber() && least.IsNumber() && most.IsNumber()
	return value.Number(wanted), known && (d.appliesSizeEdit() || d.editsBounds())
}

// resize is the change of size that the Drain has to make, because the AWS provider would do harm or nothing. It is nil for most.
func (d decision) resize() *lineage.Resize {
	least, declared, most := d.sizes()
	size, sent := d.wantedSize()
	switch {
	case d.retriesEmptiedAttempt() && least.IsNumber() && most.IsNumber():
		size = value.Number(d.startingSize())
	case !d.editsInPlace(), d.midRoll(), d.postponesShrink(), !least.IsNumber(), !most.IsNumber():
		return nil
	case sent && size < d.live.Desired:
	case sent && d.hidesBoundsEdit():
	case sent && size > d.live.Desired && size == value.Number(value.At(d.Prior.Group, d.Shape().Desired)): // state has not seen it shrink
	case lineage.HasBegunToShrink(*d.live) && !lineage.WasTornDown(*d.live): // the edit was taken back
		size = min(max(size, d.live.Desired, value.Number(declared)), value.Number(most))
	default:
		return nil
	}
	least, most = d.boundsInPlace()
	return &lineage.Resize{Size: size, Min: value.Number(least), Max: value.Number(most)}
}

// retriesEmptiedAttempt reports whether the roll is tried again onto a group that gave up its instances for a revert.
func (d decision) retriesEmptiedAttempt() bool {
	if !d.editsInPlace() || !d.midRoll() || d.live.Desired > 0 || d.wavesOfLive() != nil {
		return false
	}
	progress := d.Family.Besides(d.live.GroupRef).ProgressOnto(d.live.Name)
	return progress.Back() && !d.Settings.MustRollBack(progress) && value.Number(d.startingSize()) > 0
}

// shrinks reports whether this run ends nodes of a group that stays.
func (d decision) shrinks() bool {
	r := d.resize()
	return r != nil && r.Size < d.live.Desired
}

// postponesShrink is true where all such edits are, and while another generation stands, unless only instances would go that AWS has yet to launch.
func (d decision) postponesShrink() bool {
	if w := d.wavesOfLive(); w != nil && d.editsInPlace() { // waves end at a lower size only if they have yet to pass it
		lowered := d.appliesSizeEdit() && !d.raisesToBelow(d.live.Desired)
		_, _, most := d.sizes()
		return w.Size < d.live.Desired && (lowered || most.IsNumber() && w.Max < d.live.Desired)
	}
	size, sent := d.wantedSize()
	if !sent || size >= d.live.Desired || len(d.Family.Besides(d.live.GroupRef)) == 0 && !d.Postpones {
		return false
	}
	nodes := d.live.Nodes
	providerSeesNoEdit := size == value.Number(value.At(d.Prior.Group, d.Shape().Desired))
	return d.Postpones || nodes.Desired == 0 || d.live.Weighted || providerSeesNoEdit || size < len(nodes.Instances)-len(nodes.Ending)
}

func (d decision) checkShrink() (warnings []string, err error) {
	input := d.Shape().Desired
	switch live, _ := d.liveSize(); {
	case d.Postpones:
		return nil, nil
	case d.postponesShrink():
		return []string{input + ": a roll is under way, so the group keeps its sizes for now. " +
			"The first `pulumi up` after the roll shrinks it"}, nil
	case d.appliesSizeEdit() && d.raisesToBelow(live):
		warnings = []string{input + ": it was raised, but to less than the group has now, so that keeps its live size. " +
			"To shrink a group, lower the number"}
	}
	switch {
	case !d.shrinks():
	case d.weighted():
		return nil, errors.New(input + ": the size of a group with weights or a desiredCapacityType does not count nodes, " +
			"so there is no telling which to drain. Change `rotation` in the same edit, and the group rolls onto a smaller one")
	case d.Settings.Abort && !lineage.HasBegunToShrink(*d.live):
		return nil, errors.New("drain.abort: it is set, and this update would shrink the group. Remove drain.abort, or take that edit back")
	}
	return warnings, nil
}

func (d decision) shrinkCause() []string {
	if _, declared, most := d.sizes(); declared.Secret() || most.Secret() {
		return []string{"its size is lowered"}
	}
	return []string{fmt.Sprintf("its size: %d -> %d", d.live.Desired, d.resize().Size)}
}
