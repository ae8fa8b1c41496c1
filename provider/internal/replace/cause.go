package replace

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/naming"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// describeChange reads "from -> to", where both can be shown.
func describeChange(path string, from, to property.Value) string {
	switch {
	case to.HasComputed():
		return path + " may change"
	case from.HasSecrets(), to.HasSecrets(), holdsObjects(from), holdsObjects(to):
		return path + " changed"
	}
	return path + ": " + spell(value.Plain(from)) + " -> " + spell(value.Plain(to))
}

func holdsObjects(v property.Value) bool {
	return v.IsMap() || slices.ContainsFunc(value.Items(v), property.Value.IsMap)
}

var needsNoQuotes = regexp.MustCompile(`^[\w$.:/@-]+$`)

func spell(v any) string {
	if list, ok := v.([]any); ok && len(list) > 0 {
		items := make([]string, len(list))
		for i, item := range list {
			items[i] = spell(item)
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	if (naming.Input{}).Canonical(v) == "" {
		return "(unset)"
	}
	if text, ok := v.(string); ok && needsNoQuotes.MatchString(text) {
		return text
	}
	quoted, _ := json.Marshal(v) // it came from JSON
	return string(quoted)
}

// causeUnderWay recovers the reasons of a roll that an earlier run began, from how its groups differ.
func (d decision) causeUnderWay() (reasons []string) {
	original, ok := d.rollingFrom()
	if !ok {
		return nil
	}
	from, to := asInputs(original), asInputs(*d.live)
	for _, input := range d.replacingInputs() {
		if before, now := value.At(from, input.Path), value.At(to, input.Path); !value.Same(before, now) {
			reasons = append(reasons, describeChange(input.Path, before, now.WithSecret(value.At(d.Inputs, input.Path).HasSecrets())))
		}
	}
	if original.Tags[lineage.RotationTag] != d.live.Tags[lineage.RotationTag] {
		reasons = append(reasons, "rotation changed")
	}
	if lineage.BirthOf(*d.live).Revert {
		reasons = append(reasons, "an edit was reverted")
	}
	return reasons
}
