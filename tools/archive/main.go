// Command archive makes a release's files, with the same bytes on any machine and any day.
//
//	archive pack ARCHIVE.tar.gz FILE...
//	archive sums CHECKSUMS.txt FILE...
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

var commands = map[string]func([]file) ([]byte, error){"pack": pack, "sums": sums}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 4 || commands[os.Args[1]] == nil {
		log.Fatal("usage: archive pack|sums OUTPUT FILE...")
	}
	if err := run(commands[os.Args[1]], os.Args[2], os.Args[3:]); err != nil {
		log.Fatal(err)
	}
}

// file is all that is kept of a file: its folder, owner, times and mode differ between machines.
type file struct {
	name string
	data []byte
}

func run(command func([]file) ([]byte, error), output string, paths []string) error {
	var files []file
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		files = append(files, file{filepath.Base(path), data})
	}
	slices.SortFunc(files, func(a, b file) int { return strings.Compare(a.name, b.name) })

	data, err := command(files)
	if err != nil {
		return err
	}
	return os.WriteFile(output, data, 0o644)
}

func pack(files []file) ([]byte, error) {
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressor)
	for _, f := range files {
		header := tar.Header{Name: f.name, Size: int64(len(f.data)), Mode: 0o644, ModTime: time.Unix(0, 0)}
		if strings.HasPrefix(f.name, "pulumi-resource-") {
			header.Mode = 0o755
		}
		if err := archive.WriteHeader(&header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressor.Close())
	return out.Bytes(), err
}

// sums writes the format that sha256sum --check reads.
func sums(files []file) ([]byte, error) {
	var out []byte
	for _, f := range files {
		out = fmt.Appendf(out, "%x  %s\n", sha256.Sum256(f.data), f.name)
	}
	return out, nil
}
