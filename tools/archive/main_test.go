package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPackKeepsOnlyNamesAndContents(t *testing.T) {
	packed := func(mode fs.FileMode, modified time.Time, names ...string) []byte {
		dir := t.TempDir()
		var paths []string
		for _, name := range names {
			path := filepath.Join(dir, name)
			require.NoError(t, os.WriteFile(path, []byte(name), mode))
			require.NoError(t, os.Chtimes(path, modified, modified))
			paths = append(paths, path)
		}
		require.NoError(t, run(pack, filepath.Join(dir, "out"), paths))
		data, err := os.ReadFile(filepath.Join(dir, "out"))
		require.NoError(t, err)
		return data
	}
	first := packed(0o600, time.Now(), "pulumi-resource-eksroll", "LICENSE")
	assert.Equal(t, first, packed(0o755, time.Unix(1e9, 0), "LICENSE", "pulumi-resource-eksroll"))

	inflated, err := gzip.NewReader(bytes.NewReader(first))
	require.NoError(t, err)
	archive := tar.NewReader(inflated)
	modes := map[string]int64{}
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		modes[header.Name] = header.Mode
	}
	assert.Equal(t, map[string]int64{"LICENSE": 0o644, "pulumi-resource-eksroll": 0o755}, modes)
}

func TestSums(t *testing.T) {
	out, err := sums([]file{{"a.tgz", []byte("abc")}})
	require.NoError(t, err)
	assert.Equal(t, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad  a.tgz\n", string(out))
}
