package replace

import (
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/naming"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// findReasons is only a prediction. The AWS provider has the last word.
func (d decision) findReasons() []string {
	if !d.Prior.HasGroup {
		switch {
		case len(d.Family.Standing()) == 0:
			return nil
		case !d.Prior.HasDrain:
			return []string{"Pulumi has no record of its last attempt"}
		}
		return []string{"its last attempt is gone"}
	}
	reasons := d.changed(d.replacingInputs())
	for _, path := range d.comparablePaths() {
		named := slices.ContainsFunc(reasons, func(input string) bool { return value.Covers([]string{input}, path) })
		if value.Covers(d.ReplaceOnChanges, path) && d.edits(path) && !named {
			reasons = append(reasons, path)
		}
	}
	for i, input := range reasons {
		reasons[i] = describeChange(input, value.At(d.Prior.Group, input), value.At(d.Inputs, input))
	}
	if reason := d.replaceReason(); reason != "" {
		reasons = append(reasons, reason)
	}
	return reasons
}

// replaceReason gives a reason to replace the group that the AWS provider cannot see.
func (d decision) replaceReason() string {
	if !d.Prior.HasGroup || d.defersEdits() {
		return ""
	}
	if d.lastAttemptFailed() {
		return "its last attempt " + d.Shape().failure(*d.live)
	}
	if d.lastAttemptGone() {
		return "its last attempt is gone"
	}
	if d.rotated() {
		return "rotation changed"
	}
	for _, input := range d.replacingInputs() {
		if d.removedMidRoll(input.Path) {
			return input.Path + " was removed"
		}
	}
	input, harm := d.Shape().harmfulEdit(d)
	return strings.TrimSpace(input + " " + harm)
}

func (d decision) lastAttemptFailed() bool { return d.live != nil && d.live.Failed() }

// lastAttemptGone reports whether state names a failed group that a run has discarded, and then got no further.
func (d decision) lastAttemptGone() bool {
	return d.live == nil && d.Surveyed && d.Shape().failedInState(d)
}

func (d decision) rotated() bool {
	bornWith := d.Prior.tag(lineage.RotationTag)
	if d.live != nil {
		bornWith = d.live.Tags[lineage.RotationTag]
	}
	rotation := d.rotationHash()
	return !d.ignores("rotation") && (rotation.IsComputed() || value.Text(rotation) != bornWith)
}

// rotationHash is fit for a tag, whatever the string holds.
func (p Program) rotationHash() property.Value {
	rotation := p.Inputs.Get("rotation")
	canonical := naming.Input{}.Canonical(value.Plain(rotation))
	switch {
	case rotation.IsComputed():
		return value.Unknown()
	case canonical == "":
		return property.Value{}
	}
	return property.New(naming.Hash(map[string]string{"rotation": canonical}))
}

// replacingInputs are those whose change rolls this group.
func (d decision) replacingInputs() []naming.Input {
	return slices.Concat(d.Shape().replacing, d.versionInputs())
}

// versionInputs are those that roll this group by rollOnVersionChange. A template version of $Latest
// that could not be read is not one: it reads back as a number, so it would roll the group on every run.
func (d decision) versionInputs() []naming.Input {
	if !d.RollOnVersionChange && !d.removedMidRoll(rollOnVersionChange) {
		return nil
	}
	return slices.DeleteFunc(d.Shape().versions, func(input naming.Input) bool {
		return strings.HasPrefix(value.Text(value.At(d.Inputs, input.Path)), "$")
	})
}

// changed returns those of the inputs that differ from the group in state.
func (d decision) changed(inputs []naming.Input) (paths []string) {
	for _, input := range inputs {
		if d.differs(input, d.Prior.Group) && !d.ignores(input.Path) {
			paths = append(paths, input.Path)
		}
	}
	return paths
}

// differs reports whether the program may give an input another value than a group has.
func (p Program) differs(input naming.Input, group property.Map) bool {
	declared := value.At(p.Inputs, input.Path)
	if input.Objects {
		return declared.HasComputed() || !sameObjects(declared, value.At(group, input.Path), input.Set)
	}
	now, before := input.Canonical(value.Plain(declared)), input.Canonical(value.Plain(value.At(group, input.Path)))
	return declared.HasComputed() || now != before && (now != "" || !input.Sticky)
}

// sameObjects compares a declared list with one in state, whose objects may have more fields below their own.
func sameObjects(declared, actual property.Value, set bool) bool {
	want, have := value.Items(declared), value.Items(actual)
	if set {
		return len(want) == len(have) && value.ReflectedIn(declared, actual)
	}
	return slices.EqualFunc(want, have, func(want, have property.Value) bool { return value.ReflectedIn(want, have) && !dropped(want, have) })
}

// dropped reports whether state has a field, at any depth, that the program no longer sets. State spells an unset one as zero.
func dropped(declared, actual property.Value) bool {
	for key, field := range value.Object(actual).All {
		if dropped(value.Object(declared).Get(key), field) {
			return true
		}
	}
	plain := value.Plain(actual)
	return declared.IsNull() && !actual.IsMap() && (naming.Input{}).Canonical(plain) != "" && plain != 0.0 && plain != false
}

// comparablePaths lists the group's inputs, each followed by its fields. It leaves out the
// name, and the desired size, which differs from state whenever an autoscaler has acted.
func (p Program) comparablePaths() (paths []string) {
	for _, key := range p.GroupInputs {
		paths = append(paths, key)
		for field := range value.Object(p.Inputs.Get(key)).AllStable {
			paths = append(paths, key+"."+field)
		}
	}
	shape := p.Shape()
	return slices.DeleteFunc(paths, func(path string) bool {
		return path == shape.Name || path == shape.NamePrefix || value.Covers([]string{path}, shape.Desired)
	})
}

func (d decision) edits(path string) bool {
	if path == "tags" {
		return d.Shape().editsTags(d)
	}
	return d.editsValue(path)
}

func (d decision) editsValue(path string) bool {
	return !d.ignores(path) && !value.ReflectedIn(value.At(d.Inputs, path), value.At(d.Prior.Group, path)) && !d.onlyStateLags(path)
}

// unedited reports whether the program still asks for the group that state names.
func (d decision) unedited() bool {
	removed := func(input naming.Input) bool { return d.removedMidRoll(input.Path) }
	return d.live != nil && !d.rotated() && len(d.changed(d.replacingInputs())) == 0 && !slices.ContainsFunc(d.replacingInputs(), removed)
}

// To the AWS provider, taking a sticky input out of the program is no change. So reverting
// an edit that added `capacityType` would carry the roll on, onto the very group that the
// user wants to leave. A group's tag says which such inputs it was born with.

// declared lists the inputs that the program sets, of those whose removal shows no diff.
func (p Program) declared() (paths []string) {
	for _, input := range slices.Concat(p.Shape().replacing, p.Shape().versions) {
		if input.Sticky && !value.At(p.Inputs, input.Path).IsNull() {
			paths = append(paths, p.Shape().word(input.Path))
		}
	}
	if p.RollOnVersionChange {
		paths = append(paths, rollOnVersionChange)
	}
	return paths
}

// removedMidRoll reports whether the program has dropped an input of a group that is still taking over.
func (d decision) removedMidRoll(path string) bool {
	if !d.midRoll() {
		return false
	}
	born := lineage.BirthOf(*d.live).Inputs
	isVersion := slices.ContainsFunc(d.Shape().versions, func(input naming.Input) bool { return input.Path == path })
	return slices.Contains(born, d.Shape().word(path)) && !slices.Contains(d.declared(), d.Shape().word(path)) && !d.ignores(path) &&
		(!isVersion || slices.Contains(born, rollOnVersionChange))
}

// midRoll reports whether an older group still stands. One whose creation was interrupted is a newer one.
func (d decision) midRoll() bool {
	return d.live != nil &&
		slices.ContainsFunc(d.Family.Besides(d.live.GroupRef), func(g cloud.Group) bool { return g.Tags[lineage.ReplacesTag] != d.live.ARN })
}
