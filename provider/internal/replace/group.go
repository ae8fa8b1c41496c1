package replace

import (
	"cmp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/naming"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// Group is the plain resource to register.
//
// The engine drops ignoreChanges when it builds a replacement. So an input that is both set and
// ignored applies at a group's birth, and never causes a change. So it is with the name prefix,
// the lineage tags, what is inherited and the starting size.
type Group struct {
	Inputs                          property.Map
	IgnoreChanges, ReplaceOnChanges []string
}

func (d decision) group() Group {
	shape := d.Shape()
	inputs := d.Inputs.Delete(shape.Own...).Set(shape.NamePrefix, d.namePrefix())
	atBirth := []string{shape.Name, shape.NamePrefix}
	for key, v := range shape.inherited(d).AllStable {
		if !v.IsNull() {
			inputs = inputs.Set(key, v)
		}
		atBirth = append(atBirth, key)
	}

	tags, tagsAtBirth := shape.tags(d)
	inputs, atBirth = inputs.Set("tags", tags), append(atBirth, tagsAtBirth...)
	deferred := d.GroupInputs
	if shape.hasTagsAll {
		// The provider overwrites this input. Without it, the engine would complain of every ignored path below it.
		inputs, deferred = inputs.Set("tagsAll", property.New(property.Map{})), slices.Concat(deferred, []string{"tagsAll"})
	}

	ignore, replaceOn := slices.Clone(d.IgnoreChanges), slices.Clone(d.ReplaceOnChanges)
	if size, keep := d.size(); !size.IsNull() {
		inputs = value.Put(inputs, shape.Desired, size)
		if keep {
			atBirth = append(atBirth, shape.Desired)
		} else {
			// Whoever ignores desiredSize wants the live size, not the stale one in state.
			ignore = slices.DeleteFunc(ignore, func(pattern string) bool {
				return value.Covers([]string{pattern}, shape.Desired) && !value.Covers([]string{pattern}, shape.Max)
			})
		}
	}

	if w := d.wavesAtBirth(); w != nil {
		inputs = value.Put(inputs, shape.Desired, property.New(float64(w.Extra)))
		inputs = value.Put(inputs, shape.Min, property.New(float64(min(w.Min, w.Extra))))
		atBirth = append(atBirth, shape.Sizes...)
	} else if d.wavesOfLive() != nil && !d.Skip {
		atBirth = append(atBirth, shape.Sizes...) // the roll sizes the group, and gives it its bounds at the end
	} else if d.resize() != nil || d.postponesShrink() {
		atBirth = append(atBirth, shape.Sizes...) // the group is updated before its Drain
	} else if d.keepsStaleBounds() {
		atBirth = append(atBirth, shape.Min, shape.Max)
	}
	ignore = append(ignore, atBirth...)
	switch {
	case d.defersEdits():
		return Group{Inputs: inputs, IgnoreChanges: deferred}
	case d.replaceReason() != "":
		// No input differs to the provider, except a tag that names the group being replaced.
		ignore, replaceOn = nil, []string{"tags"}
	default:
		replaceOn = append(replaceOn, shape.forced...)
		for _, input := range d.versionInputs() {
			replaceOn = append(replaceOn, input.Path)
		}
	}
	if shape.mayHaveFailed(d) {
		// Without AWS's word on its status, do not let a failed creation pass for a finished one.
		replaceOn = append(replaceOn, "#initerror")
	}
	return Group{Inputs: inputs, IgnoreChanges: ignore, ReplaceOnChanges: replaceOn}
}

func (d decision) namePrefix() property.Value {
	stem := d.Inputs.Get(d.Shape().NamePrefix)
	known := !stem.IsComputed()
	values := map[string]string{}
	for _, input := range append(d.replacingInputs(), naming.Input{Path: "rotation"}) {
		v := value.At(d.Inputs, input.Path)
		values[input.Path], known = input.Canonical(value.Plain(v)), known && !v.HasComputed()
	}
	if !known {
		return value.Unknown()
	}
	return property.New(naming.Prefix(cmp.Or(value.Text(stem), d.Name), naming.Hash(values))).WithSecret(stem.Secret())
}

func (d decision) birthTags() property.Map {
	var declared property.Value
	if birth := d.birth(); birth.String() != "" {
		_, desired, _ := d.sizes()
		declared = property.New(birth.String()).WithSecret(birth.Waves != nil && desired.Secret())
	}
	return property.NewMap(map[string]property.Value{
		lineage.OwnerTag: d.ownerValue(), lineage.ReplacesTag: d.replaces(), lineage.RotationTag: d.rotationHash(), lineage.DeclaredTag: declared,
	})
}

// birth tells a later run what a new group was made for.
func (d decision) birth() lineage.Birth {
	birth := lineage.Birth{Inputs: d.declared(), Revert: d.undoesEdit(), Waves: d.wavesAtBirth()}
	if size := d.startingSize(); size.IsNumber() && len(d.reasons()) > 0 {
		birth.Lowered = slices.ContainsFunc(d.Family.Standing(), func(g cloud.Group) bool { return g.Desired > value.Number(size) })
		largest, _ := d.liveSize()
		birth.Raised = birth.Waves == nil && d.appliesSizeEdit() && value.Number(size) > largest
	}
	// A retry may replace the same group as the failed attempt did, and the engine replaces nothing in which the AWS provider sees no change.
	if d.lastAttemptGone() || d.lastAttemptFailed() {
		birth.Retry = naming.Hash(map[string]string{"after": d.PriorGroup().Name})
	}
	return birth
}

// ownerValue hides an id minted in a preview, since the update will mint another.
func (d decision) ownerValue() property.Value {
	if d.Preview && d.Prior.Owner() == "" {
		return value.Unknown()
	}
	return property.New(d.Owner)
}

// replaces is the ARN of the generation that a new group follows, or null for the first. It passes
// over discarded attempts, because a group that no other replaces counts as unknown to Pulumi.
func (d decision) replaces() property.Value {
	before := d.PriorGroup().ARN
	switch {
	case d.lastAttemptGone():
		before = d.Prior.tag(lineage.ReplacesTag)
	case d.live == nil && before == "":
		before = d.PriorGroup().Name
	case d.lastAttemptFailed() && d.Preview:
		return value.Unknown() // the update may discard it
	case d.live != nil:
		before = d.live.ARN
	}
	for range d.Discarded {
		if i := slices.IndexFunc(d.Discarded, func(g cloud.Group) bool { return g.ARN == before }); i >= 0 {
			before = d.Discarded[i].Tags[lineage.ReplacesTag]
		}
	}
	if before == "" {
		return property.Value{}
	}
	return property.New(before)
}

// failedAttempts are the groups whose creation failed or was cut short. Pulumi would
// keep the former until some attempt succeeds, and the latter for ever.
func (d decision) failedAttempts() lineage.Family {
	switch {
	case d.KeepsGroups:
		return nil
	case !d.Prior.Exists():
		return d.Family.Standing().FirstAttempts().In(d.Cluster())
	case d.live != nil:
		return slices.Concat(d.Family.FailedAttempts(), d.Family.Unrecorded(*d.live)).In(d.Cluster())
	}
	return d.Family.FailedAttempts().In(d.Cluster())
}
