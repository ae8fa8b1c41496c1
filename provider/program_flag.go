package provider

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
)

// A Flag is raised once a run has declared a component, and all its plugin processes see it. After an upgrade, the process that
// deletes a removed component has seen no program, and would otherwise take the run for a destroy.
type Flag interface {
	Store(raised bool)
	Load() bool
}

// fileFlag is an empty file. One that a killed run has left can only make a destroy drain as a removal does.
type fileFlag struct {
	path string
	// ours is true once this process has raised it. No other may lower it.
	ours atomic.Bool
}

// flagPath goes by the engine's address, which is all that the processes of one run have in common.
func flagPath(engineAddress string) string {
	return filepath.Join(os.TempDir(), fmt.Sprintf("eksroll-run-%.8x", sha256.Sum256([]byte(engineAddress))))
}

// Store ignores failure, since Pulumi itself cannot run without the temporary folder.
func (f *fileFlag) Store(raised bool) {
	switch was := f.ours.Swap(raised); {
	case was == raised:
	case was:
		_ = os.Remove(f.path)
	default:
		if file, err := os.OpenFile(f.path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600); err == nil {
			_ = file.Close()
		}
	}
}

func (f *fileFlag) Load() bool {
	_, err := os.Lstat(f.path)
	return f.ours.Load() || !errors.Is(err, fs.ErrNotExist)
}
