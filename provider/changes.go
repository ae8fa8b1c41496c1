package provider

import (
	"reflect"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/naming"
)

// causes predicts why the group will be replaced. The AWS provider has the last word.
func (c *component) causes() []string {
	if c.past.groupURN == "" {
		switch {
		case len(c.family.Standing()) == 0:
			return nil
		case c.past.drainURN == "":
			return []string{"Pulumi has no record of its last attempt"}
		}
		return []string{"its last attempt is gone"}
	}
	causes := c.changed(c.replacingInputs())
	for _, path := range c.comparablePaths() {
		named := slices.ContainsFunc(causes, func(cause string) bool { return covers([]string{cause}, path) })
		if covers(c.req.GetReplaceOnChanges(), path) && c.edits(path) && !named {
			causes = append(causes, path)
		}
	}
	for i, input := range causes {
		if causes[i] = input + " changed"; at(c.inputs, input).HasComputed() {
			causes[i] = input + " may change"
		}
	}
	if reason := c.forcedBy(); reason != "" {
		causes = append(causes, reason)
	}
	return causes
}

// changed returns those of the inputs that differ from the group in state.
func (c *component) changed(inputs []naming.Input) (paths []string) {
	for _, input := range inputs {
		if c.differs(input, c.past.group) && !covers(c.req.GetIgnoreChanges(), input.Path) {
			paths = append(paths, input.Path)
		}
	}
	return paths
}

// differs reports whether the program may give an input another value than a group has.
func (c *component) differs(input naming.Input, group property.Map) bool {
	declared := at(c.inputs, input.Path)
	now, before := input.Canonical(plain(declared)), input.Canonical(plain(at(group, input.Path)))
	return declared.HasComputed() || now != before && (now != "" || !input.Sticky)
}

// comparablePaths lists the group's inputs, each followed by its fields. It leaves out the
// name, and desiredSize, which differs from state whenever an autoscaler has acted.
func (c *component) comparablePaths() (paths []string) {
	for _, key := range groupInputs() {
		paths = append(paths, key)
		for field := range object(c.inputs.Get(key)).AllStable {
			paths = append(paths, key+"."+field)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		return strings.HasPrefix(path, "nodeGroupName") || path == "scalingConfig" || path == "scalingConfig.desiredSize"
	})
}

func (c *component) edits(path string) bool {
	return !covers(c.req.GetIgnoreChanges(), path) && !reflectedIn(at(c.inputs, path), at(c.past.group, path))
}

func (c *component) heldEdits() []string {
	held := c.changed(slices.Concat(naming.Replacing(), bounds))
	for _, path := range c.comparablePaths() {
		if !strings.Contains(path, ".") && c.edits(path) {
			held = append(held, path)
		}
	}
	if number(c.sizeToRemember()) != number(at(c.inputs, "scalingConfig.desiredSize")) {
		held = append(held, "scalingConfig.desiredSize")
	}
	if c.rotated() {
		held = append(held, "rotation")
	}
	slices.Sort(held)
	return slices.Compact(held)
}

// groupInputs names every input of aws.eks.NodeGroup.
func groupInputs() (keys []string) {
	for field := range reflect.TypeFor[RollingNodeGroupArgs]().Fields() {
		if key, _, _ := strings.Cut(field.Tag.Get("pulumi"), ","); !slices.Contains(ownInputs, key) {
			keys = append(keys, key)
		}
	}
	return keys
}
