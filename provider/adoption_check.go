package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/survey"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// checkTakeovers tells a component that is about to create its first group of those that it could take over.
// It fails if Pulumi may be about to delete a plain one, which nothing would drain.
func (s *stack) checkTakeovers(ctx context.Context, e *engine, kind groupKind, groups *survey.Component, dependencies []string) error {
	warnings, refusals := s.unadopted(ctx, e, kind, groups.Request, dependencies)
	if len(refusals) > 0 && !groups.Skip {
		return errors.New(strings.Join(refusals, "\n") + "\nIf the program keeps that group, give this component the option dependsOn with it. " +
			"To delete it with its pods, set " + skipDrainVariable + "=1 for this run")
	}
	if len(warnings) == 0 {
		var inStack []string
		for _, outputs := range s.ofType(kind.group) {
			if kind.shape().InCluster(groups.Request, outputs) {
				inStack = append(inStack, value.Text(outputs.Get(kind.shape().Name)))
			}
		}
		warnings = unimported(kind, groups.Name, groups.Lookalikes(ctx, inStack))
	}
	for _, warning := range warnings {
		groups.Log.Warning(warning)
	}
	return nil
}

const (
	// declarationGrace is how long a new component waits for the program to declare the stack's
	// other groups. Nothing tells a plugin that the program has ended.
	declarationGrace = 2 * time.Second
	declarationPoll  = 100 * time.Millisecond
)

// unadopted names the groups in state that a new component may have been meant to take over.
func (s *stack) unadopted(ctx context.Context, e *engine, kind groupKind, request replace.Request, dependencies []string) (warnings, refusals []string) {
	var kept []string // a dependency may be in state under an alias
	for _, urn := range dependencies {
		if _, isGroup := kindOf(resource.URN(urn).Type()); isGroup {
			outputs, _ := e.outputsOf(ctx, resource.URN(urn))
			kept = append(kept, value.Text(outputs.Get("arn")))
		}
	}
	var groups []resource.URN
	for _, k := range kinds() {
		for urn, outputs := range s.ofType(k.group) {
			// A component of the other kind is drained when it goes.
			_, ours := k.componentOf(urn)
			isKept := slices.Contains(kept, cmp.Or(value.Text(outputs.Get("arn")), "none"))
			if k.shape().InCluster(request, outputs) && (k.Kind == kind.Kind || !ours) && !isKept {
				groups = append(groups, urn)
			}
		}
	}
	var adoptions, aliases, strangers []string
	for _, group := range s.undeclared(ctx, e, groups) {
		switch component, ours := kind.componentOf(group); {
		case ours:
			aliases = append(aliases, fmt.Sprintf("  aliases: [%q]", component))
		case group.Type() == kind.group:
			adoptions = append(adoptions, fmt.Sprintf("  adoptFrom: %q", group))
		default:
			strangers = append(strangers, "  "+string(group))
		}
	}
	if len(strangers) > 0 {
		refusals = append(refusals, "this component is new, and would create a group. The stack has one of another kind in this cluster that the program "+
			"has not declared so far. If it has been removed, Pulumi would delete it with its pods on it, undrained. "+
			"Adopt it with the component of its own kind, and remove that in a later update, which moves the pods:\n"+strings.Join(strangers, "\n"))
	}
	if len(adoptions) > 0 {
		refusals = append(refusals, "this component is new, and would create a group. The stack has another in this cluster that the program "+
			"has not declared so far. If it has been removed, Pulumi would delete it with its pods on it, undrained. "+
			"To take it over instead, add its line to the component's inputs:\n"+strings.Join(adoptions, "\n"))
	}
	if len(aliases) > 0 {
		warnings = append(warnings, "This component is new, and creates a group. The stack has another component in this cluster that the program "+
			"has not declared so far. If Pulumi lists that one for deletion, its group is torn down, which is no roll. "+
			"If you have renamed or moved it, add its line to the component's options:\n"+strings.Join(aliases, "\n"))
	}
	return warnings, refusals
}

// undeclared returns, sorted, those of the groups that the program does not declare within the grace.
func (s *stack) undeclared(ctx context.Context, e *engine, groups []resource.URN) []resource.URN {
	slices.Sort(groups)
	for deadline := time.Now().Add(declarationGrace); ; time.Sleep(declarationPoll) {
		groups = slices.DeleteFunc(groups, func(group resource.URN) bool { return s.declares(ctx, e, group) })
		if len(groups) == 0 || ctx.Err() != nil || time.Now().After(deadline) {
			return groups
		}
	}
}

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
