package report

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"
)

// FolderVariable names the folder that holds a Document for each component.
const FolderVariable = "EKSROLL_REPORT"

// Files holds a run's reports. The zero value is ready for use.
type Files struct{ byComponent sync.Map }

// Of returns the report of the component with a URN and a name.
func (r *Files) Of(urn, name string) *File {
	file := &File{document: NewDocument(urn)}
	if dir := os.Getenv(FolderVariable); dir != "" {
		file.path = filepath.Join(dir, fileName(urn, name))
	}
	shared, _ := r.byComponent.LoadOrStore(urn, file)
	return shared.(*File)
}

var notInFileNames = regexp.MustCompile(`[^0-9A-Za-z_]+`)

// fileName has a hash, because components of one name may have different parents or stacks.
func fileName(urn, name string) string {
	return fmt.Sprintf("%.80s-%.4x.json", notInFileNames.ReplaceAllString(name, "-"), sha256.Sum256([]byte(urn)))
}

// File is one component's report. With no path, it is kept nowhere.
type File struct {
	path string

	mu       sync.Mutex
	document Document
	// failure is that of the last write. It never stops a roll.
	failure error
}

// Edit changes the report, and writes it.
func (f *File) Edit(change func(*Document)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.document)
	if f.path != "" {
		f.document.UpdatedAt = time.Now().UTC()
		f.failure = replaceFile(f.path, f.document)
	}
}

// Err is why the last Edit was not written, if it was not.
func (f *File) Err() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.failure
}

// Progress is that of a Log.
func (f *File) Progress(status func() Status) {
	if f.path != "" {
		now := status()
		f.Edit(func(d *Document) { d.Advance(now) })
	}
}

// Hook is that of a Log.
func (f *File) Hook(state HookState) {
	f.Edit(func(d *Document) {
		d.Hooks = append(slices.DeleteFunc(d.Hooks, func(h HookState) bool { return h.Index == state.Index }), state)
		slices.SortFunc(d.Hooks, func(a, b HookState) int { return a.Index - b.Index })
	})
}

// replaceFile never shows a reader half a document.
func replaceFile(path string, document Document) error {
	text, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return err
	}
	draft := fmt.Sprintf("%s.%d.tmp", path, os.Getpid())
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(draft, append(text, '\n'), 0o644)); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
