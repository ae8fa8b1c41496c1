package provider

import (
	"context"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// stack is what the components of one run know of the stack around them.
type stack struct {
	stackState
	children childAliases
	// taken holds the URN in state of each group that a component of this run has as its own.
	taken sync.Map
}

// take notes that a component keeps, adopts or renames the group.
func (s *stack) take(group resource.URN) { s.taken.Store(group, true) }

// declares reports whether the program has so far shown that it keeps a group that is in state.
// The engine does not tell of a plain group that has been registered under an alias.
func (s *stack) declares(ctx context.Context, e *engine, group resource.URN) bool {
	if _, taken := s.taken.Load(group); taken {
		return true
	}
	_, err := e.outputsOf(ctx, group)
	return err == nil
}
