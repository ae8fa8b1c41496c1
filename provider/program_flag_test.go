package provider

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTheProcessesOfOneRunShareAFlag(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	process := func(engine string) Flag { return &fileFlag{path: flagPath(engine)} }
	declares, deletes := process("127.0.0.1:1"), process("127.0.0.1:1")

	declares.Store(true)
	process("127.0.0.1:1").Store(false) // a third one ends
	assert.True(t, deletes.Load())
	assert.False(t, process("127.0.0.1:2").Load())

	declares.Store(false)
	assert.False(t, deletes.Load())
}
