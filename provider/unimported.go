package provider

import (
	"fmt"
	"strings"
)

// unimported warns of groups outside the stack that a new component may have been meant to import.
//
// The engine drops the `import` option before it calls Construct, so it can be neither heeded nor refused.
func unimported(kind groupKind, componentName string, ids []string) (warnings []string) {
	if len(ids) == 0 {
		return nil
	}
	var commands strings.Builder
	for _, id := range ids {
		fmt.Fprintf(&commands, "\n  pulumi import --protect=false --generate-code=false %s %s %s", kind.group, shellQuote(componentName), id)
	}
	return []string{"This component is new, and creates a group beside a similar one that is not in this stack. " +
		"If you gave it the `import` option, that has no effect: Pulumi does not pass it to a component. " +
		"To take the group over instead, remove the option and run its command first. " +
		"If the component has a parent or an AWS provider of its own, add --parent or --provider:" + commands.String()}
}

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
