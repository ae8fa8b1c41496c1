package replace

import (
	"slices"
	"strconv"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/naming"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// Swap is an edit by which a group would stop referring to something, such as a role or a subnet.
type Swap struct {
	Input string
	// Declared are the ids, ARNs or names that the program is known to give. Dropped are those of the running group that are not among them.
	Declared, Dropped []string
	running           []string
}

// NewSwap compares what a group runs on with what is declared.
func NewSwap(input string, running, declared []string) Swap {
	return Swap{Input: input, Declared: declared, Dropped: without(running, declared), running: running}
}

// Added are those that the running group does not have.
func (s Swap) Added() []string { return without(s.Declared, s.running) }

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(text string) bool { return slices.Contains(some, text) })
}

// Swaps lists the edits that need nodes as Swaps. Some are of values that stand for no resource, such as an AMI type.
func (r Request) Swaps() (swaps []Swap) {
	d, inputs := r.decision(), r.Shape().replacing
	for _, path := range attachmentInputs() {
		if r.Postponed().ignores(path) || d.defersEdits() {
			inputs = append(inputs, naming.Input{Path: path, Set: true, Sticky: true})
		}
	}
	for _, path := range d.changed(inputs) {
		swaps = append(swaps, NewSwap(r.Shape().inputName(path), texts(value.At(r.Prior.Group, path)), texts(value.At(r.Inputs, path))))
	}
	return swaps
}

// texts lists the strings in a value, but for numbers such as a template's version.
func texts(v property.Value) (found []string) {
	for _, item := range value.Items(v) {
		found = append(found, texts(item)...)
	}
	for _, field := range value.Object(v).AllStable {
		found = append(found, texts(field)...)
	}
	if _, err := strconv.Atoi(value.Text(v)); err != nil && value.Text(v) != "" {
		found = append(found, value.Text(v))
	}
	return found
}

// EditsTemplate reports whether the program may ask for another launch template than the group has, or for another version.
func (r Request) EditsTemplate() bool {
	d := r.decision()
	return slices.ContainsFunc(d.changed(slices.Concat(r.Shape().replacing, r.Shape().versions)), func(path string) bool {
		return value.Covers([]string{"launchTemplate", mixedTemplate}, path)
	})
}
