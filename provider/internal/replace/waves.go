package replace

import (
	"cmp"
	"errors"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// wavesUnderWay returns the plan of the newest generation that is still growing, as the program now has it.
func (d decision) wavesUnderWay() *lineage.Waves {
	original, _ := d.Family.Original()
	for _, g := range slices.Backward(d.Family.Standing().ByAge()) {
		w := lineage.BirthOf(g).Waves
		if w == nil || g.ARN == original.ARN {
			continue
		}
		if _, declared, _ := d.sizes(); declared.IsNumber() && value.Number(declared) != w.Declared && !d.ignores(d.Shape().Desired) {
			w.Size = value.Number(declared)
		}
		// To revert a commit may well take drain.maxExtraNodes out too, and the quota is what it was.
		w.Extra = *cmp.Or(d.Settings.MaxExtraNodes, &w.Extra)
		return d.bounded(*w)
	}
	return nil
}

// wavesAtBirth returns the plan for a new group, if there is sure to be one, and it is to be born small.
func (d decision) wavesAtBirth() *lineage.Waves {
	size := d.startingSize()
	if d.Skip || d.defersEdits() || len(d.reasons()) == 0 || !size.IsNumber() {
		return nil
	}
	w := lineage.Waves{Size: value.Number(size)}
	w.Extra = *cmp.Or(d.Settings.MaxExtraNodes, &w.Size)
	if earlier := d.wavesUnderWay(); earlier != nil {
		w.Before, w.Extra = earlier.Before, earlier.Extra
	} else if original, ok := d.Family.In(d.Cluster()).Original(); ok {
		w.Before = original.Desired
	}
	for _, g := range d.Family.Standing().In(d.Cluster()) {
		if !g.Failed() {
			w.Old += g.Desired
		}
	}
	if w.Extra >= w.Size || w.Before == 0 {
		return nil
	}
	return d.bounded(w)
}

// wavesOfLive returns the plan of the group that state names, while that is still growing.
func (d decision) wavesOfLive() *lineage.Waves {
	if !d.midRoll() || lineage.BirthOf(*d.live).Waves == nil {
		return nil
	}
	return d.wavesUnderWay()
}

func (d decision) bounded(w lineage.Waves) *lineage.Waves {
	least, declared, most := d.sizes()
	w.Min, w.Max, w.Declared = value.Number(least), value.Number(most), value.Number(declared)
	w.Size = max(w.Size, w.Min)
	if most.IsNumber() {
		w.Size = min(w.Size, w.Max)
	}
	return &w
}

func errWarmPool(input string) error {
	return errors.New("drain.maxExtraNodes: a warm pool launches instances of its own as its group shrinks, so no such limit can hold. " +
		"Remove it, or remove " + input + " first")
}
