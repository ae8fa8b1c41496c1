package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/survey"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// An update that leaves an edit to a later one succeeds, and Pulumi then deletes what the program has replaced or removed.
// That may be the role, the template, a subnet or a security group of the running group. Only a failure keeps it.

// checkStillNeeded fails if the run leaves out an edit, and the group may so lose something that it needs.
func (s *stack) checkStillNeeded(ctx context.Context, e *engine, groups *survey.Component, wanted replace.Plan, wait postponement) error {
	why, remedy := wait.why, "Run `pulumi up` when the group may roll"
	switch {
	case wanted.Action == replace.Adopt, wanted.Action == replace.Rename:
		why, remedy = "this update only takes it over", "Make that edit in the next update"
	case why == "" || len(wanted.NodeEdits) == 0:
		return nil
	}
	var losses []string
	for _, swap := range groups.Swaps(ctx) {
		losses = append(losses, s.losses(ctx, e, swap)...)
	}
	if len(losses) == 0 {
		return nil
	}
	slices.Sort(losses)
	return errors.New(groups.PriorGroup().Name + " keeps its nodes for now, because " + why + ". " +
		"The update stops, or Pulumi could delete what those nodes still use:\n  " + strings.Join(slices.Compact(losses), "\n  ") + "\n" +
		remedy + ", or keep the old resource in the program beside the new one until the roll is over. " +
		"If the program does keep it, add it to this component's dependsOn")
}

// losses says what Pulumi may delete of the things that an edit would have the group give up. It quotes no value, which may be secret.
func (s *stack) losses(ctx context.Context, e *engine, swap replace.Swap) (losses []string) {
	var inDoubt []resource.URN
	someAreUnlisted := false
	for _, id := range swap.Dropped {
		holders := s.identifiedBy(id)
		someAreUnlisted = someAreUnlisted || len(holders) == 0
		inDoubt = append(inDoubt, holders...)
	}
	// An input may name the same resource in another way.
	inDoubt = slices.DeleteFunc(inDoubt, func(urn resource.URN) bool { return identifiesAny(s.stackState[urn], swap.Declared) })
	removed := s.undeclared(ctx, e, slices.Clone(inDoubt))
	for _, urn := range inDoubt {
		now, _ := e.outputsOf(ctx, urn)
		if slices.Contains(removed, urn) {
			losses = append(losses, fmt.Sprintf("%s: the program has not declared %s so far", swap.Input, urn))
		} else if !value.ReflectedIn(property.New(s.stackState[urn]), property.New(now)) {
			losses = append(losses, fmt.Sprintf("%s: this update replaces %s", swap.Input, urn))
		}
	}
	// State does not list what awaits deletion. But it lists the replacement, even one made in this run before state was read.
	for _, id := range swap.Added() {
		for _, urn := range s.identifiedBy(id) {
			if someAreUnlisted {
				losses = append(losses, fmt.Sprintf("%s: this update, or an earlier one, may have replaced %s", swap.Input, urn))
			}
		}
	}
	return losses
}

// identifiers are those of a resource's outputs by which a group can refer to it.
func identifiers(kind string, outputs property.Map) (ids property.Map) {
	if !strings.HasPrefix(kind, "aws:") && !strings.HasPrefix(kind, "aws-native:") {
		return ids
	}
	keys := []string{"id", "arn"}
	if strings.HasSuffix(kind, ":LaunchTemplate") {
		keys = append(keys, "name")
	}
	for _, key := range keys {
		if id := value.Text(outputs.Get(key)); id != "" {
			ids = ids.Set(key, property.New(id))
		}
	}
	return ids
}

// identifiedBy returns the resources in state that an id, an ARN or a name stands for.
func (s stackState) identifiedBy(id string) (urns []resource.URN) {
	for urn, outputs := range s {
		if identifiesAny(identifiers(string(urn.Type()), outputs), []string{id}) {
			urns = append(urns, urn)
		}
	}
	return urns
}

func identifiesAny(identifiers property.Map, ids []string) bool {
	return slices.ContainsFunc(ids, func(id string) bool {
		for _, own := range identifiers.All {
			if value.Text(own) == id {
				return true
			}
		}
		return false
	})
}
