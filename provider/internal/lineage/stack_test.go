package lineage

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

func TestAStackKnowsItsGroupsAndNoOthers(t *testing.T) {
	ownedBy := func(owner string) cloud.Group { return cloud.Group{Tags: map[string]string{OwnerTag: owner}} }
	own, older := Stack{}.NewOwner(), Stack{}.NewOwner() // as releases up to 0.3.0 made them
	stack := Stack{}.With(own, "").With(older, "").With("", "arn:adopted")

	assert.True(t, stack.Includes(own, ownedBy(older)))
	assert.True(t, stack.Includes(own, ownedBy(stack.NewOwner())), "a component that came later")
	assert.True(t, stack.Includes(own, cloud.Group{ARN: "arn:adopted"}))
	assert.False(t, stack.Includes(own, ownedBy(Stack{}.NewOwner())), "another stack's")
	assert.False(t, stack.Includes(own, cloud.Group{ARN: "arn:plain"}))
	assert.False(t, Stack{}.Includes(own, ownedBy(older)), "a Drain from before this input")
}
